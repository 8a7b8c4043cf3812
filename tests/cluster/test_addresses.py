"""Reaching a cluster, and asking Ray's older autoscaler for a node."""

import os
import subprocess
import sys

import pytest

from despur.cluster.remote import joined
from despur.errors import InputError
from support import needs
from support.clusters import autoscaling_cluster
from support.servers import free_ports
from support.studies import despur

_ASK = """
import os, sys, time
from despur.cluster.remote import joined
with joined(sys.argv[1]):
    import ray
    from despur.cluster.capacity import can_meet
    from despur.runner.executor import Request
    # Somebody else's demand leaves a failed launch in the autoscaler's reports.
    other = ray.util.placement_group([{"other": 1}])
    while not os.path.exists(sys.argv[2]):
        time.sleep(0.1)
    ray.util.remove_placement_group(other)
    print([can_meet(Request(cpus, 0.5), may_grow=True) for cpus in (3, 2)])
"""


@pytest.mark.parametrize("address", ["local", "127.0.0.1", "ray://127.0.0.1:10001", "127.0.0.1:x"])
def test_run_takes_only_a_heads_address(address):
    with pytest.raises(InputError, match="expected the head's HOST:PORT"), joined(address):
        pass


def test_an_address_where_nothing_answers_is_bad_input():
    needs.isolation()
    [port] = free_ports(1)
    with pytest.raises(InputError, match="no Ray head answers"), joined(f"127.0.0.1:{port}"):
        pass
    token = {"RAY_AUTH_TOKEN": "0" * 64}
    done = despur("follow", "any", "--address", f"http://127.0.0.1:{port}", env=token, status=2)
    assert "no Ray dashboard answers" in done.stderr


def test_a_scheme_is_never_imported():
    done = despur("stop", "any", "--address", "this://127.0.0.1", status=2)
    assert "expected the dashboard's URL" in done.stderr
    assert "Zen of Python" not in done.stdout


def test_the_first_autoscaler_is_understood_too():
    workers = [{"CPU": 2, "GPU": 1}, {"CPU": 1, "other": 1}]
    with autoscaling_cluster(workers, version=1, dashboard=False) as cluster:
        command = [sys.executable, "-c", _ASK, cluster.address, cluster.home / "shortage"]
        answer = subprocess.check_output(command, env=os.environ | cluster.env, timeout=600)
    assert answer.split(b"\n")[-2] == b"[False, True]"
