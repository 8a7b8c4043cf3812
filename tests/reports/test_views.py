"""The table, the journal and TensorBoard's files, each read by its own library."""

import shutil

import optuna
import pyarrow.parquet as pq
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups

from despur.conclusions.history import History
from despur.storage.records import RunKey
from despur.storage.store import SearchKey
from support.simulated import peak_at_beta_one, simulate
from support.studies import small_job

BETA = "method.alignment.beta"
JOB = small_job(conditions={"task.shortcut_rate": [0.5, 0.9]})
PLACE = SearchKey("shortcut_rate=0.9", "aligned")


def first_config_diverges(order, split):
    alignment = order.config.method.get("alignment")
    return "diverged" if alignment and alignment.beta == 5 else peak_at_beta_one(order, split)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("views"), JOB, first_config_diverges)[0]


def test_the_table_has_a_row_for_each_arm_run_split_and_metric(store):
    table = pq.read_table(store.folder.path / "results.parquet")
    promised = "condition arm trial config_id seed phase winner status split role metric value"
    assert {*promised.split(), "seconds", "error", BETA, "task.shortcut_rate"} <= {
        *table.column_names
    }
    rows = table.to_pylist()
    assert len(rows) == 2 * (12 * 4 + 2)
    for row in rows:
        record = store.record(RunKey(row["config_id"], row["seed"]))
        search_key = SearchKey(row["condition"], row["arm"])
        proposal = store.proposals(search_key)[row["trial"]]
        assert (row["config_id"], row[BETA]) == (proposal.config_id, proposal.values.get(BETA))
        assert row["winner"] == (proposal == History(store, search_key).winner())
        assert row["phase"] == ("search" if row["seed"] < 2 else "confirm")
        if row["status"] == "ok":
            assert row["value"] == record.splits[row["split"]].metrics[row["metric"]]
        else:
            assert (row["status"], row["error"], row["value"]) == ("diverged", "made to fail", None)


def test_a_run_that_two_arms_share_is_paid_for_once(tmp_path):
    store, trained = simulate(tmp_path, small_job(arms={"one": {}, "same": {}}))
    rows = pq.read_table(store.folder.path / "results.parquet").to_pandas()
    assert len(rows.groupby(["arm", "config_id", "seed"])) == 2 * len(trained)
    assert rows.spent_seconds.sum() == 2.0 * len(trained)


def test_after_a_second_look_only_its_confirm_runs_are_the_winners(tmp_path):
    simulate(tmp_path, small_job())
    simulate(tmp_path, small_job(seeds=3))
    rows = pq.read_table(tmp_path / "results.parquet").to_pylist()
    found = {(r["look"], r["seed"] // 10**6, r["winner"]) for r in rows if r["phase"] == "confirm"}
    assert found == {(1, 1, False), (2, 2, True)}


def test_optuna_opens_the_journal_and_was_told_the_seed_means(store):
    storage = JournalStorage(JournalFileBackend(str(store.folder.path / "optuna/journal.log")))
    study = optuna.load_study(study_name="shortcut_rate=0.9/aligned", storage=storage)
    assert [t.params for t in study.trials] == [p.values for p in store.proposals(PLACE)]
    assert study.trials[0].state == optuna.trial.TrialState.FAIL
    choice = History(store, PLACE).choice()
    assert (study.best_trial.number, study.best_value) == (choice.winner.trial, choice.score)


def load_board(path):
    events = plugin_event_multiplexer.EventMultiplexer()
    events.AddRunsFromDirectory(str(path / "tensorboard")).Reload()
    return events


def test_tensorboard_shows_test_metrics_for_confirm_runs_only(store):
    tags = {run: found["tensors"] for run, found in load_board(store.folder.path).Runs().items()}
    assert "loss/task" in tags["shortcut_rate=0.9/aligned/trial-001/seed-0"]
    with_test = {run for run, names in tags.items() if any("test" in name for name in names)}
    assert with_test == {run for run in tags if "confirm-" in run}
    assert len(with_test) == 8


def test_hparams_has_a_row_for_each_config_with_its_seed_mean(store):
    provider = data_provider.MultiplexerDataProvider(load_board(store.folder.path), "")
    context = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    request = api_pb2.ListSessionGroupsRequest(slice_size=99, allowed_statuses=[0, 1])
    groups = (
        list_session_groups.Handler(RequestContext(), context, "", request).run().session_groups
    )
    assert len(groups) == 2 * (1 + 3)
    choice = History(store, PLACE).choice()
    (group,) = (g for g in groups if g.name == f"{PLACE} trial {choice.winner.trial}")
    assert group.hparams[BETA].number_value == choice.winner.values[BETA]
    metrics = {metric.name.tag: metric.value for metric in group.metric_values}
    assert set(metrics) == {"seeds", "dev/accuracy", "dev_shifted/accuracy"}
    assert metrics["dev_shifted/accuracy"] == pytest.approx(choice.score)


def test_everything_else_is_rebuilt_from_the_runs_and_the_proposals(store, tmp_path):
    source = store.folder.path
    shutil.copy(source / "study.json", tmp_path)
    for name in ("runs", "proposals"):
        shutil.copytree(source / name, tmp_path / name)
    assert simulate(tmp_path, JOB)[1] == []
    assert pq.read_table(tmp_path / "results.parquet") == pq.read_table(source / "results.parquet")
    assert load_board(tmp_path).Runs() == load_board(source).Runs()
