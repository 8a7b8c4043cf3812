import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F

from despur.errors import InputError, StudyError
from despur.models import hardware
from support.families import save_model
from support.own_files import call, write_csv
from support.runs import make_run, random_pretrained
from support.studies import small_job, write_job


def test_a_gpu_that_torch_cant_see_is_an_error_and_not_a_slow_run(monkeypatch):
    monkeypatch.delenv("DESPUR_LOGICAL_GPUS", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert hardware.device_for(0).type == "cpu"
    with pytest.raises(StudyError, match="sees none"):
        hardware.device_for(0.5)


@pytest.mark.parametrize(("feature", "precision"), [("avx2", "fp32"), ("avx512_bf16", "bf16")])
def test_bf16_is_chosen_only_where_the_cpu_has_it(monkeypatch, feature, precision):
    assert feature in torch.cpu.get_capabilities() or "avx2" not in torch.cpu.get_capabilities()
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    assert hardware.best_precision(torch.device("cpu")) == precision


@pytest.mark.parametrize(("width", "dtype"), [(128, torch.float32), (256, torch.bfloat16)])
def test_on_a_cpu_with_bf16_a_narrow_encoder_still_runs_in_fp32(monkeypatch, width, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    linear, seen = F.linear, set()

    def watched(*arguments):
        result = linear(*arguments)
        seen.add(result.dtype)
        return result

    run = make_run(pretrained=random_pretrained(hidden_size=width), precision="auto")
    monkeypatch.setattr(F, "linear", watched)
    run.step()
    assert seen == {dtype}


@pytest.fixture
def no_cuda(monkeypatch, tmp_path):
    """Returns a function that puts a program called nvidia-smi first on the path."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old")

    def tool(output, status):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{output}'\nexit {status}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setattr(torch.cuda, "init", init)
    return tool


@pytest.mark.parametrize(
    "printed", [("GPU 0: Tesla T4", 0), ("NVML: Driver/library version mismatch", 18)]
)
@pytest.mark.parametrize("command", [["run"], ["run", "--dry-run"], ["train"]], ids=" ".join)
def test_a_card_that_torch_cant_use_stops_the_command(no_cuda, tmp_path, capsys, printed, command):
    no_cuda(*printed)
    job = {key: small_job()[key] for key in ("task", "model", "train")}
    path = write_job(tmp_path, job if command == ["train"] else job | {"arms": {"plain": {}}})
    with pytest.raises(
        InputError, match=r"has a GPU, but torch .* driver on your system is too old"
    ):
        call(capsys, *command, path, "--out", tmp_path / "out")
    assert not (tmp_path / "out/study.json").exists()


@pytest.mark.parametrize("command", ["predict", "audit", "init"])
def test_no_other_command_falls_to_the_cpu_in_silence(no_cuda, tmp_path, capsys, command):
    model = save_model(tmp_path / "model", "bert", ["a", "b"])
    rows = [[f"w{row % 40} w{row // 40}", "ab"[row % 2]] for row in range(200)]
    path = write_csv(tmp_path / "rows.csv", rows, ["text", "label"])
    arguments = {
        "predict": [model, path],
        "audit": [path, "--model", model],
        "init": [path, "--model", model, "--out", tmp_path / "job.yaml"],
    }
    no_cuda("GPU 0: Tesla T4", 0)
    with pytest.raises(InputError, match="has a GPU, but torch"):
        call(capsys, command, *arguments[command])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch has another OpenMP")
@pytest.mark.parametrize(("given", "spins"), [({}, 1000), ({"OMP_WAIT_POLICY": "PASSIVE"}, 0)])
def test_waiting_threads_soon_give_up_their_core(given, spins):
    usual = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    variables = usual | given | {"OMP_DISPLAY_ENV": "VERBOSE"}
    command = [sys.executable, "-c", "import despur, torch"]
    shown = subprocess.run(command, env=variables, capture_output=True, text=True).stderr
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown


def test_the_cpu_serves_if_it_is_asked_for_or_is_all_there_is(
    no_cuda, tmp_path, capsys, monkeypatch
):
    no_cuda("No devices found.", 6)
    assert hardware.training_device("").type == "cpu"
    no_cuda("GPU 0: Tesla T4", 0)
    path = write_job(tmp_path, small_job(resources={"gpus": 0}))
    assert "CPU" in call(capsys, "run", path, "--dry-run").out
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.training_device("").type == "cpu"
