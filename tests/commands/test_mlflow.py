"""`run --mlflow`, against a real MLflow server on loopback."""

import math
import os
import shutil
import socket
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from statistics import fmean
from unittest import mock

import pytest
import requests

import despur
from despur.commands import mlflow_runs
from despur.commands.run import run
from despur.conclusions.history import History
from despur.config.job_file import parse_job
from despur.config.yaml_files import Document
from despur.storage.records import RunKey
from despur.storage.store import SearchKey
from support import needs
from support.own_files import call
from support.servers import free_ports, serving
from support.simulated import FakeExecutor, Silent, loader, peak_at_beta_one
from support.studies import small_job, wait_for

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
pytestmark = pytest.mark.xdist_group("mlflow")

ALIGNED = SearchKey("", "aligned")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    needs.isolation()
    folder, [port] = tmp_path_factory.mktemp("mlflow"), free_ports(1)
    uri = f"http://127.0.0.1:{port}"
    start = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port]
    start += ["--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"{uri}/health", timeout=60).ok

    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(start, folder / "log", answers, env):
        yield uri


@pytest.fixture
def client(server):
    from mlflow import MlflowClient

    return MlflowClient(server)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """So that a busy machine isn't taken for a slow server."""
    monkeypatch.setattr(mlflow_runs, "PATIENCE_SECONDS", 300)


class Told(Silent):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def study(path, uri, executor=None, retry_failed=False, **changes):
    """A study named after its folder, and what it said of MLflow."""
    keys = small_job(**{"name": path.name, "search": {"configs": 2}} | changes)
    job, told = parse_job(Document("job", keys), path, "job"), Told()
    options = {"mlflow": uri, "executor": executor or FakeExecutor(), "retry_failed": retry_failed}
    with mock.patch("despur.commands.run.InputLoader", return_value=loader()):
        store = run(job, path, told, **options)
    return store, [note for note in told.notes if "MLflow" in note]


def logged(client, name):
    """The runs by name, of which no two may be alike."""
    experiment = client.get_experiment_by_name(name)
    runs = client.search_runs([experiment.experiment_id]) if experiment else []
    by_name = {run.info.run_name: run for run in runs}
    assert len(by_name) == len(runs)
    return by_name


def kinds(runs):
    return Counter(run.data.tags["kind"] for run in runs.values())


def has_test_metric(run):
    return any(name.startswith("test") for name in run.data.metrics)


def test_it_logs_each_config_seed_and_winner_and_no_search_runs_test_metric(
    server, client, tmp_path, capsys
):
    store, [said] = study(tmp_path, server)
    runs, winner = logged(client, tmp_path.name), History(store, ALIGNED).winner()
    assert said.startswith(f"The study is in MLflow: {server}/#/experiments/")
    assert not capsys.readouterr().out
    assert kinds(runs) == {"config": 3, "search": 6, "confirm": 4, "winner": 2}
    for one in runs.values():
        assert has_test_metric(one) == (one.data.tags["kind"] in ("confirm", "winner"))

    def accuracies(split, seeds):
        records = (store.record(RunKey(winner.config_id, seed)) for seed in seeds)
        return [record.splits[split].metrics["accuracy"] for record in records]

    config, seed = (runs[f"aligned trial {winner.trial}{end}"] for end in ("", " seed 1"))
    beta = str(winner.values["method.alignment.beta"])
    assert config.data.params["method.alignment.beta"] == beta
    assert config.data.metrics["dev/accuracy"] == pytest.approx(fmean(accuracies("dev", [0, 1])))
    assert seed.data.tags["mlflow.parentRunId"] == config.info.run_id
    losses = client.get_metric_history(seed.info.run_id, "loss/task")
    stored = store.whole_record(RunKey(winner.config_id, 1)).curves["loss/task"]
    assert sorted((point.step, point.value) for point in losses) == list(stored)

    won, confirmed = runs["aligned winner"], accuracies("test", [1_000_000, 1_000_001])
    assert won.data.metrics["test/accuracy"] == pytest.approx(fmean(confirmed))
    path = client.download_artifacts(won.info.run_id, "card.md", str(tmp_path))
    card = (tmp_path / path).read_text(encoding="utf-8")
    assert "winner of the arm aligned" in card and f"{100 * fmean(confirmed):.1f}" in card
    assert f"beta: {beta.removesuffix('.0')}\n" in card

    study(tmp_path, server)
    again = logged(client, tmp_path.name)
    assert {n: r.to_dictionary() for n, r in again.items()} == {
        n: r.to_dictionary() for n, r in runs.items()
    }
    assert len(client.get_metric_history(config.info.run_id, "dev/accuracy")) == 1


def test_without_confirm_seeds_nothing_shows_a_test_metric(server, client, tmp_path):
    study(tmp_path, server, confirm_seeds=0, seeds=1)
    runs = logged(client, tmp_path.name)
    assert kinds(runs) == {"config": 3, "search": 3, "winner": 2}
    assert not any(map(has_test_metric, runs.values()))
    assert "mlflow.note.content" not in runs["aligned winner"].data.tags
    assert not client.list_artifacts(runs["aligned winner"].info.run_id)


def test_runs_appear_while_the_study_trains(server, client, tmp_path, monkeypatch):
    monkeypatch.setattr(mlflow_runs, "PAUSE_SECONDS", 0.05)

    class Waiting(FakeExecutor):
        def poll(self, take):
            if len(self.trained) == 1:
                wait_for(lambda: kinds(logged(client, tmp_path.name))["search"], "the first run")
            return super().poll(take)

    study(tmp_path, server, Waiting(), arms={"baseline": {}})
    runs = logged(client, tmp_path.name)
    assert kinds(runs) == {"config": 1, "search": 2, "confirm": 2, "winner": 1}
    assert runs["baseline trial 0"].data.metrics["seeds"] == 2


def test_a_retried_run_and_a_changed_winner_replace_their_old_selves(server, client, tmp_path):
    def one_fails(order, split):
        fails = order.key.seed == 1_000_001
        return "failed: quoting a row" if fails else peak_at_beta_one(order, split)

    alone, name = {"arms": {"baseline": {}}}, "baseline trial 0 confirm 1000001"
    study(tmp_path, server, FakeExecutor(one_fails), **alone)
    before = logged(client, tmp_path.name)
    assert before[name].info.status == "FAILED"
    assert "quoting a row" not in str([one.to_dictionary() for one in before.values()])
    study(tmp_path, server, retry_failed=True, **alone)
    after = logged(client, tmp_path.name)
    assert after.keys() == before.keys()
    assert after[name].info.status == "FINISHED"
    assert after["baseline winner"].data.metrics != before["baseline winner"].data.metrics


def test_an_arm_that_loses_its_winner_and_a_config_its_mean_say_so(server, client, tmp_path):
    def third_seed_diverges(order, split):
        return "diverged" if order.key.seed == 2 else peak_at_beta_one(order, split)

    for seeds in (2, 3):
        study(tmp_path, server, FakeExecutor(third_seed_diverges), arms={"a": {}}, seeds=seeds)
    runs = logged(client, tmp_path.name)
    assert "a has no winner" in runs and "a winner" not in runs
    assert math.isnan(runs["a trial 0"].data.metrics["dev/accuracy"])


def test_a_lost_answer_leaves_no_second_copy(server, client, tmp_path):
    create, made = type(client).create_run, []

    def loses_the_third(*given):
        made.append(create(*given))
        if len(made) == 3:
            raise requests.ConnectionError("lost")
        return made[-1]

    with mock.patch.object(type(client), "create_run", loses_the_third):
        _, [said] = study(tmp_path, server, arms={"baseline": {}})
    assert said.startswith("MLflow lacks some of the study")
    study(tmp_path, server, arms={"baseline": {}})
    runs = logged(client, tmp_path.name)
    assert kinds(runs) == {"config": 1, "search": 2, "confirm": 2, "winner": 1}


def test_a_deleted_experiment_is_named_with_its_remedy(server, client, tmp_path):
    client.delete_experiment(number := client.create_experiment(tmp_path.name))
    _, [said] = study(tmp_path, server, arms={"baseline": {}})
    assert f"mlflow experiments restore -x {number}" in said
    _, [said] = study(tmp_path, server, arms={"baseline": {}}, name=f"{tmp_path.name} again")
    assert said.startswith("The study is in MLflow")


def test_a_card_that_cannot_be_stored_holds_no_run_back(server, client, tmp_path):
    whole = {"config": 1, "search": 2, "confirm": 2, "winner": 1}
    with mock.patch.object(type(client), "log_text", side_effect=OSError("read-only")):
        _, [said] = study(tmp_path, server, arms={"baseline": {}})
    assert "a card wasn't taken" in said
    assert kinds(logged(client, tmp_path.name)) == whole
    _, [said] = study(tmp_path, server, arms={"baseline": {}})
    assert said.startswith("The study is in MLflow")
    assert kinds(logged(client, tmp_path.name)) == whole


def test_the_winners_overtake_a_backlog(undisturbed, monkeypatch):
    monkeypatch.setattr(mlflow_runs, "PAUSE_SECONDS", 0)
    sender, taken = mlflow_runs._Sender("http://127.0.0.1:9", undisturbed, print), []

    def put(entry):
        taken.append(entry.name)
        sender._ending.set()

    experiment = mock.Mock(id="1", versions={}, put=put, card_error=None)
    monkeypatch.setattr(mlflow_runs, "_Experiment", lambda *_: experiment)
    sender.run()
    assert taken[:3] == ["baseline trial 0", "baseline winner", "aligned winner"]


@pytest.mark.parametrize(
    ("seconds_a_run", "longest_wait", "gets_all"), [(2, 99, True), (0.01, 99, False), (2, 1, False)]
)
def test_a_study_waits_out_a_backlog_but_not_a_slow_server(
    tmp_path, monkeypatch, seconds_a_run, longest_wait, gets_all
):
    """Fifteen runs take twice the patience, so only the pace at which they get through decides."""
    monkeypatch.setattr(mlflow_runs, "PAUSE_SECONDS", 999)
    monkeypatch.setattr(mlflow_runs, "_LONGEST_WAIT", longest_wait)
    monkeypatch.setattr(mlflow_runs, "PATIENCE_SECONDS", 0.75)
    monkeypatch.setattr(mlflow_runs, "_SECONDS_A_RUN", seconds_a_run)
    taken = []

    def put(entry):
        time.sleep(0.1)
        taken.append(entry.name)

    experiment = mock.Mock(id="1", versions={}, put=put, card_error=None)
    monkeypatch.setattr(mlflow_runs, "_Experiment", lambda *_: experiment)
    _, [said] = study(tmp_path, "http://127.0.0.1:9")
    assert (len(taken) == 15) == said.startswith("The study is in MLflow") == gets_all


def test_the_command_fills_in_a_finished_study(server, client, undisturbed, tmp_path, capsys):
    copy = shutil.copytree(undisturbed, tmp_path / "study")
    assert "The study is in MLflow" in call(capsys, "run", copy, "--mlflow", server).err
    runs = logged(client, "small")
    assert kinds(runs) == {"config": 5, "search": 10, "confirm": 4, "winner": 2}
    assert not any(has_test_metric(one) for name, one in runs.items() if " seed " in name)


def test_a_dead_server_fails_no_study_and_its_password_is_not_shown(tmp_path):
    store, notes = study(tmp_path, f"http://me:secret@127.0.0.1:{free_ports(1)[0]}")
    assert len(store.recorded()) == 10
    assert notes[-1].startswith("MLflow lacks some of the study")
    assert "Connection refused" in notes[-1] and "secret" not in notes[-1]
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ


def test_a_server_that_never_answers_holds_no_study_up(tmp_path, monkeypatch):
    monkeypatch.setattr(mlflow_runs, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(mlflow_runs, "PATIENCE_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        start = time.monotonic()
        store, notes = study(tmp_path, f"http://127.0.0.1:{silent.getsockname()[1]}")
        # The client itself gives up on a request after 120 seconds.
        assert time.monotonic() - start < 100
    for sender in (thread for thread in threading.enumerate() if thread.name == "mlflow"):
        sender.join()
    assert len(store.recorded()) == 10
    assert notes[0].endswith("it answers too slowly")


def test_names_with_any_marks_are_taken_and_stay_apart(server, client):
    names = ["test/group/yes,toxic", "test/group/a=b", "test/group/a+b", "test/../好", "a//", "."]
    names += ["x" * 300, "x" * 301, "x" * 239 + "/y+"]
    run_id = client.create_run("0").info.run_id
    for name in names:
        client.log_metric(run_id, mlflow_runs._allowed(name), 1)
    taken = client.get_run(run_id).data.metrics
    assert len(taken) == len(names) and "test/group/yes - toxic" in taken


@pytest.mark.parametrize("uri", ["", "localhost:5000", "http://", "mlruns"])
def test_an_address_that_is_no_servers_is_refused_before_any_work(tmp_path, uri):
    with pytest.raises(despur.InputError, match="give a server's address"):
        despur.run(small_job(), out=tmp_path / "study", mlflow=uri, in_process=True)
    assert not (tmp_path / "study").exists()


def test_without_the_extra_it_says_what_to_install_and_telemetry_is_off_first(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    at_import = []

    def missing(name):
        at_import.append(os.environ.get("MLFLOW_DISABLE_TELEMETRY"))
        raise ImportError(name)

    monkeypatch.setattr(mlflow_runs, "import_module", missing)
    with pytest.raises(despur.InputError, match=r"despur\[mlflow\]"):
        mlflow_runs.load_mlflow("http://127.0.0.1:5000")
    assert at_import == ["true"]
