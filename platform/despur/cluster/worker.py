"""The Tune trainable: a process that trains one run after another."""

import gc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray import tune

from despur.models.hardware import device_for
from despur.runner.attempt import Attempt
from despur.runner.executor import Request, Work
from despur.runner.inputs import RunInputs
from despur.runner.run_spec import RunSpec
from despur.terms.auxiliary.weak_learner import WeakLearner

_REPORT_SECONDS = 10


@dataclass(frozen=True)
class Shipment:
    """A `Work` on its way to a worker. Its large parts are references into Ray's object store."""

    spec: RunSpec
    request: Request
    recompute: bool
    checkpoint_seconds: float
    corpus: Any
    pretrained: Any
    weak_encoders: Mapping[WeakLearner, Any]
    saved: Any
    artifacts: Mapping[str, Any]

    def __deepcopy__(self, memo: object) -> "Shipment":
        # Tune copies a trial's config many times over.
        return self

    def unpacked(self) -> Work:
        weak_encoders = {which: ray.get(held) for which, held in self.weak_encoders.items()}
        return Work(
            self.spec,
            RunInputs(ray.get(self.corpus), ray.get(self.pretrained), weak_encoders),
            self.request,
            self.recompute,
            self.checkpoint_seconds,
            None if self.saved is None else ray.get(self.saved),
            {key: ray.get(held) for key, held in self.artifacts.items()},
        )


class Shipper:
    """Puts each input that runs share into Ray's object store once."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[object, Any]] = {}

    def packed(self, work: Work) -> Shipment:
        return Shipment(
            work.spec,
            work.request,
            work.recompute,
            work.checkpoint_seconds,
            self._reference(work.inputs.corpus),
            self._reference(work.inputs.pretrained),
            {
                which: self._reference(encoder)
                for which, encoder in work.inputs.weak_encoders.items()
            },
            None if work.saved is None else ray.put(work.saved),
            {key: ray.put(content) for key, content in work.artifacts.items()},
        )

    def _reference(self, value: object) -> Any:
        if id(value) not in self._held:
            self._held[id(value)] = (value, ray.put(value))
        return self._held[id(value)][1]


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        request = config["work"].request
        return tune.PlacementGroupFactory([{"CPU": request.cpus, "GPU": request.gpus}])

    def setup(self, config: dict[str, Any]) -> None:
        self._attempt: Attempt | None = None
        # The collection after each run then has only that run's objects to look at.
        gc.freeze()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._attempt = None
        return True

    def step(self) -> dict[str, Any]:
        self._attempt = self._attempt or _begin(self.config["work"].unpacked())
        report = self._attempt.advance(_REPORT_SECONDS)
        if report.record is not None:
            if report.device_fault:
                # Tune then ends this process, and the driver treats the run as lost with it.
                raise RuntimeError(report.record.error)
            self._attempt = None
            gc.collect()
        return {"done": report.record is not None, "report": report}


def _begin(work: Work) -> Attempt:
    device = device_for(work.request.gpus)
    if device.type == "cuda":
        # A run that outgrows its share then fails by itself, and not one of its neighbours.
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(float(work.request.gpus), device)
    return Attempt(work, device)
