"""The configs in a race, as some of their results show them: who leads, and who could still win."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from despur.config.space import Space
from despur.search.estimates import MOST_ESTIMATED, Estimates, estimate
from despur.search.selection import Outcome, Proposal, Result, mean_floor, unbeaten

# A config could still win while it is less than this many standard errors behind.
_REACH = 1.0
# Of a search too long to estimate whole, this many of the most raced and of the best are kept.
_MOST_RACED, _BEST = 20, 20


@dataclass(frozen=True)
class Lesson:
    """What the sampler is told of a config."""

    proposal: Proposal
    score: float | None
    """None if a run diverged, failed or was stopped."""
    ordinary: float | None = None
    excess: float | None = None
    """By how much the config's cost exceeds the constraint, if there is one."""


class Leaderboard:
    def __init__(
        self,
        space: Space,
        outcomes: Iterable[Outcome],
        results: Mapping[int, Sequence[Result]],
        floors: Sequence[float] | None = None,
        *,
        latest: bool = True,
    ) -> None:
        """`floors` are the constraint, for each seed. A field that is cut down keeps the `latest`
        configs if the sampler is to learn from it, and else more of the best."""
        self._space, self._results, self._floors = space, results, floors
        self._outcomes = {outcome.proposal.trial: outcome for outcome in outcomes}
        self._floor = mean_floor(floors) if floors else None
        self._trials = self._shortlist(latest)
        self.alive = [t for t in self._trials if self._outcomes[t].mean is not None]
        # A stopped run has no final score, where one that diverged counts as a middling one.
        modelled = [t for t in self._trials if not self._outcomes[t].stopped]
        self._row = {trial: row for row, trial in enumerate(modelled)}
        self._second: Estimates | None = None
        if self.alive:
            self._scores = self._estimate([[r.score for r in results[t]] for t in modelled])
            if self._outcomes[self.alive[0]].ordinary is not None:
                self._second = self._estimate(list(map(self._seconds, modelled)), not floors)

    def score(self, trial: int) -> float:
        return float(self._scores.means[self._row[trial]])

    def is_full(self, trial: int) -> bool:
        return self._outcomes[trial].score is not None

    def is_allowed(self, trial: int, reach: float = 0) -> bool:
        """Whether the config meets the constraint: by its mean if it has every seed."""
        if self._floor is None or self.is_full(trial):
            return self._outcomes[trial].meets(self._floor)
        assert self._second is not None
        row = self._row[trial]
        return bool(self._second.means[row] + (reach and reach * self._second.error(row)) >= 0)

    def contenders(self, among: Iterable[int]) -> list[int]:
        """The leader, and then those that could still beat it, the best first."""
        pool = [trial for trial in among if self.is_allowed(trial, _REACH)]
        pool.sort(key=lambda trial: (-self.score(trial), trial))
        if not pool:
            return []
        leader = next(filter(self.is_allowed, pool), pool[0])
        return [leader, *(t for t in pool if t != leader and self._could_beat(t, leader))]

    def front(self, among: Iterable[int]) -> list[int]:
        """The estimated Pareto front, from its ordinary end."""
        return unbeaten({t: (self._second_mean(t), self.score(t)) for t in among})

    def lessons(self) -> list[Lesson]:
        return [self._lesson(trial) for trial in self._trials]

    def _lesson(self, trial: int) -> Lesson:
        outcome = self._outcomes[trial]
        if outcome.mean is None:
            return Lesson(outcome.proposal, None)
        if self._floors:
            return Lesson(outcome.proposal, self.score(trial), excess=-self._second_mean(trial))
        second = self._second_mean(trial) if self._second else None
        return Lesson(outcome.proposal, self.score(trial), second)

    def _could_beat(self, trial: int, leader: int) -> bool:
        error = self._scores.error_between(self._row[trial], self._row[leader])
        return self.score(trial) + _REACH * error > self.score(leader)

    def _second_mean(self, trial: int) -> float:
        assert self._second is not None
        return float(self._second.means[self._row[trial]])

    def _seconds(self, trial: int) -> list[float | None]:
        """The second metric; under a constraint, how far it is above each seed's floor."""
        floors = self._floors
        return [
            None if run.ordinary is None else run.ordinary - (floors[seed] if floors else 0)
            for seed, run in enumerate(self._results[trial])
        ]

    def _estimate(self, scores: list[list[float | None]], paired: bool = True) -> Estimates:
        configs = [self._outcomes[trial].proposal.values for trial in self._row]
        return estimate(self._space, configs, scores, paired=paired)

    def _shortlist(self, latest: bool) -> list[int]:
        outcomes = self._outcomes
        if len(outcomes) <= MOST_ESTIMATED:
            return sorted(outcomes)
        means = {t: o.mean for t, o in outcomes.items() if o.mean is not None}
        best = sorted(means, key=lambda t: (not outcomes[t].meets(self._floor), -means[t], t))
        raced = sorted(best, key=lambda trial: -outcomes[trial].seeds)
        rest = sorted(outcomes, reverse=True) if latest else best
        kept = dict.fromkeys([*raced[:_MOST_RACED], *best[:_BEST], *rest])
        return sorted(list(kept)[:MOST_ESTIMATED])
