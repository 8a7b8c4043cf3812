"""What a run asks of a cluster, and whether any node can ever give it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import ray

from despur.cluster import autoscaler
from despur.errors import InputError, StudyError, describe
from despur.runner.executor import Request

if TYPE_CHECKING:
    from despur.models.hardware import TrainingPrecision


def node_shapes() -> set[Request]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return {Request(int(resources.get("CPU", 0)), resources.get("GPU", 0)) for resources in nodes}


def dead_nodes() -> int:
    return sum(not node["Alive"] for node in ray.nodes())


def total(resource: str) -> float:
    return float(ray.cluster_resources().get(resource, 0))


def room_for(request: Request) -> int:
    """How many such runs the live nodes hold at once, at most."""
    runs = total("CPU") / request.cpus
    return max(1, int(min(runs, total("GPU") / request.gpus) if request.gpus else runs))


def most_cpus(gpus: float) -> int:
    return max((shape.cpus for shape in node_shapes() if shape.gpus >= gpus), default=0)


def can_meet(request: Request, say: Callable[[str], None]) -> bool:
    """If no live node is large enough, this waits for as long as the autoscaler is starting one."""

    def fits() -> bool:
        return most_cpus(request.gpus) >= request.cpus

    bundle = {"CPU": request.cpus, "GPU": request.gpus}
    return fits() or autoscaler.demand(bundle, fits, say)


def check_fits(request: Request, say: Callable[[str], None]) -> None:
    if not can_meet(request, say):
        nodes = "; ".join(sorted(map(str, node_shapes())))
        fixed = "" if autoscaler.is_running() else ". Ray's autoscaler v2 isn't running"
        raise InputError(
            f"resources: a run asks for {request}, which no node has and no autoscaler can "
            f"add. The nodes have: {nodes}{fixed}"
        )


def worker_precision(
    request: Request, narrow: bool, waiting: Callable[[], None]
) -> "TrainingPrecision":
    """Asks a worker, since the driver's machine may have no GPU. This may wait for a node."""
    task = ray.remote(num_cpus=request.cpus, num_gpus=request.gpus, max_retries=-1)(_precision)
    answer = task.remote(request.gpus, narrow)
    while not ray.wait([answer], timeout=1)[0]:
        waiting()
    try:
        precision: TrainingPrecision = ray.get(answer)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        raise StudyError(f"a worker could not run despur: {describe(cause)}") from None
    return precision


def _precision(gpus: float, narrow: bool) -> "TrainingPrecision":
    from despur.models import hardware

    return hardware.best_precision(hardware.device_for(gpus), narrow=narrow)
