"""Racing, halving and a constraint together."""

from despur.conclusions.history import History
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from support.own_files import call
from support.studies import small_job, write_job


def test_a_raced_study_stops_runs_early_and_keeps_to_its_constraint(tmp_path, capsys):
    # A rate of 1e-7 leaves the model as it began, and behind those that have learnt the shortcut.
    rates = [2e-3, 3e-3, 1e-7]
    tuned = {
        "space": {"train.lr": {"low": 1e-7, "high": 3e-3, "log": True}},
        "start": [{"train.lr": rate} for rate in rates],
    }
    search = {"racing": True, "configs": 4, "startup": 3, "window": 1, "halving": True}
    job = small_job(
        task=small_job()["task"] | {"shortcut_rate": 1},
        train=small_job()["train"] | {"steps": 24},
        arms={"baseline": {}, "tuned": tuned},
        search=search | {"grace": 0.6, "ordinary": "dev_shifted/accuracy", "max_cost": 20},
        select="dev/accuracy",
        confirm_seeds=1,
    )
    study = tmp_path / "study"
    call(capsys, "run", write_job(tmp_path, job), "--out", study, "--in-process")
    shown = call(capsys, "results", study, "--detail").out
    assert "at most 20 points of dev_shifted/accuracy" in " ".join(shown.split())

    store, search_key = Store.open(study), SearchKey("", "tuned")
    stopped = store.record(RunKey(store.proposals(search_key)[3].config_id, 0))
    assert (stopped.status, stopped.steps, stopped.splits) == ("stopped", 15, {})
    winner = History(store, search_key).trials()[History(store, search_key).winner().trial]
    assert winner.seeds == 2
    assert winner.ordinary >= History(store, search_key).floor()
    assert "(complete)" in call(capsys, "status", study).out
