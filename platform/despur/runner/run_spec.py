"""What a worker is asked to train, and what it reports back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from despur.metrics.metric import Metric
from despur.storage.folder import CHECKPOINTS
from despur.storage.records import Record, RunKey
from despur.training.config import Config
from despur.training.curves import Curves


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


# Tune formats every result for its debug log, which is slow for weights and checkpoints.
@dataclass(frozen=True, repr=False)
class Report:
    """What an attempt has to say so far. It has ended if there is a record."""

    share_done: float = 1.0
    curves: Curves = field(default_factory=dict)
    """The points since the last report."""
    checkpoint: bytes | None = None
    record: Record | None = None
    weights: bytes | None = None
    files: Mapping[Path, bytes] = field(default_factory=dict)
    """For the study's folder, to be written before the record."""
    training: str | None = None
    """The model that is being trained, if the run's own hasn't begun."""
    out_of_memory: bool = False
    device_fault: bool = False
    """The GPU failed, which is not the config's doing and leaves the process unusable."""


def artifact_path(key: str) -> Path:
    """Where a study keeps what a stage has made."""
    return Path(CHECKPOINTS, f"{key}.outputs")
