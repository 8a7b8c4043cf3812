"""Trains a study's runs as Ray Tune trials. Import it only once Ray has been started or joined."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from despur.cluster import capacity
from despur.cluster.controller import Controller
from despur.cluster.worker import Shipment, Shipper
from despur.config.job import Job
from despur.models import hardware
from despur.runner.executor import Event, Lost, Request, Take, Work, cpus_for_each_run
from despur.storage.records import RunKey

# Pending trials are what an autoscaler sees, and bound how many workers start at once.
_MAX_PENDING = 64
_NODE_LOSS_SECONDS = 60


class RayExecutor:
    def __init__(self, job: Job, say: Callable[[str], None], *, alone: bool) -> None:
        """`alone` says that the cluster is this machine."""
        cpus, gpus = job.resources.cpus, job.resources.gpus
        if not alone:
            say("Looking for a node that can hold a run")
        if gpus == "auto":
            gpus = int(capacity.can_meet(Request(1, 1), say))
        capacity.check_fits(Request(1 if cpus == "auto" else cpus, gpus), say)
        cores = capacity.most_cpus(gpus)
        self.request = Request(cpus_for_each_run(job, gpus, cores, alone=alone), gpus)
        self._say, self._alone = say, alone
        room = capacity.room_for(self.request) if alone else _MAX_PENDING
        self._tune = Controller(pending=min(room, _MAX_PENDING))
        self._shipper = Shipper()
        self._under_way: dict[RunKey, Work] = {}
        self._dead_nodes, self._node_lost_at = capacity.dead_nodes(), -math.inf

    @property
    def running(self) -> int:
        return self._tune.running

    def best_precision(self, narrow: bool) -> hardware.Precision:
        if self._alone:
            return hardware.best_precision(hardware.device_for(self.request.gpus), narrow=narrow)
        self._say(f"Waiting for a worker with {self.request}")
        return capacity.worker_precision(self.request, narrow)

    def poll(self, take: Take) -> list[Event]:
        events: list[Event] = []
        for shipment, event in self._tune.poll(lambda: self._ship(take())):
            work = self._under_way[key := shipment.spec.key]
            events.append((work, self._lost(event) if isinstance(event, str) else event))
            if isinstance(event, str) or event.record:
                del self._under_way[key]
        return events

    def _ship(self, work: Work | None) -> Shipment | None:
        if work is None:
            return None
        self._under_way[work.spec.key] = replace(work, saved=None, artifacts={})
        return self._shipper.packed(work)

    def _lost(self, cause: str) -> Lost:
        if (dead := capacity.dead_nodes()) != self._dead_nodes:
            self._dead_nodes, self._node_lost_at = dead, time.monotonic()
        return Lost(cause, time.monotonic() - self._node_lost_at < _NODE_LOSS_SECONDS)
