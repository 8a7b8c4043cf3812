"""The trials of a race by their estimated scores: which is the favourite, and which could win."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from despur.config.space import Space
from despur.search.estimates import MOST_ESTIMATED, Estimates, estimate
from despur.search.selection import Proposal, Trial, mean_floor, pareto_front

# A config could still win while it is less than this many standard errors behind.
_REACH = 1.0
# Of a search too long to estimate whole, this many of the most raced and of the best are kept.
_MOST_RACED, _BEST = 20, 20


@dataclass(frozen=True)
class Observation:
    """What the sampler is told of a config."""

    proposal: Proposal
    score: float | None
    """None if a run diverged, failed or was stopped."""
    ordinary: float | None = None
    excess: float | None = None
    """By how much the config's cost exceeds the constraint, if there is one."""


class Leaderboard:
    """Its methods take and give trials' numbers."""

    def __init__(
        self,
        space: Space,
        trials: Iterable[Trial],
        floors: Sequence[float] | None = None,
        *,
        latest: bool = True,
    ) -> None:
        """`floors` are the constraint, for each seed. A long search is cut down: to the `latest`
        configs if the sampler is to learn from it, and else to more of the best."""
        self._floors = floors
        self._trials = {trial.number: trial for trial in trials}
        self._floor = mean_floor(floors) if floors else None
        self._shortlist = _shortlist(self._trials, self._floor, latest)
        self.alive = [number for number in self._shortlist if self._trials[number].by_seed]
        # A stopped run has no final score, where one that diverged counts as a middling one.
        modelled = [self._trials[n] for n in self._shortlist if not self._trials[n].stopped]
        self._row = {trial.number: row for row, trial in enumerate(modelled)}
        self._ordinary: Estimates | None = None
        if self.alive:
            configs = [trial.settings for trial in modelled]
            self._scores = estimate(space, configs, [trial.scores for trial in modelled])
            if self._trials[self.alive[0]].ordinary is not None:
                ordinary = [self._ordinary_scores(trial) for trial in modelled]
                self._ordinary = estimate(space, configs, ordinary, paired=not floors)

    def score(self, number: int) -> float:
        return float(self._scores.means[self._row[number]])

    def is_complete(self, number: int) -> bool:
        return self._trials[number].complete

    def is_allowed(self, number: int, reach: float = 0) -> bool:
        """Whether the config meets the constraint: by its mean if it has every seed."""
        if self._floor is None or self.is_complete(number):
            return self._trials[number].meets(self._floor)
        assert self._ordinary is not None
        margin = reach * self._ordinary.error(self._row[number]) if reach else 0
        return self._ordinary_mean(number) + margin >= 0

    def contenders(self, among: Iterable[int]) -> list[int]:
        """The favourite, and then those that could still beat it, the best first."""
        pool = [number for number in among if self.is_allowed(number, _REACH)]
        pool.sort(key=lambda number: (-self.score(number), number))
        if not pool:
            return []
        favourite = next(filter(self.is_allowed, pool), pool[0])
        return [favourite, *(n for n in pool if n != favourite and self._could_beat(n, favourite))]

    def front(self, among: Iterable[int]) -> list[int]:
        """The estimated Pareto front, from its ordinary end."""
        return pareto_front({n: (self._ordinary_mean(n), self.score(n)) for n in among})

    def observations(self) -> list[Observation]:
        return [self._observation(self._trials[number]) for number in self._shortlist]

    def _observation(self, trial: Trial) -> Observation:
        if not trial.by_seed:
            return Observation(trial.proposal, None)
        score = self.score(trial.number)
        if self._floors:
            return Observation(trial.proposal, score, excess=-self._ordinary_mean(trial.number))
        ordinary = self._ordinary_mean(trial.number) if self._ordinary else None
        return Observation(trial.proposal, score, ordinary)

    def _could_beat(self, number: int, other: int) -> bool:
        error = self._scores.error_between(self._row[number], self._row[other])
        return self.score(number) + _REACH * error > self.score(other)

    def _ordinary_mean(self, number: int) -> float:
        assert self._ordinary is not None
        return float(self._ordinary.means[self._row[number]])

    def _ordinary_scores(self, trial: Trial) -> Sequence[float | None]:
        """Under a constraint, how far each is above its seed's floor."""
        if not self._floors:
            return trial.ordinary_scores
        pairs = zip(trial.ordinary_scores, self._floors, strict=False)
        return [None if score is None else score - floor for score, floor in pairs]


def _shortlist(trials: Mapping[int, Trial], floor: float | None, latest: bool) -> list[int]:
    if len(trials) <= MOST_ESTIMATED:
        return sorted(trials)
    scores = {number: trial.score for number, trial in trials.items() if trial.score is not None}
    best = sorted(scores, key=lambda n: (not trials[n].meets(floor), -scores[n], n))
    most_raced = sorted(best, key=lambda number: -trials[number].seeds)
    rest = sorted(trials, reverse=True) if latest else best
    kept = dict.fromkeys([*most_raced[:_MOST_RACED], *best[:_BEST], *rest])
    return sorted(list(kept)[:MOST_ESTIMATED])
