"""Asks the autoscaler for a node, and learns from what it then does whether it has one to give.

Ray tells a driver nothing of the node types that it may start: `ray up` keeps them in a file on the
head, and KubeRay in Kubernetes. But the autoscaler reports the nodes that are under way.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import ray
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental.internal_kv import internal_kv_get_gcs_client

from despur.errors import StudyError

# One report may predate the demand, and a launch that is only queued shows in the one after next.
_IDLE_REPORTS = 4
# Reports come every five seconds, unless the cluster was started with no monitor at all.
_SILENT_SECONDS = 120
# Ray doesn't report why a launch failed, so a shortage that passes looks like a quota that won't.
_FAILING_MINUTES = 30
_ASKING_SECONDS = 0.25
_CAUSES = (
    "The cloud may be short of such machines, or your quota for them may be too low: AWS's for GPU "
    "spot instances starts at 0. `ray monitor ray_cluster.yaml` shows the cloud's answer"
)


class _Status(NamedTuple):
    version: int
    starting_nodes: bool
    failed_at: int
    """When a launch last failed. Ray goes on listing old failures, so only a new one shows that it
    is still trying."""


def is_running() -> bool:
    """False on this machine alone, and on a cluster whose nodes were started by hand."""
    return is_autoscaler_v2(fetch_from_server=True)


class Launches:
    """Follows the autoscaler's launches while a study waits, and ends it if they keep failing."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._last = say, _status()
        self._asked_at = self._heard_at = time.monotonic()
        self._idle_reports = 0
        self._failing_since: float | None = None

    @property
    def have_ended(self) -> bool:
        is_silent = time.monotonic() - self._heard_at > _SILENT_SECONDS
        return is_silent or self._idle_reports >= _IDLE_REPORTS

    def check(self) -> None:
        if (now := time.monotonic()) - self._asked_at < _ASKING_SECONDS:
            return
        self._asked_at = now
        if (status := _status()).version == self._last.version:
            return
        failed = status.failed_at > self._last.failed_at
        self._last, self._heard_at = status, now
        self._idle_reports = 0 if failed or status.starting_nodes else self._idle_reports + 1
        if not failed:
            return
        if self._failing_since is None:
            self._failing_since = now
            self._say(f"A node failed to launch, and Ray is trying again. {_CAUSES}")
        elif now - self._failing_since > 60 * _FAILING_MINUTES:
            raise StudyError(
                f"no node could be launched in {_FAILING_MINUTES} minutes. {_CAUSES}. The head is "
                "billed until `ray down`"
            )


def demand(
    bundle: dict[str, float], arrived: Callable[[], bool], say: Callable[[str], None]
) -> bool:
    """Demands these resources until they have `arrived`. False once no node is under way."""
    if not is_running():
        return False
    launches, group = Launches(say), ray.util.placement_group([bundle])
    try:
        while not arrived():
            launches.check()
            if launches.have_ended:
                return arrived()
            time.sleep(_ASKING_SECONDS)
        return True
    finally:
        ray.util.remove_placement_group(group)


def _status() -> _Status:
    # The status that Ray's own client returns leaves out which round of the autoscaler it is from.
    reply = GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())
    state = reply.autoscaling_state
    return _Status(
        state.last_seen_cluster_resource_state_version,
        bool(state.pending_instance_requests or state.pending_instances),
        max((failed.failed_ts for failed in state.failed_instance_requests), default=0),
    )
