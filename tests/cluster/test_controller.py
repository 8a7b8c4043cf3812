"""What the controller changes in Tune, and a new release of Ray could undo."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("controller")


@pytest.fixture(scope="module")
def found():
    script = [sys.executable, "-m", "support.toy_runs"]
    output = subprocess.check_output(script, cwd=Path(__file__).parents[1], timeout=300)
    return json.loads(output.splitlines()[-1])


def test_every_idle_worker_stays_warm_while_the_search_waits(found):
    assert len(set(found["first"])) == 2
    assert {*found["after a pause"], *found["many"]} == set(found["first"])


def test_idle_workers_make_way_for_a_larger_run(found):
    [worker] = found["larger"]
    assert isinstance(worker, int) and worker not in found["first"]


def test_any_loss_is_reported_once_with_its_cause_and_the_rest_go_on(found):
    for cause in ("ran out of memory", "preempted", "RuntimeError: uncorrectable ECC"):
        assert sum(cause in outcome for outcome in found["faults"]) == 1
    assert [type(worker) for worker in found["afterwards"]] == [int] * 3


def test_finished_trials_are_forgotten(found):
    # Of 32. Tune's queue holds the last few until its next step.
    assert found["trials kept"] <= 3
