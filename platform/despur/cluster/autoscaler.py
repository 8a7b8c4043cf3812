"""Asks the autoscaler for a node, and learns from what it then does whether it has one to give.

Ray tells a driver nothing of the node types that it may start: `ray up` keeps them in a file on the
head, and KubeRay in Kubernetes. But every kind of autoscaler reports the nodes that are under way.
"""

import json
import time
from collections.abc import Callable
from typing import NamedTuple

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental.internal_kv import internal_kv_get_gcs_client

# One report may predate the demand, and a launch that is only queued shows in the one after next.
_IDLE_REPORTS = 4
# Reports come every five seconds, unless the cluster was started with no monitor at all.
_SILENT_SECONDS = 120


class _Report(NamedTuple):
    version: float
    starting_nodes: bool
    failed_at: float
    """When a launch last failed, as for lack of spot capacity. Ray goes on listing old failures,
    so only a new one shows that it is still trying."""


def summon(bundle: dict[str, float], arrived: Callable[[], bool]) -> bool:
    """Demands these resources until they have `arrived`. False once no node is under way."""
    demand = ray.util.placement_group([bundle])
    try:
        last, heard_at, idle = _report(), time.monotonic(), 0
        while not arrived():
            if (report := _report()).version != last.version:
                trying = report.starting_nodes or report.failed_at > last.failed_at
                last, heard_at, idle = report, time.monotonic(), 0 if trying else idle + 1
            if idle >= _IDLE_REPORTS or time.monotonic() - heard_at > _SILENT_SECONDS:
                return arrived()
            time.sleep(0.25)
        return True
    finally:
        ray.util.remove_placement_group(demand)


def _report() -> _Report:
    gcs = internal_kv_get_gcs_client()
    if is_autoscaler_v2():
        state = GetClusterStatusReply.FromString(gcs.get_cluster_status()).autoscaling_state
        return _Report(
            state.last_seen_cluster_resource_state_version,
            bool(state.pending_instance_requests or state.pending_instances),
            max((failed.failed_ts for failed in state.failed_instance_requests), default=0),
        )

    status = json.loads(gcs.internal_kv_get(DEBUG_AUTOSCALING_STATUS.encode(), None) or "{}")
    summary = status.get("autoscaler_report", {})
    kinds = summary.get("node_availability_summary", {}).get("node_availabilities", {})
    failures = [k["last_checked_timestamp"] for k in kinds.values() if not k["is_available"]]
    return _Report(
        status.get("time", 0),
        bool(summary.get("pending_launches") or summary.get("pending_nodes")),
        max(failures, default=0),
    )
