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


def demand(
    bundle: dict[str, float], arrived: Callable[[], bool], say: Callable[[str], None]
) -> bool:
    """Demands these resources until they have `arrived`. False once no node is under way."""
    if not is_running():
        return False
    last, heard_at, idle = _status(), time.monotonic(), 0
    failing_since = None
    group = ray.util.placement_group([bundle])
    try:
        while not arrived():
            if (status := _status()).version != last.version:
                failed = status.failed_at > last.failed_at
                last, heard_at = status, time.monotonic()
                idle = 0 if failed or status.starting_nodes else idle + 1
                if failed and failing_since is None:
                    failing_since = heard_at
                    say(f"A node failed to launch, and Ray is trying again. {_CAUSES}")
                elif failed and failing_since and heard_at - failing_since > 60 * _FAILING_MINUTES:
                    raise StudyError(
                        f"no node could be launched in {_FAILING_MINUTES} minutes. {_CAUSES}. The "
                        "head is billed until `ray down`"
                    )
            if idle >= _IDLE_REPORTS or time.monotonic() - heard_at > _SILENT_SECONDS:
                return arrived()
            time.sleep(0.25)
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
