"""`scripts/cuda` on the CPU, without the packages that a machine for GPUs needn't have."""

import os
import subprocess
import sys

from support.examples import ROOT

BARE = """
import sys, torch
for name in "ray datasets pytest openpyxl".split():
    sys.modules[name] = None
attention = torch.nn.functional.scaled_dot_product_attention
def watched(*arguments, **options):
    by_the_peer = "transformers" in sys._getframe(1).f_code.co_filename and "gpu.py" in sys.argv[0]
    assert not (by_the_peer and torch.backends.cuda.cudnn_sdp_enabled())
    return attention(*arguments, **options)
torch.nn.functional.scaled_dot_product_attention = watched
"""


def rehearse(folder, **environment):
    environment = os.environ | {"DESPUR_PATIENCE": "5"} | environment
    command = [ROOT / "scripts/cuda", "--cpu", "figures.txt"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    return done.returncode, (folder / "figures.txt").read_text()


def test_every_part_passes_and_writes_its_figures(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(BARE)
    status, figures = rehearse(tmp_path, PYTHON=sys.executable, PYTHONPATH=str(tmp_path))
    assert status == 0, figures
    for said in ("times Trainer's speed", "the exported model is right", "OK (skipped=2)"):
        assert said in figures
    assert figures.count("; 0 decisions differ") == 2
    assert "the repair took accuracy" in figures


def test_one_failure_hides_no_other_part(tmp_path):
    (python := tmp_path / "python").write_text('#!/bin/sh\n[ "$1" != benchmarks/gpu.py ]\n')
    python.chmod(0o755)
    status, figures = rehearse(tmp_path, PYTHON=str(python))
    assert (status, figures.count("exit status 0")) == (1, 5)
    assert "Failed: speed." in figures
