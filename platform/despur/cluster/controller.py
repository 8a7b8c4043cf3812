"""Ray Tune's controller, as a loop that the driver steps. A trial does one `TrialWork`.

`Tuner.fit` is quick enough, but it ends all idle workers but one whenever the search waits for a
result, it keeps every finished trial, and it gives up every run when Ray kills one for its memory.
The last three functions mend those three, and are all that reaches beyond Tune's developer API.
"""

import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.search import SearchAlgorithm

from despur.cluster.worker import TrialWork, Worker
from despur.errors import describe
from despur.runner.events import Report
from despur.storage.records import RunKey

# Long enough to outlast a wait for one more result, and short against an autoscaler's idle timeout.
_IDLE_SECONDS = 30

TrialEvent = tuple[TrialWork, list[tuple[RunKey, Report]] | str]
"""A string is the cause for which the trial's worker was lost."""


class _Trial(Trial):
    cause = ""

    def handle_error(self, exc: Any = None) -> None:
        self.cause = describe(getattr(exc, "cause", None) or exc)

    def should_recover(self) -> bool:
        # Tune would start a preempted trial again, and so would the driver.
        return False


class _Tune(TuneController):
    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """A study resumes from its own records."""


class Controller(tune.Callback):
    """Leaving the cluster ends the workers, so there is nothing to close."""

    def __init__(self, pending: int) -> None:
        """An autoscaler sees only pending trials, so `pending` bounds how fast a cluster grows."""
        for name in ("ray", "ray.tune", "ray.air", "ray.train"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        # Tune checks that it could write there, and then never does.
        with tempfile.TemporaryDirectory() as scratch:
            self._experiment = tune.Experiment("despur", Worker, storage_path=scratch)
        self._experiment.storage.trial_dir_name = "despur"
        self._tune = _Tune(
            search_alg=_NoSearch(),
            storage=self._experiment.storage,
            callbacks=[self],
            reuse_actors=True,
        )
        # The limit is applied in `poll`. At its own, Tune stops clearing its queue of past trials.
        self._tune.update_max_pending_trials(2 * pending)
        self._most_pending = pending
        self._pending: set[Trial] = set()
        self._running: set[Trial] = set()
        self._ended: set[Trial] = set()
        self._events: list[TrialEvent] = []
        self._warm: deque[tuple[float, object]] = deque()
        # While no place at all is held, Tune would keep one idle worker for ever.
        _hold_idle_workers(self._tune, None, 1)
        _survive_any_loss(self._tune)

    @property
    def running(self) -> int:
        return len(self._running)

    def poll(self, take: Callable[[], TrialWork | None]) -> list[TrialEvent]:
        """Starts what can start, and waits a tenth of a second at most for something to happen."""
        while len(self._pending) < self._most_pending and (work := take()) is not None:
            self._add(work)
        if not (self._pending or self._running):
            return []
        self._release_idle_workers()
        self._tune.step()  # type: ignore[no-untyped-call]
        if self._ended:
            _forget(self._tune, self._ended)
            self._ended.clear()
        events, self._events = self._events, []
        return events

    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._pending.discard(trial)
        self._running.add(trial)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        self._events.append((trial.config["work"], result.pop("report")))

    def on_trial_complete(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._end(trial)
        self._warm.append((time.monotonic() + _IDLE_SECONDS, trial.placement_group_factory))
        _hold_idle_workers(self._tune, trial.placement_group_factory, 1)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._end(trial)
        self._events.append((trial.config["work"], trial.cause))

    def _add(self, work: TrialWork) -> None:
        trial = _Trial(
            self._experiment.run_identifier, config={"work": work}, storage=self._experiment.storage
        )
        # One folder serves all trials, since none writes to it.
        trial.relative_logdir = "despur"  # type: ignore[assignment]
        self._pending.add(trial)
        self._tune.add_trial(trial)

    def _end(self, trial: Trial) -> None:
        self._pending.discard(trial)
        self._running.discard(trial)
        self._ended.add(trial)

    def _release_idle_workers(self) -> None:
        """After a while, or at once if they may be in the way of a run that needs another size."""
        wanted = {trial.placement_group_factory for trial in self._pending}
        while self._warm and (self._warm[0][0] < time.monotonic() or wanted - {self._warm[0][1]}):
            _hold_idle_workers(self._tune, self._warm.popleft()[1], -1)


class _NoSearch(SearchAlgorithm):
    def next_trial(self) -> None:
        return None


def _hold_idle_workers(controller: TuneController, size: object, more: int) -> None:
    """A new worker must import torch again, which takes longer than many runs do."""
    controller._actor_cache.increase_max(size, more)


def _forget(controller: TuneController, ended: set[Trial]) -> None:
    trials = controller.get_trials()
    trials[:] = [trial for trial in trials if trial not in ended]
    for held in (
        controller.get_live_trials(),
        controller._stopped_trials,
        controller._failed_trials,
        controller._resetting_trials,
        controller._trials_to_cache,
    ):
        held -= ended


def _survive_any_loss(controller: TuneController) -> None:
    """Tune knows dead actors, but crashes on a result lost with its node or a kill for memory."""
    actors: Any = controller._actor_manager
    failed = actors._actor_task_failed

    def as_dead_actor(tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=describe(exception))
        failed(tracked_actor_task=tracked_actor_task, exception=exception)

    actors._actor_task_failed = as_dead_actor
