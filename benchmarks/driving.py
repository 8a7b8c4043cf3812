"""Runs `despur run` as a user would, for the benchmarks of whole studies."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

TINY = "google/bert_uncased_L-2_H-128_A-2"


def write_job(folder: Path, job: dict[str, Any]) -> Path:
    (folder / "job.yaml").write_text(json.dumps(job))
    return folder / "job.yaml"


def despur(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "despur", *map(str, arguments)]


def finish(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def trivial_job(**changes: Any) -> dict[str, Any]:
    """Real runs that take almost no time, so that all else shows."""
    return {
        "task": {"name": "planted", "train_rows": 64, "eval_rows": 16, "shortcut_rate": 0.7},
        "model": {"name": TINY, "max_length": 16},
        "train": {"steps": 1, "batch_size": 4, "warmup": 0, "threads": 1},
        "arms": {"plain": {"space": {"train.lr": {"low": 1e-5, "high": 1e-2, "log": True}}}},
        "seeds": 5,
    } | changes
