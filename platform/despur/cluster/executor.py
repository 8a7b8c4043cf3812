"""Trains a study's runs as Ray Tune trials. Import it only once Ray has been started or joined."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from despur.cluster import autoscaler, capacity
from despur.cluster.controller import Controller
from despur.cluster.worker import ObjectStore, TrialWork
from despur.config.job import Job
from despur.models import hardware
from despur.runner.events import Event, Lost
from despur.runner.executor import Request, Take, Work, cpus_for_each_run
from despur.storage.records import RunKey

# Pending trials are what an autoscaler sees, and bound how many workers start at once.
_MAX_PENDING = 64
_MOST_READY = 16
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
        self._objects = ObjectStore()
        self._under_way: dict[RunKey, tuple[TrialWork, Work]] = {}
        self._ready: deque[Work] = deque()
        self._dead_nodes, self._node_lost_at = capacity.dead_nodes(), -math.inf
        self._autoscales = not alone and autoscaler.is_running()
        self._launches: autoscaler.Launches | None = None

    @property
    def running(self) -> int:
        return self._tune.running

    def best_precision(self, narrow: bool) -> hardware.TrainingPrecision:
        if self._alone:
            return hardware.best_precision(hardware.device_for(self.request.gpus), narrow=narrow)
        self._say(f"Waiting for a worker with {self.request}")
        return capacity.worker_precision(self.request, narrow, self._watch_launches)

    def poll(self, take: Take) -> list[tuple[Work, Event]]:
        events: list[tuple[Work, Event]] = []
        for trial, outcome in self._tune.poll(lambda: self._next_trial(take)):
            if isinstance(outcome, str):
                # Some of its runs may have ended, and one may be under way again in another trial.
                lost = [
                    key for key, (its_trial, _) in self._under_way.items() if its_trial is trial
                ]
                events += [(self._under_way.pop(key)[1], self._lost(outcome)) for key in lost]
                continue
            for key, report in outcome:
                events.append((self._under_way[key][1], report))
                if report.is_last:
                    del self._under_way[key]
        if self._under_way and not (self.running or events):
            self._watch_launches()
        else:
            self._launches = None
        return events

    def _watch_launches(self) -> None:
        """For as long as there is work and no worker, as when all spot machines were taken back."""
        if self._autoscales:
            self._launches = self._launches or autoscaler.Launches(self._say)
            self._launches.check()

    def _next_trial(self, take: Take) -> TrialWork | None:
        while len(self._ready) < _MOST_READY and all(work.is_small for work in self._ready):
            if (work := take()) is None:
                break
            self._ready.append(work)
        if not self._ready:
            return None
        works = self._next_works()
        trial = TrialWork([self._objects.put(work) for work in works])
        for work in works:
            self._under_way[work.spec.key] = trial, replace(work, saved=None, artifacts={})
        return trial

    def _next_works(self) -> list[Work]:
        """Small runs share a trial, but not so many that other workers would stand idle."""
        first, others = self._ready.popleft(), list[Work]()
        most_others = len(self._ready) // max(2, self.running + 1) if first.is_small else 0
        while len(others) < most_others and self._ready[0].is_small:
            if self._ready[0].allocation.request != first.allocation.request:
                break
            others.append(self._ready.popleft())
        return [first, *others]

    def _lost(self, cause: str) -> Lost:
        if (dead := capacity.dead_nodes()) != self._dead_nodes:
            self._dead_nodes, self._node_lost_at = dead, time.monotonic()
        return Lost(cause, time.monotonic() - self._node_lost_at < _NODE_LOSS_SECONDS)
