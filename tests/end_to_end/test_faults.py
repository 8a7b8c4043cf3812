"""Real drivers and workers under faults. Each study must end as the undisturbed one does."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from despur.storage.store import SearchKey, Store, record_path
from support import needs
from support.faults import Faults
from support.studies import ONE_WORKER, despur, small_job, truth, wait_for, write_job

OFTEN = {"checkpoint_minutes": 1e-9}


@pytest.fixture
def faults(tmp_path):
    with contextlib.closing(Faults(tmp_path / "faults")) as found:
        yield found


def written(study):
    return {path.name: path.stat().st_mtime_ns for path in (study / "runs").iterdir()}


def gone(processes):
    """But for Ray's two idle agents, which take a minute or two to notice a kill."""

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            agent = "agent" in " ".join(process.cmdline()[:3]).lower()
            return process.status() != psutil.STATUS_ZOMBIE and not agent

    return not any(map(alive, processes))


def scratch_of(worker):
    """Ray's temporary folder, which is its processes' home."""
    return Path(psutil.Process(worker).environ()["HOME"])


def test_interrupts_kills_and_damage_lose_nothing_and_double_nothing(tmp_path, faults, undisturbed):
    study = tmp_path / "study"
    run = ["run", write_job(tmp_path, small_job(resources=OFTEN | ONE_WORKER)), "--out", study]
    held = ("hold", {"seed": 1, "step": 8})

    def checkpoints():
        return list((study / "checkpoints").glob("*-1.checkpoint"))

    # Ctrl-C stops a study even while its runs are busy. Until then, a second driver is refused.
    faults.plan(held)
    driver = faults.start(*run)
    faults.wait(lambda: faults.log(did="hold") and checkpoints(), "a run with a checkpoint")
    assert "another `despur run` is driving" in despur(*run, status=2).stderr
    assert "(running)" in despur("status", study).stdout
    children = psutil.Process(driver.pid).children(recursive=True)
    os.killpg(driver.pid, signal.SIGINT)
    assert f"run again:\n  despur run {run[1]} --out {study}" in faults.end(130)
    wait_for(lambda: gone(children), "Ray to end with its driver", 60)
    assert "(stopped" in despur("status", study).stdout

    # A run goes on from its checkpoint, after the interrupt and again after its worker is killed.
    driver = faults.start(*run)
    first = faults.wait(lambda: faults.log(did="hold"), "a held run")[0]
    assert faults.log(seed=1)[0]["step"] > 0
    scratch = scratch_of(first["pid"])
    os.kill(first["pid"], signal.SIGKILL)
    faults.wait(lambda: "lost its worker" in faults.stderr(), "the loss to be noticed")

    # A worker whose GPU has failed is replaced too.
    faults.plan(("lose the device", {"seed": 1_000_000}))
    [broken, *_] = faults.wait(lambda: faults.log(did="lose the device"), "the GPU to fail")
    faults.plan(("hold", {"seed": 1_000_000}))
    [again] = faults.wait(lambda: faults.log(did="hold", seed=1_000_000), "another attempt")
    assert again["pid"] != broken["pid"]

    # The driver is killed halfway through writing a record, and nothing of Ray's outlives it.
    children = psutil.Process(driver.pid).children(recursive=True)
    assert (scratch / "session_latest").exists()
    faults.plan(die_while_writing="runs")
    faults.end(-signal.SIGKILL)
    assert len(list((study / ".partial").iterdir())) == 1
    wait_for(lambda: gone(children), "Ray to end with its driver", 60)
    assert not scratch.exists()

    # A truncated record is set aside and run again. No other finished run is trained twice.
    damaged = record_path(Store.open(study).recorded()[0])
    (study / damaged).write_bytes((study / damaged).read_bytes()[:500])
    kept = written(study)
    del kept[damaged.name]
    faults.plan()
    faults.start(*run, "--in-process")
    assert f"{damaged} is damaged" in faults.end(0)
    assert kept.items() <= written(study).items()
    assert len(faults.log(step=8)) == 14 - len(kept)

    assert truth(study) == truth(undisturbed)
    times = ["seconds", "spent_seconds"]
    tables = [pq.read_table(s / "results.parquet").drop(times) for s in (study, undisturbed)]
    assert tables[0] == tables[1]
    assert [*(study / "checkpoints").iterdir(), *(study / ".partial").iterdir()] == []


def test_a_full_disk_stops_the_study_cleanly_and_it_resumes(tmp_path, faults, undisturbed):
    needs.isolation()
    disk = tmp_path / "disk"
    disk.mkdir()
    run = ["run", write_job(tmp_path, small_job()), "--out", disk / "study", "--in-process"]
    # Room for the search's records, but not for a winner's weights.
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk], check=True)
    try:
        faults.start(*run)
        assert "No space left on device" in faults.end(1)
        kept = written(disk / "study")
        subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
        despur(*run)
        assert kept and kept.items() <= written(disk / "study").items()
        assert truth(disk / "study") == truth(undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_runs_that_all_fail_alike_stop_a_study_and_other_bad_runs_dont(
    tmp_path, faults, undisturbed
):
    rates = {"fine": 1e-3, "diverges": 1e30, "raises": 2e-3, "crashes": 3e-3, "too big": 4e-3}
    arms = {"baseline": {"space": {"train.lr": list(rates.values())}}}
    job = small_job(arms=arms, search={"sampler": "grid"}, seeds=1, confirm_seeds=0)
    study = tmp_path / "study"
    run = ["run", write_job(tmp_path, job), "--out", study, "--in-process"]
    faults.plan(("raise", {}))
    faults.start(*run)
    assert "first 3 runs all failed alike: RuntimeError: a fault in the run" in faults.end(1)
    assert len(written(study)) == 3

    faults.plan(
        ("run out of memory", {"lr": rates["fine"], "recompute": False, "step": 4}),
        ("run out of memory", {"lr": rates["too big"]}),
        ("raise", {"lr": rates["raises"]}),
        ("lose the device", {"lr": rates["crashes"]}),
    )
    faults.start(*run, "--retry-failed")
    assert "ran out of memory; trying again recomputing activations" in faults.end(1)

    store, (records, _) = Store.open(study), truth(study)
    keys = {
        p.values["train.lr"]: (p.config_id, 0) for p in store.proposals(SearchKey("", "baseline"))
    }
    statuses = [records[keys[lr]][0] for lr in rates.values()]
    assert statuses == ["ok", "diverged", "failed", "failed", "failed"]
    assert records[keys[rates["fine"]]] == truth(undisturbed)[0][keys[rates["fine"]]]
    attempts = {name: len(faults.log(lr=lr, step=0)) for name, lr in rates.items()}
    assert attempts == {"fine": 2, "diverges": 1, "raises": 1, "crashes": 5, "too big": 2}
    shown = despur("status", study).stdout
    for cause in ("not finite", "a fault in the run", "died 5 times", "ECC", "no memory left"):
        assert cause in shown
