"""A search's proposals, turns and trials, and the rule by which a winner is chosen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal, NewType

from despur.config.search_settings import ConfirmSeeds, seed_counts
from despur.config.space import Values
from despur.metrics.metric import Metric

DevScore = NewType("DevScore", float)
"""A metric of a dev split, negated if lower is better. Only a run's record makes one."""

Bars = tuple[float | None, ...]
"""At each rung, the score below which a run stops, if there is one."""

State = Literal["complete", "partial", "stopped", "failed"]
"""Enough seeds ended well; so far all have; a run was stopped early; a run diverged or failed."""

_SCORE = Metric("score", "higher")
_SEED_BLOCK = 1_000_000


@dataclass(frozen=True)
class Proposal:
    trial: int
    config_id: str
    values: Values


@dataclass(frozen=True)
class Turn:
    """One decision of a search: the runs that it orders."""

    seeds: Mapping[int, int]
    """For some trials, how many seeds each is to have in all."""
    bars: Bars = ()
    """For the first run of the config that the turn brings in."""


@dataclass(frozen=True)
class PlannedRun:
    """A run that a turn orders."""

    trial: int
    seed: int
    bars: Bars = ()


class Ledger:
    """The turns so far, and the runs that each added."""

    def __init__(self) -> None:
        self.turns: list[list[PlannedRun]] = []
        self.counts: list[int] = []
        """How many seeds each trial has been given."""
        self.runs = 0

    def add(self, turn: Turn) -> list[PlannedRun]:
        self.counts += [0] * (max(turn.seeds) + 1 - len(self.counts))
        runs = []
        for trial, count in sorted(turn.seeds.items()):
            seeds = range(self.counts[trial], count)
            runs += [PlannedRun(trial, seed, () if seed else turn.bars) for seed in seeds]
            self.counts[trial] += len(seeds)
        self.turns.append(runs)
        self.runs += len(runs)
        return runs


@dataclass(frozen=True)
class Result:
    """One run, as far as a search may know it."""

    score: DevScore | None
    """None if the run diverged, failed or was stopped."""
    ordinary: DevScore | None = None
    stopped: bool = False
    rungs: tuple[DevScore, ...] = ()
    seconds: float = 0.0


@dataclass(frozen=True)
class Trial:
    """A proposal, and what its runs have shown on one metric."""

    proposal: Proposal
    metric: Metric
    runs: Mapping[int, float | None]
    """By seed, the metric's value, or None if the run diverged, failed or was stopped."""
    all_seeds: int
    """How many runs a config needs to win."""
    stopped: bool = False
    ordinary_scores: Sequence[DevScore | None] = ()
    """Each run's score on the second metric, if there is one."""

    @classmethod
    def of(
        cls, proposal: Proposal, results: Sequence[Result], all_seeds: int, select: Metric = _SCORE
    ) -> "Trial":
        """From the results of seed 0 and on."""
        values = [None if r.score is None else select.sign * r.score for r in results]
        stopped = any(result.stopped for result in results)
        ordinary_scores = [result.ordinary for result in results]
        return cls(proposal, select, dict(enumerate(values)), all_seeds, stopped, ordinary_scores)

    @cached_property
    def number(self) -> int:
        return self.proposal.trial

    @property
    def settings(self) -> Values:
        return self.proposal.values

    @cached_property
    def seeds(self) -> int:
        return len(self.runs)

    @cached_property
    def by_seed(self) -> dict[int, float]:
        """Empty if a run ended badly, since the surviving seeds would flatter the config."""
        values = {seed: value for seed, value in self.runs.items() if value is not None}
        return values if len(values) == len(self.runs) else {}

    @property
    def state(self) -> State:
        if not self.by_seed:
            return "stopped" if self.stopped else "failed"
        return "complete" if self.seeds >= self.all_seeds else "partial"

    @property
    def complete(self) -> bool:
        return self.state == "complete"

    @property
    def mean(self) -> float:
        return fmean(self.by_seed.values())

    @cached_property
    def value(self) -> float | None:
        """The mean by which configs are compared: for a gap or a bias, that of its size."""
        return _rounded_mean([self.metric.size(value) for value in self.by_seed.values()])

    @cached_property
    def score(self) -> float | None:
        """The same, negated if less is better."""
        return None if self.value is None else self.metric.sign * self.value

    @property
    def scores(self) -> list[float | None]:
        """Each run's."""
        sign, size = self.metric.sign, self.metric.size
        return [None if value is None else sign * size(value) for value in self.runs.values()]

    @cached_property
    def ordinary(self) -> float | None:
        return _rounded_mean(self.ordinary_scores)

    def first(self, seeds: int) -> "Trial":
        """As it was with only so many runs."""
        runs = {seed: value for seed, value in self.runs.items() if seed < seeds}
        return replace(self, runs=runs, ordinary_scores=self.ordinary_scores[:seeds])

    def meets(self, floor: float | None) -> bool:
        return floor is None or (self.ordinary is not None and self.ordinary >= floor)


def _rounded_mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    # Rounded, so that equal accuracies tie whatever the order of their sum.
    return round(fmean(known), 12)


def leader(trials: Iterable[Trial], floor: float | None = None) -> Trial | None:
    """Of the trials that reach the floor, the best mean of those that lack the fewest seeds.

    Ties go to the earlier proposal. A leader wins only if it is complete.
    """
    allowed = [trial for trial in trials if trial.by_seed and trial.meets(floor)]
    return max(allowed, key=lambda t: (min(t.seeds, t.all_seeds), t.score, -t.number), default=None)


def pareto_front(points: Mapping[int, tuple[float, float]]) -> list[int]:
    """The trials that no other beats on both values, by falling first value. Ties: the earliest."""
    front: list[int] = []
    for trial in sorted(points, key=lambda t: (-points[t][0], -points[t][1], t)):
        if not front or points[trial][1] > points[front[-1]][1]:
            front.append(trial)
    return front


def mean_floor(floors: Sequence[float]) -> float:
    """The least mean that a winner may have, given the least for each seed."""
    return round(fmean(floors), 12)


@dataclass(frozen=True)
class Look:
    """One occasion on which a condition's winners' test metrics are shown.

    A new one begins when a study is extended: with new winners, or with more confirm seeds.
    """

    number: int
    basis: str
    """A hash of the search that the winners come from."""
    first_seed: int
    confirm_seeds: ConfirmSeeds

    @property
    def seeds(self) -> range:
        """All that an arm may get."""
        return range(self.first_seed, self.first_seed + seed_counts(self.confirm_seeds)[-1])


@dataclass(frozen=True)
class Choice:
    look: Look
    winner: Proposal | None
    """None if no config finished all its seeds, or none that did meets the constraint."""
    score: float | None


def current_look(earlier: Iterable[Look], basis: str, confirm_seeds: ConfirmSeeds) -> Look:
    """Search seeds count from 0, and each set of winners has a million of its own."""
    latest = max(earlier, key=lambda look: look.number, default=None)
    if latest is None:
        return Look(1, basis, _SEED_BLOCK, confirm_seeds)
    if (latest.basis, latest.confirm_seeds) == (basis, confirm_seeds):
        return latest
    number = latest.number + 1
    # More confirm seeds alone leave the winners as they were, so their runs still count.
    first_seed = latest.first_seed if latest.basis == basis else number * _SEED_BLOCK
    return Look(number, basis, first_seed, confirm_seeds)


def confirm_same_winners(seed: int, other: int) -> bool:
    """Whether two confirm seeds belong to one choice of winners."""
    return seed // _SEED_BLOCK == other // _SEED_BLOCK
