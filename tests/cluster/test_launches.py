"""A study that loses its workers, with stand-ins for Tune and for the autoscaler's reports."""

import subprocess
import sys

# In a process of its own, since importing Ray fixes settings. Nothing here starts Ray.
_STUDY = """
from types import SimpleNamespace
from despur.cluster import autoscaler
from despur.cluster.executor import RayExecutor
from despur.errors import StudyError

now = 0
autoscaler.time = SimpleNamespace(monotonic=lambda: 60 * now)
autoscaler._status = lambda: autoscaler._Status(now, False, failed_at=now)
tune = SimpleNamespace(running=0, poll=lambda take: [])
executor = RayExecutor.__new__(RayExecutor)
vars(executor).update(
    _tune=tune, _under_way={"a run": None}, _autoscales=True, _launches=None, _say=print
)
try:
    for now in range(200):
        # Launches fail throughout, but for a while one worker trains.
        tune.running = int(20 <= now < 100)
        executor.poll(None)
except StudyError as error:
    print(now, error)
"""


def test_it_stops_once_launches_have_failed_for_half_an_hour_with_no_worker():
    said = subprocess.check_output([sys.executable, "-c", _STUDY], text=True).splitlines()
    assert [line.startswith("A node failed to launch") for line in said] == [True, True, False]
    assert said[-1].startswith("132 no node could be launched in 30 minutes")
