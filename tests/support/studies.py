"""Small jobs, and the command line as a user runs it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from despur.conclusions.history import History
from despur.storage.store import Store
from support.encoder import TINY

ONE_WORKER = {"cpus": 2}
"""On two cores. Each worker costs more to start than a small job's runs do."""
IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def small_job(**changes):
    """Fourteen runs of a fraction of a second each, with a TPE search in the second arm.

    Every config gets every seed, unless `search` asks for racing.
    """
    job = {
        "name": "small",
        "task": {"name": "planted", "train_rows": 200, "eval_rows": 100, "shortcut_rate": 0.7},
        "model": {"name": TINY, "max_length": 16},
        "train": {"steps": 12, "batch_size": 8, "lr": 1e-3, "log_every": 4, "threads": 1},
        "arms": {
            "baseline": {},
            "aligned": {
                "method": {"alignment": {"critic_ratio": 1}},
                "space": {"method.alignment.beta": {"low": 0.01, "high": 5, "log": True}},
            },
        },
        "search": {"configs": 4, "startup": 2, "window": 2},
        "seeds": 2,
        "confirm_seeds": 2,
    } | changes
    return job | {"search": {"racing": False} | job["search"]}


def write_job(folder, job, name="job.yaml"):
    path = Path(folder, name)
    path.write_text(json.dumps(job, indent=1))
    return path


def command(*arguments):
    return [sys.executable, "-m", "despur", *map(str, arguments)]


def despur(*arguments, status=0, env=None, cwd=None):
    done = subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        timeout=900,
        cwd=cwd,
        env=os.environ | (env or {}),
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def imported(done):
    """By a command that was run with `IMPORTS`."""
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def truth(study):
    """All of a study that must not depend on timing, on faults or on where it ran."""
    store = Store.open(Path(study))
    records = {}
    for key in store.recorded():
        record = store.whole_record(key)
        records[key] = (record.status, record.splits, record.curves)
    choices = {
        search_key: (
            store.proposals(search_key),
            store.choices(search_key),
            list(History(store, search_key).planned_runs()),
        )
        for search_key in store.search_keys()
    }
    assert not store.damaged
    return records, choices


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def wait_for(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return found


def _is_cut(key, found, stored):
    """Whether an interval's ends differ only by being cut to what a share can be."""
    if key in ("low", "seed_low"):
        return found in (0, -1) and stored < found
    return key in ("high", "seed_high") and found == 1 < stored


def holds(found, stored, free=()):
    """Later releases may add keys, reword sentences and improve the tests of significance."""
    if isinstance(stored, dict):
        free = (*free, "notes", "cautions", "answer", "p", "p_corrected", "detectable", "adjusted")
        if stored.get("metric") in ("worst_group_accuracy", "fpr_gap", "fnr_gap"):
            # Their intervals come from the tests of their groups.
            free += ("low", "high")
        if "expected_best" in stored:
            # After a race it comes from the search's model, which a release may improve.
            free += ("expected_best",)
            if found["expected_best"] != pytest.approx(stored["expected_best"], abs=0.02):
                return False
        return all(
            holds(found[key], stored[key], free) or _is_cut(key, found[key], stored[key])
            for key in stored
            if key not in free
        )
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == (pytest.approx(stored) if isinstance(stored, float) else stored)
