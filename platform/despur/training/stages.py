"""A run is stages, of which the last trains the run's own model.

An earlier stage leaves an artifact, which is cached under a hash of all that the stage reads. Runs
that differ only in a later stage therefore share it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from despur.training.checkpoint import sealed, unsealed
from despur.training.loop import Run

Artifact = Mapping[str, NDArray[Any]]


class Stage(ABC):
    name: str
    """For messages, such as "teacher"."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A hash of all that the artifact depends on, the keys of earlier stages included."""

    @abstractmethod
    def start(
        self, earlier: Mapping[str, Artifact], device: torch.device, *, recompute: bool = False
    ) -> Run | None:
        """The run to train before `finish`, if it takes one. `earlier` is by the stages' keys."""

    @abstractmethod
    def finish(self, run: Run | None) -> Artifact: ...


def pack(artifact: Artifact) -> bytes:
    return sealed(safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in artifact.items()}))


def unpack(packed: bytes) -> Artifact:
    return safetensors.numpy.load(unsealed(packed))
