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
from despur.runner.executor import GoneError, Work
from despur.runner.inputs import RunInputs
from despur.runner.run_spec import Checkpoint, Report
from despur.storage.records import RunKey
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.training import frozen_layers

_REPORT_SECONDS = 10
_SMALL_SECONDS = 1
"""Small runs that end within this time are reported together."""


@dataclass(frozen=True)
class Parcel:
    """A `Work` on its way to a worker. Its large parts are references into Ray's object store."""

    bare: Work
    corpus: Any
    pretrained: Any
    weak_encoders: Mapping[WeakLearner, Any]
    saved: Any
    artifacts: Mapping[str, Any]

    def unpacked(self) -> Work:
        weak_encoders = {which: ray.get(held) for which, held in self.weak_encoders.items()}
        artifacts = ray.get(list(self.artifacts.values()))
        return replace(
            self.bare,
            inputs=RunInputs(ray.get(self.corpus), ray.get(self.pretrained), weak_encoders),
            saved=None if self.saved is None else ray.get(self.saved),
            artifacts=dict(zip(self.artifacts, artifacts, strict=True)),
        )


@dataclass(frozen=True)
class Shipment:
    """One trial's work: a run, or several that are small."""

    parcels: Sequence[Parcel]

    def __deepcopy__(self, memo: object) -> "Shipment":
        # Tune copies a trial's config many times over.
        return self


class Shipper:
    """Puts each input that runs share into Ray's object store once."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[object, Any]] = {}

    def packed(self, work: Work) -> Parcel:
        inputs = work.inputs
        return Parcel(
            replace(work, inputs=None, saved=None, artifacts={}),  # type: ignore[arg-type]
            self._reference(inputs.corpus),
            self._reference(inputs.pretrained),
            {which: self._reference(encoder) for which, encoder in inputs.weak_encoders.items()},
            None if work.saved is None else ray.put(work.saved),
            {
                key: self._reference(own) if key.startswith(frozen_layers.PREFIX) else ray.put(own)
                for key, own in work.artifacts.items()
            },
        )

    def _reference(self, value: object) -> Any:
        if id(value) not in self._held:
            self._held[id(value)] = (value, ray.put(value))
        return self._held[id(value)][1]


@dataclass(frozen=True)
class _InStore:
    """A checkpoint's pieces, each fetched only as it is written."""

    references: Sequence[Any]

    def __iter__(self) -> Iterator[Buffer]:
        try:
            yield from map(ray.get, self.references)
        except ray.exceptions.RayError:
            raise GoneError from None


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        request = config["work"].parcels[0].bare.request
        return tune.PlacementGroupFactory([{"CPU": request.cpus, "GPU": request.gpus}])

    def setup(self, config: dict[str, Any]) -> None:
        self.reset_config(config)
        # The collection after each trial then has only that trial's objects to look at.
        gc.freeze()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._attempt: Attempt | None = None
        self._left = deque(new_config["work"].parcels)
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
        self._attempt = self._attempt or _begin(self._left[0].unpacked())
        report = self._attempt.advance(_REPORT_SECONDS)
        if report.record and report.device_fault:
            # Tune then ends this process, and the driver treats the run as lost with it.
            raise RuntimeError(report.record.error)
        if report.is_last:
            self._attempt = None
            self._left.popleft()
        if report.checkpoint is None:
            return report
        pieces = _InStore([ray.put(piece) for piece in report.checkpoint.pieces])
        return replace(report, checkpoint=Checkpoint(pieces, borrowed=False))


def _begin(work: Work) -> Attempt:
    device = device_for(work.request.gpus)
    if device.type == "cuda":
        # A run that outgrows its share then fails by itself, and not one of its neighbours.
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(float(work.request.gpus), device)
        torch.cuda.reset_peak_memory_stats(device)
    return Attempt(work, device)
