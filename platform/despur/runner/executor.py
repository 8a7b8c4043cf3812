"""What the driver asks of whatever trains its runs: Ray Tune, or this process itself.

An executor takes work and gives back events. It decides nothing and stores nothing, so every
executor gives the same records.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from despur.config.job import Job
from despur.data.tensor_files import Buffer
from despur.errors import how_many
from despur.metrics.metric import Metric
from despur.models.hardware import TrainingPrecision
from despur.runner.events import Event
from despur.storage.records import RunKey
from despur.training.config import Config
from despur.training.inputs import Artifact, RunInputs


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


@dataclass(frozen=True)
class Request:
    """What one run holds while it trains."""

    cpus: int
    gpus: float

    def __str__(self) -> str:
        return f"{how_many(self.cpus, 'CPU')} and {how_many(self.gpus, 'GPU')}"


@dataclass(frozen=True)
class Allocation:
    request: Request = Request(1, 0)
    recompute: bool = False
    """Whether the run computes its activations twice, to save memory."""


@dataclass(frozen=True, repr=False)
class Work:
    """All that is needed to train one run."""

    spec: RunSpec
    inputs: RunInputs
    allocation: Allocation = Allocation()
    checkpoint_seconds: float = float("inf")
    saved: Buffer | None = None
    """The run's last checkpoint."""
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    """What other runs have made of this run's stages, by the stages' keys."""
    resident: frozenset[str] = frozenset()
    """The keys of those that most runs are given, and that are worth keeping near the workers."""
    only: str | None = None
    """If set, the run makes this one stage and then pauses."""

    @property
    def is_small(self) -> bool:
        """Whether its training is done, so that at most a refit is left."""
        return self.spec.shared in self.artifacts


Take = Callable[[], Work | None]


class Executor(Protocol):
    @property
    def request(self) -> Request:
        """What a run gets, unless it has run out of memory."""

    @property
    def running(self) -> int:
        """How many runs are under way."""

    def best_precision(self, narrow: bool) -> TrainingPrecision:
        """That of the device on which the runs will train."""

    def poll(self, take: Take) -> list[tuple[Work, Event]]:
        """Takes as much work as there is room for, and returns what has happened since."""


def cpus_for_each_run(job: Job, gpus: float, cores: int, *, alone: bool) -> int:
    """`cores` is the most on one machine, and `alone` says that no other machine takes part.

    A run's threads change its last digits, so every executor follows this one rule.
    """
    if job.resources.cpus != "auto":
        return job.resources.cpus
    if job.train.threads:
        return max(1, min(job.train.threads, cores))
    # Separate runs use cores better than threads do, so only spare cores become threads.
    runs = len(job.conditions) * sum(job.budget(arm).side_by_side() for arm in job.arms)
    return max(1, cores // runs) if alone and not gpus else 1
