"""A run that a study wants trained."""

from collections.abc import Mapping
from dataclasses import dataclass

from despur.metrics.metric import Metric
from despur.storage.records import RunKey
from despur.training.config import Config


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
