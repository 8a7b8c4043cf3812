"""Turns dev scores into choices. Nothing here can be handed a test metric."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NewType

from despur.config.search_settings import ConfirmSeeds, seed_counts
from despur.config.space import Values

DevScore = NewType("DevScore", float)
"""A metric of a dev split, negated if lower is better. Only a run's record makes one."""

Bars = tuple[float | None, ...]
"""At each rung, the score below which a run stops, if there is one."""

_SEEDS_PER_LOOK = 1_000_000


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
class Entry:
    """A run that a turn orders."""

    trial: int
    seed: int
    bars: Bars = ()


class Ledger:
    """The turns so far, and the runs that each added."""

    def __init__(self) -> None:
        self.turns: list[list[Entry]] = []
        self.counts: list[int] = []
        """How many seeds each trial has been given."""
        self.runs = 0

    def add(self, turn: Turn) -> list[Entry]:
        self.counts += [0] * (max(turn.seeds) + 1 - len(self.counts))
        entries = []
        for trial, count in sorted(turn.seeds.items()):
            seeds = range(self.counts[trial], count)
            entries += [Entry(trial, seed, () if seed else turn.bars) for seed in seeds]
            self.counts[trial] += len(seeds)
        self.turns.append(entries)
        self.runs += len(entries)
        return entries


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
class Outcome:
    """What a proposal's seeds have shown."""

    proposal: Proposal
    score: DevScore | None
    """The mean, if every seed has run and ended well. Only a config with a score can win."""
    mean: DevScore | None
    """Over the seeds that have run, or None if any of them diverged, failed or was stopped."""
    ordinary: DevScore | None
    """The same mean, of the second metric if there is one."""
    seeds: int
    stopped: bool

    @classmethod
    def of(cls, proposal: Proposal, scores: Sequence[DevScore | None]) -> "Outcome":
        """From every seed's score."""
        return cls.so_far(proposal, [Result(score) for score in scores], len(scores))

    @classmethod
    def so_far(cls, proposal: Proposal, results: Sequence[Result], full: int) -> "Outcome":
        mean = _mean([result.score for result in results])
        return cls(
            proposal,
            score=mean if len(results) == full else None,
            mean=mean,
            ordinary=_mean([result.ordinary for result in results]),
            seeds=len(results),
            stopped=any(result.stopped for result in results),
        )

    def meets(self, floor: float | None) -> bool:
        return floor is None or (self.ordinary is not None and self.ordinary >= floor)


def _mean(scores: Sequence[DevScore | None]) -> DevScore | None:
    finished = [score for score in scores if score is not None]
    if len(finished) < len(scores):
        return None
    # Rounded, so that equal accuracies tie whatever the order of their sum.
    return DevScore(round(math.fsum(finished) / len(finished), 12))


def best(outcomes: Iterable[Outcome], floor: float | None = None) -> Outcome | None:
    """The highest score whose `ordinary` reaches the floor. Ties go to the earlier proposal."""
    allowed = (outcome for outcome in outcomes if outcome.meets(floor))
    scored = [(-o.score, o.proposal.trial, o) for o in allowed if o.score is not None]
    return min(scored)[2] if scored else None


def unbeaten(points: Mapping[int, tuple[float, float]]) -> list[int]:
    """The trials on the Pareto front, by falling first value. Of equal points, the earliest."""
    front: list[int] = []
    for trial in sorted(points, key=lambda t: (-points[t][0], -points[t][1], t)):
        if not front or points[trial][1] > points[front[-1]][1]:
            front.append(trial)
    return front


def mean_floor(floors: Sequence[float]) -> float:
    """The least mean that a winner may have, given the least for each seed."""
    return round(math.fsum(floors) / len(floors), 12)


@dataclass(frozen=True)
class Look:
    """One occasion on which a condition's winners are chosen and their test metrics shown."""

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
    score: DevScore | None


def current_look(earlier: Iterable[Look], basis: str, confirm_seeds: ConfirmSeeds) -> Look:
    """Search seeds count from 0, and each look's from its own million, so they never meet."""
    latest = max(earlier, key=lambda look: look.number, default=None)
    if latest is None:
        return Look(1, basis, _SEEDS_PER_LOOK, confirm_seeds)
    if (latest.basis, latest.confirm_seeds) == (basis, confirm_seeds):
        return latest
    number = latest.number + 1
    # More confirm seeds alone leave the winners as they were, so their runs still count.
    first_seed = latest.first_seed if latest.basis == basis else number * _SEEDS_PER_LOOK
    return Look(number, basis, first_seed, confirm_seeds)


def at_one_look(seed: int, other: int) -> bool:
    """Whether two confirm seeds are of one choice of winners."""
    return seed // _SEEDS_PER_LOOK == other // _SEEDS_PER_LOOK
