"""Kills workers and drivers at random across a study. Usage: soak.py KILLS

The study is then compared with an undisturbed one. A record is lost if it is missing or differs,
and doubled if it is surplus or was written twice.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from despur.storage.store import Store
from driving import despur, finish, trivial_job, write_job

DRIVER_SHARE = 0.15


class Soak:
    def __init__(self, command: list[str], study: Path) -> None:
        self.command, self.study = command, study
        self.versions: set[tuple[str, int]] = set()
        self.driver = self.start()

    def start(self) -> psutil.Popen:
        return psutil.Popen(self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch(self) -> None:
        paths = (self.study / "runs").glob("*.parquet")
        self.versions |= {(path.name, path.stat().st_mtime_ns) for path in paths}

    def training(self) -> list[psutil.Process]:
        """Waits for workers that are in the middle of a run. Empty if the study has ended."""
        while self.driver.poll() is None:
            with suppress(psutil.Error):
                children = self.driver.children(recursive=True)
                if busy := [c for c in children if c.cmdline()[:1] == ["ray::Worker.train"]]:
                    return busy
            time.sleep(0.1)
        return []

    def kill(self, records: int, chance: random.Random) -> str | None:
        """Strikes at a random moment soon after the study has this many records."""
        while len(self.versions) < records and self.driver.poll() is None:
            time.sleep(0.1)
            self.watch()
        time.sleep(chance.uniform(0, 0.3))
        if not (workers := self.training()):
            return None
        kind = "driver" if chance.random() < DRIVER_SHARE else "worker"
        victim = self.driver if kind == "driver" else chance.choice(workers)
        victim.kill()
        self.watch()
        if kind == "driver":
            self.driver.wait()
            self.driver = self.start()
        return kind


def contents(study: Path) -> dict[str, object]:
    store = Store.open(study)
    records = (store.whole_record(key) for key in store.recorded())
    return {str(r.key): (r.status, r.splits, r.curves) for r in records if r}


def main(kills: int) -> None:
    method = {"decorrelation": {"steps": 3}, "purification": {}, "alignment": {"critic_ratio": 1}}
    configs = max(4, kills // 3)
    # Each kind of shared stage: frozen layers, a first model, and trainings under two refits.
    arms = {
        "baseline": {"space": {"train.lr": [1e-3, 2e-3, 3e-3]}},
        "combined": {"method": method, "space": "combined"},
        "threshold": {"method": "threshold", "space": {"train.lr": [1e-3, 2e-3, 3e-3]}},
        "afr": {"method": ["afr", {"jtt": {}}], "space": {"method.afr.held_out": [0.2, 0.3, 0.4]}},
    }
    job = trivial_job(
        train={
            "steps": 24,
            "batch_size": 4,
            "lr": 1e-3,
            "log_every": 4,
            "top_layers": 1,
            "threads": 1,
        },
        arms=arms,
        search={"configs": configs, "racing": False},
        resources={"checkpoint_minutes": 0.002},
    )
    with tempfile.TemporaryDirectory() as scratch:
        path, calm, study = (
            write_job(Path(scratch), job),
            Path(scratch, "calm"),
            Path(scratch, "soaked"),
        )
        soak, chance, done = (
            Soak(despur("run", path, "--out", study), study),
            random.Random(0),
            Counter(),
        )
        for records in sorted(chance.sample(range(8 * configs), kills)):
            if (kind := soak.kill(records, chance)) is None:
                break
            done[kind] += 1
            print(
                f"{done.total()} kills, {len(soak.versions)} records", file=sys.stderr, flush=True
            )
        status = soak.driver.wait()
        soak.watch()
        finish(despur("run", path, "--out", calm))

        found, expected = contents(study), contents(calm)
        lost = sum(found.get(key) != value for key, value in expected.items())
        rewritten = len(soak.versions) - len({name for name, _ in soak.versions})
        doubled = len(found.keys() - expected.keys()) + rewritten
        tables = [pq.read_table(s / "results.parquet").drop(["seconds"]) for s in (study, calm)]
    print(f"{done.total()} kills ({dict(done)}) across {len(expected)} runs; exit status {status}")
    print(f"lost {lost}, doubled {doubled}; results.parquet equal: {tables[0] == tables[1]}")
    sys.exit(bool(lost or doubled or status or tables[0] != tables[1] or done.total() < kills))


if __name__ == "__main__":
    main(int(sys.argv[1]))
