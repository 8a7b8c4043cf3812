"""Studies on several real Ray nodes, with logical GPUs, under Ray's own autoscaler."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from despur.cluster.remote import joined
from despur.errors import InputError
from despur.models.files import download
from despur.storage.bucket import Bucket
from despur.storage.store import Store
from support.buckets import bucket_uri
from support.clusters import autoscaling_cluster
from support.encoder import TINY
from support.examples import ROOT, despur_commands, install_plugins
from support.studies import command, despur, small_job, truth, wait_for, write_job

pytestmark = pytest.mark.xdist_group("cluster")

NAME = "it's $(touch ~/owned); `touch ~/owned` ../x"

_IN_PIECES = """
from despur.cli.main import main
from despur.commands import submit
submit.PIECE_BYTES = 10 << 20
main()
"""

_OVER_THE_QUOTA = """
import sys
from despur.cluster.remote import joined
with joined(sys.argv[1]):
    from despur.cluster import autoscaler
    autoscaler._FAILING_MINUTES = 0
    autoscaler.demand({"rationed": 1}, lambda: False, print)
"""


@pytest.fixture(scope="module")
def cluster():
    workers = [{"CPU": 2, "GPU": 1}, {"CPU": 1, "GPU": 1}, {"rationed": 1}]
    with autoscaling_cluster(workers) as started:
        yield started


def ask(cluster, verb, *arguments, status=0):
    return despur(verb, *arguments, "--address", cluster.dashboard, env=cluster.env, status=status)


def records(study):
    return {path.name: path.read_bytes() for path in study.glob("runs/*.parquet")}


def mirrored_records(uri):
    return {name.name for name in Bucket(uri).sizes() if name.parts[0] == "runs"}


@dataclass(frozen=True)
class Stopped:
    job: Path
    mirror: str
    on_head: Path
    arrivals: list
    records: dict
    refusal: str
    output: str


@pytest.fixture(scope="module")
def stopped(cluster, s3_port, tmp_path_factory):
    """A study that was submitted to a cluster without workers, and stopped after two runs."""
    laptop, mirror = tmp_path_factory.mktemp("laptop"), bucket_uri(s3_port, "submitted")
    shutil.copytree(download(TINY), laptop / "files" / "encoder")
    job = small_job(name=NAME, model={"name": "encoder", "max_length": 16})
    write_job(laptop / "files", job["arms"]["aligned"]["space"], "space.yaml")
    job["arms"]["aligned"]["space"] = "space.yaml"
    path = write_job(laptop / "files", job)

    arguments = ["submit", path, "--address", cluster.dashboard, "--mirror", mirror]
    subprocess.run(
        [sys.executable, "-c", _IN_PIECES, *arguments], env=os.environ | cluster.env, check=True
    )
    # The head shares this disk, and must not find the files where the client had them.
    path = (laptop / "files").rename(laptop / "moved") / path.name

    turnstile, follower = cluster.turnstile, laptop / "followed"
    with follower.open("w") as output:
        following = subprocess.Popen(
            command("follow", NAME, "--address", cluster.dashboard),
            env=os.environ | cluster.env,
            stdout=output,
            stderr=subprocess.STDOUT,
        )

    def while_following(condition):
        assert following.poll() is None, follower.read_text()
        return condition

    try:
        wait_for(lambda: while_following(len(turnstile.arrivals()) == 2), "a run on each GPU")
        arrivals = turnstile.arrivals()
        [on_head] = (path.parent for path in cluster.home.glob("despur-studies/*/study.json"))
        refusal = ask(cluster, "submit", path, status=2).stderr

        def first_runs_finished():
            turnstile.admit({arrival["run"] for arrival in arrivals})
            return while_following(len(records(on_head)) == 2)

        wait_for(first_runs_finished, "a record from each node")
        wait_for(lambda: mirrored_records(mirror) == set(records(on_head)), "their upload")
        ask(cluster, "stop", NAME)
        assert following.wait(120) == 130
    finally:
        following.kill()
    found = (records(on_head), refusal, follower.read_text())
    return Stopped(path, mirror, on_head, arrivals, *found)


def test_auto_waits_for_gpus_and_pending_runs_grow_the_cluster(stopped):
    # One node is started before the study begins. Only its pending runs can have brought the other.
    assert len({arrival["node"] for arrival in stopped.arrivals}) == 2
    assert [(a["gpus"], a["gpu_ids"]) for a in stopped.arrivals] == [(1, "0"), (1, "0")]


def test_a_failed_launch_is_shown_at_once(stopped):
    assert "A node failed to launch" in stopped.output


def test_workers_run_the_code_that_was_submitted(stopped):
    assert all("py_modules" in arrival["code"] for arrival in stopped.arrivals)


def test_a_name_is_only_text(stopped, cluster):
    assert Store.open(stopped.on_head).manifest.name == NAME
    assert not (cluster.home / "owned").exists()


def test_a_running_study_is_not_submitted_twice(stopped):
    assert "already running" in stopped.refusal


def test_stopping_is_orderly(stopped):
    assert "Interrupted" in stopped.output
    assert "Submit its job again" in stopped.output
    assert len(stopped.records) == 2


def test_resumed_from_the_mirror_on_shared_gpus_while_a_node_disappears(
    stopped, cluster, undisturbed, tmp_path
):
    study, turnstile = tmp_path / "study", cluster.turnstile
    turnstile.reset()
    arguments = ["--out", study, "--address", cluster.address, "--mirror", stopped.mirror]
    with (tmp_path / "log").open("w") as log:
        driver = subprocess.Popen(
            command("run", stopped.job, *arguments, "--set", "resources.gpus=0.5"),
            env=os.environ | cluster.env,
            stdout=log,
            stderr=log,
        )
    try:
        wait_for(lambda: driver.poll() is not None or len(turnstile.arrivals()) == 3, "three runs")
        held = turnstile.arrivals()
        runs_on = Counter(arrival["node"] for arrival in held)
        assert sorted(runs_on.values()) == [1, 2], (tmp_path / "log").read_text()
        assert {(arrival["gpus"], arrival["gpu_ids"]) for arrival in held} == {(0.5, "0")}

        [lost] = (arrival for arrival in held if runs_on[arrival["node"]] == 1)
        for pid in lost["pids"]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        turnstile.open()
        status = driver.wait(600)
    finally:
        driver.kill()

    output = (tmp_path / "log").read_text()
    assert status == 0, output
    assert f"Run {lost['run']} lost its worker" in output
    assert len({a["node"] for a in turnstile.arrivals() if a["run"] == lost["run"]}) == 2
    assert truth(study) == truth(undisturbed)
    assert stopped.records.items() <= records(study).items()

    despur("fetch", stopped.mirror, "--out", tmp_path / "fetched")
    assert records(tmp_path / "fetched") == records(study)


def test_submitted_again_it_resumes_on_the_head_and_is_fetched(
    stopped, cluster, undisturbed, tmp_path
):
    cluster.turnstile.open()
    ask(cluster, "submit", stopped.job)
    assert "aligned" in ask(cluster, "follow", NAME).stdout
    ask(cluster, "fetch", NAME, "--out", tmp_path / "study")

    assert truth(tmp_path / "study") == truth(undisturbed)
    assert stopped.records.items() <= records(tmp_path / "study").items()
    weights = {path.name: path.read_bytes() for path in stopped.on_head.glob("models/*.*")}
    assert weights == {path.name: path.read_bytes() for path in tmp_path.glob("study/models/*.*")}
    assert len(weights) == 2
    wait_for(lambda: not list(cluster.home.glob("ray/*/logs/despur-*")), "the archive to go")


def test_a_submitted_job_brings_its_own_term_and_task(cluster, tmp_path):
    (tmp_path / "site").mkdir()
    install_plugins(tmp_path / "site")
    arms, task = {"own": {"method": {"focal": {}}}}, {"name": "parity", "rows": 16}
    job = small_job(name="own", task=task, arms=arms, seeds=1, confirm_seeds=0)
    path = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(tmp_path / "site")]))
    arguments = [write_job(tmp_path, job), "--address", cluster.dashboard]
    cluster.turnstile.open()
    despur("submit", *arguments, env=cluster.env | {"PYTHONPATH": path})
    shutil.rmtree(tmp_path / "site")
    ask(cluster, "follow", "own")
    [(status, _, curves)] = truth(cluster.home / "despur-studies/own")[0].values()
    assert (status, len(curves["focal/mean_weight"])) == ("ok", 3)


def test_the_guides_commands_bring_a_finished_study_home(cluster, s3_port, tmp_path):
    job = small_job(name="my-study", arms={"baseline": {}}, seeds=1, confirm_seeds=0)
    write_job(tmp_path, job)
    mirror = bucket_uri(s3_port, "my-study")
    cluster.turnstile.open()
    for command_line in despur_commands(ROOT / "docs/cluster.md"):
        words = [mirror if word.startswith("s3://") else word for word in command_line]
        despur(*words, "--address", cluster.dashboard, env=cluster.env, cwd=tmp_path)
    assert len(fetched := records(tmp_path / "studies/my-study")) == 1
    assert mirrored_records(mirror) == set(fetched)


def test_a_request_that_no_node_type_meets_is_bad_input(stopped, cluster, tmp_path):
    # The autoscaler's reports still list the launches that failed for the first study.
    assert (cluster.home / "shortage").exists()
    job = write_job(tmp_path, small_job(arms={"baseline": {}}, resources={"cpus": 3, "gpus": 1}))
    arguments = ["--out", tmp_path / "study", "--address", cluster.address]
    done = despur("run", job, *arguments, env=cluster.env, status=2)
    assert "3 CPUs and 1 GPU, which no node has and no autoscaler can add" in done.stderr


def test_launches_that_always_fail_end_the_wait(cluster):
    asking = [sys.executable, "-c", _OVER_THE_QUOTA, cluster.address]
    env = os.environ | cluster.env
    done = subprocess.run(asking, env=env, capture_output=True, text=True, timeout=300)
    assert "StudyError: no node could be launched" in done.stderr
    assert "quota" in done.stderr.splitlines()[-1]


def test_the_dashboard_is_not_mistaken_for_the_head(cluster):
    refusal = pytest.raises(InputError, match="that is a web server")
    with refusal, joined(cluster.dashboard.removeprefix("http://")):
        pass


def test_unknown_studies_and_wrong_tokens_are_bad_input(cluster, tmp_path):
    assert "no study 'absent'" in ask(cluster, "stop", "absent", status=2).stderr
    done = ask(cluster, "fetch", "absent", "--out", tmp_path / "study", status=2)
    assert "the head has no study 'absent'" in done.stderr
    wrong = cluster.env | {"RAY_AUTH_TOKEN": "0" * 64}
    done = despur("follow", "absent", "--address", cluster.dashboard, env=wrong, status=2)
    assert "token" in done.stderr
