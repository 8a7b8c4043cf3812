"""TensorBoard's files under racing, stopped runs and conditional spaces."""

from dataclasses import replace

import pytest
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups

from despur.conclusions.history import History
from despur.reports.exports.tensorboard import Board
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey
from support.simulated import simulate
from support.studies import small_job

PLACE = SearchKey("", "aligned")
DISTANCE, PENALTY = "method.alignment.distance", "method.alignment.gradient_penalty"
SPACE = {
    "method.alignment.beta": {"low": 0.01, "high": 5, "log": True},
    DISTANCE: ["js", "wasserstein"],
    PENALTY: {"values": [1, 10], "when": {DISTANCE: "wasserstein"}},
}
JOB = small_job(
    arms={"baseline": {}, "aligned": {"method": {"alignment": {}}, "space": SPACE}},
    search={"runs": 30, "sampler": "random", "racing": True, "halving": True},
    seeds=3,
)


def watch(store):
    events = plugin_event_multiplexer.EventMultiplexer()
    return events.AddRunsFromDirectory(str(store.folder.path / "tensorboard")).Reload()


def hparams(events):
    provider = data_provider.MultiplexerDataProvider(events, "")
    context = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    request = api_pb2.ListSessionGroupsRequest(slice_size=99, allowed_statuses=[0, 1])
    groups = list_session_groups.Handler(RequestContext(), context, "", request).run()
    return {
        group.name: (dict(group.hparams), {m.name.tag: m.value for m in group.metric_values})
        for group in groups.session_groups
    }


def test_every_scored_config_has_a_row_with_its_count_of_seeds(tmp_path):
    store = simulate(tmp_path, JOB)[0]
    rows, trials = hparams(watch(store)), History(store, PLACE).trials()
    assert {1, 3} <= {trial.seeds for trial in trials if trial.value is not None}
    assert any(trial.stopped for trial in trials)
    for trial in trials:
        row = rows.get(f"aligned trial {trial.number}")
        assert (row is None) == (trial.value is None)
        if row:
            settings, metrics = row
            assert metrics["seeds"] == trial.seeds
            assert metrics["dev_shifted/accuracy"] == pytest.approx(trial.value)
            assert (PENALTY in settings) == (trial.proposal.values[DISTANCE] == "wasserstein")


def test_a_stopped_config_that_goes_on_gets_files_that_sort_later(
    tmp_path,
):
    store = simulate(tmp_path, JOB)[0]
    board = Board(store, ["dev/accuracy"])
    stopped = next(trial.proposal for trial in History(store, PLACE).trials() if trial.stopped)
    whole = store.whole_record(RunKey(History(store, PLACE).winner().config_id, 0))
    name, folder = f"aligned trial {stopped.trial}", f"aligned/trial-{stopped.trial:03}"

    def add(record):
        store.add_record(record)
        board.add_record(PLACE, stopped, record)

    def only_file(below):
        (path,) = (tmp_path / "tensorboard" / folder).glob(f"{below}events.*")
        return path.name

    # A running TensorBoard never reads a file again, nor one that sorts before it.
    short, means = only_file("seed-0/"), []
    for seed in (0, 1):
        add(replace(whole, key=RunKey(stopped.config_id, seed)))
        means.append(only_file(""))
    assert short < only_file("seed-0/")
    assert means[0] < means[1]
    assert hparams(watch(store))[name][1]["seeds"] == 2
    add(Record(RunKey(stopped.config_id, 2), "diverged", "made to fail"))
    assert name not in hparams(watch(store))
