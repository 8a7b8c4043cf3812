"""One whole study on both sides, from the command to its winner. Usage: study.py [ROWS]

Both sides train MiniLM's top layer on ROWS of Stormfront's sentences, with each of six learning
rates and three seeds, and with one worker for each core. Dev's AUROC chooses the winner.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from driving import despur, finish, write_job
from measuring import print_hardware, timed
from workload import MODELS, data_folder


def job(rows: int) -> dict[str, Any]:
    samples = {"train": rows, "dev": rows // 2, "test": rows // 2}
    splits = {
        role: {"role": role, "path": f"{data_folder()}/stormfront/{role}.csv.gz", "sample": sample}
        for role, sample in samples.items()
    }
    task = {"name": "files", "text": "text", "label": "label", "positive": "hate"}
    return {
        "task": task | {"splits": splits},
        "model": {"name": MODELS["minilm"], "max_length": 64},
        "train": {"epochs": 3, "top_layers": 1},
        "arms": {"plain": {"space": {"train.lr": [3e-5, 1e-4, 2e-4, 5e-4, 1e-3, 3e-3]}}},
        "search": {"sampler": "grid"},
        "select": "dev/auroc",
        "seeds": 3,
        "confirm_seeds": 0,
    }


def main(rows: int = 1000) -> None:
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        path, out = write_job(Path(scratch), job(rows)), Path(scratch, "out")
        peer = [sys.executable, str(Path(__file__).with_name("peer_study.py")), str(path)]
        ours = timed(lambda: finish(despur("run", path, "--out", out)))
        print(finish(despur("results", out)), f"despur: {ours:.0f} s", flush=True)
        theirs = timed(lambda: print(finish(peer)))
    print(f"the peer: {theirs:.0f} s; despur has {theirs / ours:.1f} times its speed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
