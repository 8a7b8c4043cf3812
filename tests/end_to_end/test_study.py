"""A whole study, and what a user then does with it."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch
import transformers

from despur import api
from despur.conclusions.history import History
from despur.storage.predictions import read_logits
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from despur.tasks.planted import Planted
from support import needs
from support.own_files import call
from support.servers import free_ports
from support.studies import (
    IMPORTS,
    command,
    despur,
    imported,
    small_job,
    truth,
    wait_for,
    write_job,
)

ALIGNED = SearchKey("", "aligned")


def test_the_run_ends_in_the_table_that_results_gives(undisturbed):
    table = undisturbed.with_suffix(".done").read_text()
    assert table == despur("results", undisturbed).stdout
    assert re.search(r"test_shifted\s+baseline +[\d.]+ ± [\d.]+ +2 ", table)
    assert "The data is generated" in despur("results", undisturbed, "--detail").stdout
    assert "14/14 runs (complete)" in despur("status", undisturbed).stdout


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["status", "."], ["results", "."]])
def test_the_reading_commands_import_nothing_heavy(undisturbed, arguments):
    found = imported(despur(*arguments, cwd=undisturbed, env=IMPORTS))
    assert "typer" in found
    assert not found & {"torch", "ray", "transformers", "optuna", "pandas", "matplotlib"}


def test_an_export_loads_in_transformers_and_train_repeats_it_exactly(
    undisturbed, tmp_path, capsys
):
    # Twelve steps may leave a run at chance, and such a run is exported only by its seed.
    seed = ("--seed", 1_000_000)
    call(capsys, "export", undisturbed, "--to", tmp_path / "out", *seed)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["aligned", "baseline"]
    folder, store = tmp_path / "out" / "aligned", Store.open(undisturbed)
    record = store.record(RunKey(History(store, ALIGNED).winner().config_id, 1_000_000))

    data = Planted(**small_job()["task"]).load(None)
    classify = transformers.pipeline("text-classification", str(folder / "model"), device="cpu")
    labels = [found["label"] for found in classify(data.splits["test"].texts[0])]
    right = sum(
        a == data.labels[b] for a, b in zip(labels, data.splits["test"].gold.labels, strict=True)
    )
    # The library runs in fp32, and so does BERT-tiny on any CPU.
    assert store.manifest.job.train["precision"] == "fp32" or torch.cuda.is_available()
    slack = 0.05 if torch.cuda.is_available() else 0
    assert right / 100 == pytest.approx(record.splits["test"].metrics["accuracy"], abs=slack)

    # The study's run came after many others. This one has a fresh process.
    again = tmp_path / "again"
    despur("train", folder / "config.yaml", "--seed", 1_000_000, "--out", again)
    summary = json.loads((again / "metrics.json").read_text())
    assert summary["config_id"] == record.key.config_id
    assert summary["metrics"] == {
        f"{name}/{metric}": value
        for name, split in record.splits.items()
        for metric, value in split.metrics.items()
    }
    weights = (folder / "model" / "model.safetensors").read_bytes()
    assert (again / "model" / "model.safetensors").read_bytes() == weights

    bare = shutil.copytree(undisturbed, tmp_path / "bare", ignore=shutil.ignore_patterns("models"))
    done = call(capsys, "export", bare, "--to", tmp_path / "retrained", "--arm", "aligned", *seed)
    assert "trained again" in done.err
    assert "differ" not in done.err
    assert "isn't empty" in despur("export", bare, "--to", tmp_path / "out", status=2).stderr
    assert (tmp_path / "retrained/aligned/model/model.safetensors").read_bytes() == weights


def test_other_test_labels_give_the_same_choices(tmp_path, capsys):
    data = Planted(**small_job()["task"]).load(None)

    def studied(flipped):
        folder, splits = tmp_path / str(flipped), {}
        folder.mkdir()
        for name, split in data.splits.items():
            labels = split.gold.labels if split.gold else np.zeros(len(split), int)
            names = np.array(data.labels)[labels ^ (flipped and split.role == "test")]
            with (folder / f"{name}.csv").open("w", newline="") as file:
                rows = zip(split.texts[0], names, strict=True)
                csv.writer(file).writerows([("review", "stars"), *rows])
            splits[name] = {"role": split.role, "path": f"{name}.csv"}
        task = {"name": "files", "text": "review", "label": "stars", "splits": splits}
        job = write_job(folder, small_job(task=task, select="dev_shifted/accuracy"))
        call(capsys, "run", job, "--out", folder / "study", "--in-process")
        assert "Starting Ray" not in call(capsys, "run", job, "--out", folder / "study").err
        return truth(folder / "study")

    (records, choices), (expected, expected_choices) = studied(True), studied(False)
    assert choices == expected_choices
    for key, (_, results, _) in records.items():
        before = expected[key][1]
        assert results["dev"] == before["dev"]
        both = results["test"].metrics["accuracy"] + before["test"].metrics["accuracy"]
        assert both == pytest.approx(1)


def test_embedded_ray_listens_on_loopback_and_contacts_nothing(tmp_path):
    """Without the settings that scripts/isolated adds, so that despur's own are what is tested."""
    needs.isolation()
    needs.require(shutil.which("strace"), "strace")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "AWS_"))}
    job = write_job(tmp_path, small_job(arms={"only": {}}, seeds=1, confirm_seeds=0))
    trace = ["strace", "-fqq", "--seccomp-bpf", "-e", "trace=connect,sendto,bind", "-o", "calls"]
    done = subprocess.run(
        [*trace, *command("run", job)],
        env=environment | {"HOME": str(tmp_path)},
        cwd=tmp_path,
        check=True,
        capture_output=True,
        text=True,
    )
    assert not re.search(r"pid=|INFO|WARNING|Trial|ray\.", done.stderr)
    calls = (tmp_path / "calls").read_text().splitlines()
    # Binding to port 0 of any address is how a free port is found; nothing listens there.
    calls = [call for call in calls if not ("bind(" in call and "htons(0)" in call)]
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)', "\n".join(calls)))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_board_serves_the_study_on_loopback(undisturbed):
    [port] = free_ports(1)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def has_runs():
        with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/data/runs") as reply:
            return "aligned/trial-003/seed-1" in json.load(reply)

    with subprocess.Popen(
        command("board", undisturbed, "--port", port), stderr=sys.stderr
    ) as board:
        try:
            wait_for(has_runs, "TensorBoard")
            listening = [
                c.laddr for c in psutil.Process(board.pid).net_connections() if c.status == "LISTEN"
            ]
            assert listening == [("127.0.0.1", port)]
        finally:
            board.terminate()


def test_a_dry_run_counts_the_runs_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = call(capsys, "run", "quickstart", "--dry-run")
    assert re.search(r"In all 63 runs: about \d+ (s|min)", done.out)
    assert list(tmp_path.iterdir()) == []


def test_a_program_that_has_imported_ray_trains_in_process_and_keeps_its_state(tmp_path):
    import ray

    torch.manual_seed(7)
    before = (torch.get_rng_state(), torch.get_num_threads())
    job = small_job(arms={"only": {}}, seeds=1, confirm_seeds=0)
    study = api.run(job | {"train": job["train"] | {"threads": 2}}, out=tmp_path / "study")
    assert not ray.is_initialized()
    assert api.load_study(study)["status"].to_pylist()[0] == "ok"
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


def test_a_confirm_runs_logits_give_its_accuracy(undisturbed):
    store, data = Store.open(undisturbed), Planted(**small_job()["task"]).load(None)
    key = RunKey(History(store, ALIGNED).winner().config_id, 1_000_001)
    for name, result in store.record(key).splits.items():
        logits = read_logits(undisturbed, key, name)
        assert logits.shape == (100, 2)
        assert (logits.argmax(1) == data.splits[name].gold.labels).mean() == result.metrics[
            "accuracy"
        ]
