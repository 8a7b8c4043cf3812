import pytest
import torch
import torch.nn.functional as F

from despur.errors import StudyError
from despur.models import hardware
from support.runs import make_run, random_pretrained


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
