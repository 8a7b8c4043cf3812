"""What an executor tells the driver about a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from despur.data.tensor_files import Buffer
from despur.storage.records import Record
from despur.training.curves import Curves
from despur.training.inputs import Artifact


@dataclass(frozen=True, repr=False)
class Checkpoint:
    pieces: Iterable[Buffer]
    borrowed: bool = True
    """Whether they are the run's own memory, and so must be taken before it goes on."""


class CheckpointLostError(Exception):
    """A piece of a checkpoint was lost with its worker."""


# Tune formats every result for its debug log, which would be slow for arrays and curves.
@dataclass(frozen=True, repr=False)
class Progress:
    """A stage is training."""

    stage: str
    share_done: float
    curves: Curves
    """The new points of the run's own training."""
    checkpoint: Checkpoint | None

    is_last = False


@dataclass(frozen=True, repr=False)
class StageDone:
    """A stage has made an artifact that other runs may be waiting for."""

    stage: str
    share_done: float
    """Of the run's stages with this name."""
    key: str
    artifact: Artifact
    is_last: bool
    """The attempt was asked for this stage alone, so the run waits for its next turn."""


@dataclass(frozen=True, repr=False)
class Ended:
    """The run has its record, whatever its status."""

    record: Record
    weights: bytes | None = None
    files: Mapping[Path, bytes] = field(default_factory=dict)
    """For the study's folder, to be written before the record."""
    gpu_memory: float | None = None
    """The share of its card's memory that a whole training took at most."""

    is_last = True


class OutOfMemory(Ended):
    """The run failed, but might not with more memory."""


class DeviceFault(Ended):
    """The GPU failed, which is not the config's doing and leaves the process unusable."""


@dataclass(frozen=True)
class Lost:
    """The run's worker is gone."""

    cause: str
    with_node: bool
    """A whole node went at about that time, so the run is unlikely to be the cause."""


Report = Progress | StageDone | Ended
"""What an attempt says of itself. After one that `is_last`, it says no more."""
Event = Report | Lost
