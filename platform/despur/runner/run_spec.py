"""What a worker is asked to train, and what it reports back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from despur.data.tensor_files import Buffer
from despur.metrics.metric import Metric
from despur.storage.records import Record, RunKey
from despur.training.config import Config
from despur.training.curves import Curves
from despur.training.stages import Artifact


@dataclass(frozen=True)
class Halving:
    """Steps at which a run scores itself, for the curve `RUNG_CURVE`, and may stop."""

    select: Metric
    bars: Mapping[int, float | None]
    """At each step, the score below which the run stops, if there is one."""


@dataclass(frozen=True)
class RunSpec:
    key: RunKey
    config: Config
    keep_weights: bool = False
    keep_predictions: bool = False
    halving: Halving | None = None
    shared: str | None = None
    """The key of its training, if other runs may need the same."""


@dataclass(frozen=True, repr=False)
class Checkpoint:
    pieces: Iterable[Buffer]
    borrowed: bool = True
    """Whether they are the run's own memory, and so must be taken before it goes on."""


# Tune formats every result for its debug log, which is slow for weights and checkpoints.
@dataclass(frozen=True, repr=False)
class Report:
    """What an attempt has to say so far."""

    share_done: float = 1.0
    curves: Curves = field(default_factory=dict)
    """The points since the last report."""
    checkpoint: Checkpoint | None = None
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    """What a stage has just made, by its key."""
    paused: bool = False
    """It was asked for one stage only, and has made that."""
    record: Record | None = None
    weights: bytes | None = None
    files: Mapping[Path, bytes] = field(default_factory=dict)
    """For the study's folder, to be written before the record."""
    training: str | None = None
    """The stage that is under way, if it isn't the run's own training."""
    gpu_memory: float | None = None
    """The share of its card's memory that a whole training took at most."""
    out_of_memory: bool = False
    device_fault: bool = False
    """The GPU failed, which is not the config's doing and leaves the process unusable."""

    @property
    def is_last(self) -> bool:
        return self.record is not None or self.paused
