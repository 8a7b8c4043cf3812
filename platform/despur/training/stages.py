"""A run is stages, of which the last trains the run's own model.

An earlier stage leaves an artifact, which is cached under a hash of all that the stage reads. Runs
that differ only in a later stage therefore share it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from despur.training.loop import Run

Artifact = Mapping[str, NDArray[Any]]


class Stage(ABC):
    name: str
    """For messages, such as "teacher"."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A hash of all that the artifact depends on."""

    @abstractmethod
    def start(self, device: torch.device, *, recompute: bool = False) -> Run | None:
        """The run to train before `finish`, if it takes one."""

    @abstractmethod
    def finish(self, run: Run | None, device: torch.device) -> Artifact: ...
