"""The Tune trainable: a process that trains one run after another."""

import gc
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray
import torch
from ray import tune

from despur.data.tensor_files import Buffer
from despur.models.hardware import device_for
from despur.runner.attempt import Attempt
from despur.runner.events import Checkpoint, CheckpointLostError, DeviceFault, Progress, Report
from despur.runner.executor import Work
from despur.storage.records import RunKey
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.training.inputs import RunInputs

_SMALL_SECONDS = 1
"""Small runs that end within this time are reported together."""


@dataclass(frozen=True)
class RemoteWork:
    """A `Work` whose large parts are references into Ray's object store."""

    bare: Work
    corpus: Any
    pretrained: Any
    weak_encoders: Mapping[WeakLearner, Any]
    saved: Any
    artifacts: Mapping[str, Any]

    def get(self) -> Work:
        weak_encoders = {which: ray.get(ref) for which, ref in self.weak_encoders.items()}
        artifacts = ray.get(list(self.artifacts.values()))
        return replace(
            self.bare,
            inputs=RunInputs(ray.get(self.corpus), ray.get(self.pretrained), weak_encoders),
            saved=None if self.saved is None else ray.get(self.saved),
            artifacts=dict(zip(self.artifacts, artifacts, strict=True)),
        )


@dataclass(frozen=True)
class TrialWork:
    """What one Tune trial does: a run, or several that are small."""

    runs: Sequence[RemoteWork]

    def __deepcopy__(self, memo: object) -> "TrialWork":
        # Tune copies a trial's config many times over.
        return self


class ObjectStore:
    """Puts work into Ray's object store, and what many runs read only once."""

    def __init__(self) -> None:
        self._shared: dict[int, tuple[object, Any]] = {}

    def put(self, work: Work) -> RemoteWork:
        inputs = work.inputs
        return RemoteWork(
            replace(work, inputs=None, saved=None, artifacts={}),  # type: ignore[arg-type]
            self._put_once(inputs.corpus),
            self._put_once(inputs.pretrained),
            {which: self._put_once(encoder) for which, encoder in inputs.weak_encoders.items()},
            None if work.saved is None else ray.put(work.saved),
            {
                key: self._put_once(artifact) if key in work.resident else ray.put(artifact)
                for key, artifact in work.artifacts.items()
            },
        )

    def _put_once(self, value: object) -> Any:
        if id(value) not in self._shared:
            # Holding the value keeps its id from being used again.
            self._shared[id(value)] = (value, ray.put(value))
        return self._shared[id(value)][1]


@dataclass(frozen=True)
class _RemotePieces:
    """A checkpoint's pieces, each fetched only as it is written."""

    references: Sequence[Any]

    def __iter__(self) -> Iterator[Buffer]:
        try:
            yield from map(ray.get, self.references)
        except ray.exceptions.RayError:
            raise CheckpointLostError from None


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        request = config["work"].runs[0].bare.allocation.request
        return tune.PlacementGroupFactory([{"CPU": request.cpus, "GPU": request.gpus}])

    def setup(self, config: dict[str, Any]) -> None:
        self.reset_config(config)
        # The collection after each trial then has only that trial's objects to look at.
        gc.freeze()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._attempt: Attempt | None = None
        self._left: deque[RemoteWork] = deque(new_config["work"].runs)
        return True

    def step(self) -> dict[str, Any]:
        """Its `report` lists runs' keys, each with its `Report`."""
        reports: list[tuple[RunKey, Report]] = []
        deadline = time.monotonic() + _SMALL_SECONDS
        while self._attempt is None or not reports:
            key = self._left[0].bare.spec.key
            reports.append((key, self._advance()))
            if not self._left or time.monotonic() > deadline:
                break
        if not self._left:
            gc.collect()
        return {"done": not self._left, "report": reports}

    def _advance(self) -> Report:
        self._attempt = self._attempt or _begin(self._left[0].get())
        report = self._attempt.advance()
        if isinstance(report, DeviceFault):
            # Tune then ends this process, and the driver treats the run as lost with it.
            raise RuntimeError(report.record.error)
        if isinstance(report, Progress) and report.checkpoint:
            pieces = _RemotePieces([ray.put(piece) for piece in report.checkpoint.pieces])
            return replace(report, checkpoint=Checkpoint(pieces, borrowed=False))
        if report.is_last:
            self._attempt = None
            self._left.popleft()
        return report


def _begin(work: Work) -> Attempt:
    gpus = work.allocation.request.gpus
    device = device_for(gpus)
    if device.type == "cuda":
        # A run that outgrows its share then fails by itself, and not one of its neighbours.
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(float(gpus), device)
        torch.cuda.reset_peak_memory_stats(device)
    return Attempt(work, device)
