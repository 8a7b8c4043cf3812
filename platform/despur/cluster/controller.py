"""Ray Tune's controller, as a loop that the driver steps. One trial is one run.

`Tuner.fit` owns the process until all trials end, keeps every finished trial, and writes them all
to disk again and again. A study has its own records, so here Tune stores nothing and forgets each
trial when it ends. The driver's cost per run then doesn't grow with the study.

This is the only module that reaches into Tune, which is why Ray's version is pinned.
"""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray import tune
from ray.exceptions import RayActorError, RayTaskError
from ray.train._internal.storage import StorageContext
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.search import SearchAlgorithm
from ray.tune.utils.object_cache import _ObjectCache

from despur.cluster.worker import Shipment, Worker
from despur.errors import describe
from despur.runner.run_spec import Report

_TRAINABLE = "despur"
# Long enough to outlast a wait for one more result, and short against an autoscaler's idle timeout.
_IDLE_SECONDS = 30


Event = tuple[Shipment, Report | str]
"""A string is the cause for which the run's worker was lost."""


class _Source(SearchAlgorithm):
    def __init__(self, take: Callable[[], Shipment | None], storage: StorageContext) -> None:
        self._take, self._storage = take, storage

    def next_trial(self) -> Trial | None:
        if (work := self._take()) is None:
            return None
        bundle = {"CPU": work.request.cpus, "GPU": work.request.gpus}
        trial = Trial(
            _TRAINABLE,
            config={"work": work},
            storage=self._storage,
            placement_group_factory=tune.PlacementGroupFactory([bundle]),
            _setup_default_resource=False,
        )
        # One folder serves all trials, since none writes to it.
        trial.relative_logdir = _TRAINABLE  # type: ignore[assignment]
        return trial


class _WarmWorkers(_ObjectCache):
    """Tune ends a worker as soon as no trial is pending, and a new one must import torch again."""

    def __init__(self) -> None:
        super().__init__(may_keep_one=False)
        self._since: dict[Any, float] = {}

    def cache_object(self, key: Any, obj: Any) -> bool:
        self._cached_objects[key].append(obj)
        self._num_cached_objects += 1
        self._since[obj] = time.monotonic()
        return True

    def flush_cached_objects(self, force_all: bool = False) -> Any:
        wanted: dict[Any, int] = self._max_num_objects
        for key, workers in self._cached_objects.items():
            in_the_way = any(count for other, count in wanted.items() if other != key)
            while workers and (force_all or not wanted[key]):
                idle = time.monotonic() - self._since[workers[0]]
                if not (force_all or in_the_way or idle > _IDLE_SECONDS):
                    break
                self._num_cached_objects -= 1
                del self._since[workers[0]]
                yield workers.pop(0)


class Controller(TuneController):
    def __init__(self, take: Callable[[], Shipment | None], pending: int, scratch: str) -> None:
        """An autoscaler sees only pending trials, so `pending` bounds how fast a cluster grows."""
        tune.register_trainable(_TRAINABLE, Worker)
        storage = StorageContext(scratch, _TRAINABLE, trial_dir_name=_TRAINABLE)
        super().__init__(search_alg=_Source(take, storage), storage=storage, reuse_actors=True)
        self.update_max_pending_trials(pending)
        self._actor_cache = _WarmWorkers()
        self._events: list[Event] = []
        _survive_any_loss(self._actor_manager)

    @property
    def running(self) -> int:
        return len(self._running_trials)

    def poll(self) -> list[Event]:
        """Starts what can start, and waits a tenth of a second at most for something to happen."""
        self.step()  # type: ignore[no-untyped-call]
        ended = self._stopped_trials | self._failed_trials
        if ended:
            self._trials = [trial for trial in self._trials if trial not in ended]
            self._pending_trials_list = [t for t in self._pending_trials_list if t not in ended]
            for held in (self._live_trials, self._stopped_trials, self._failed_trials):
                held -= ended
            self._resetting_trials -= ended
        events, self._events = self._events, []
        return events

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        self._trials_to_cache.clear()

    def _update_trial_queue(self, blocking: bool = False, timeout: int = 600) -> bool:
        return bool(super()._update_trial_queue(blocking=False))

    def _on_training_result(self, trial: Trial, result: dict[str, Any]) -> None:
        self._events.append((trial.config["work"], result.pop("report")))
        super()._on_training_result(trial, result)  # type: ignore[no-untyped-call]

    def _process_trial_failure(self, trial: Trial, exception: Any) -> None:
        if trial.status in (Trial.RUNNING, Trial.PENDING):
            cause = describe(getattr(exception, "cause", None) or exception)
            self._events.append((trial.config["work"], cause))
        super()._process_trial_failure(trial, exception)


def _survive_any_loss(actors: Any) -> None:
    """Tune knows dead actors, but crashes on a result lost with its node or a kill for memory."""
    failed = actors._actor_task_failed

    def as_dead_actor(tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=describe(exception))
        failed(tracked_actor_task=tracked_actor_task, exception=exception)

    actors._actor_task_failed = as_dead_actor


@contextmanager
def controller(take: Callable[[], Shipment | None], pending: int) -> Iterator[Controller]:
    """Leaving the cluster ends the workers, so nothing here waits for them."""
    for name in ("ray", "ray.tune", "ray.air", "ray.train"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="despur") as scratch:
        yield Controller(take, pending, scratch)
