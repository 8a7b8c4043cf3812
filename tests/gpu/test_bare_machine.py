"""What `scripts/cuda` runs must start where only torch and transformers are installed."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BARE = """
import runpy, sys
for name in "ray optuna pydantic pyarrow scipy datasets tensorboard pytest pandas".split():
    sys.modules[name] = None
import torch
runpy.run_path("tests/gpu/test_cuda.py")["assert_other_families_repeat"](torch.device("cpu"))
attention, with_cudnn = torch.nn.functional.scaled_dot_product_attention, set()
def watched(*arguments, **options):
    if "transformers" in sys._getframe(1).f_code.co_filename:
        with_cudnn.add(torch.backends.cuda.cudnn_sdp_enabled())
    return attention(*arguments, **options)
torch.nn.functional.scaled_dot_product_attention = watched
sys.argv = ["gpu.py", "cpu"]
runpy.run_path("benchmarks/gpu.py", run_name="__main__")
assert with_cudnn == {False}, "the peer's attention may go to cuDNN"
"""


def test_the_gpu_benchmark_runs_on_a_cpu_without_the_other_dependencies():
    paths = os.pathsep.join(str(ROOT / name) for name in ("platform", "tests", "benchmarks"))
    done = subprocess.run(
        [sys.executable, "-c", BARE],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": paths, "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "alignment over plain" in done.stdout
