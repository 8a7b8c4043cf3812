"""The trials of a race by their estimated scores: which could win, and which run is worth most."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from despur.config.space import Space, Values
from despur.search.estimates import MOST_ESTIMATED, Belief, Model
from despur.search.knowledge_gradient import candidates, chance_above_zero, knowledge_gradient
from despur.search.positions import Positions
from despur.search.selection import Proposal, Trial, mean_floor, pareto_front

# A config could still win while it is less than this many standard errors behind.
_REACH = 1.0
# Of a search too long to estimate whole, this many of the most raced and of the best are kept.
_MOST_RACED, _BEST = 20, 20
# A run's worth is weighted by its centrality, to the power of this over the number of configs.
_CAUTION = 3
# Of the runs that are still training, the latest so many are allowed for.
_MOST_PENDING = 64
_OFFERED = 3


@dataclass(frozen=True)
class Observation:
    """What the sampler is told of a config."""

    proposal: Proposal
    score: float | None
    """None if a run diverged, failed or was stopped."""
    ordinary: float | None = None
    excess: float | None = None
    """By how much the config's cost exceeds the constraint, if there is one."""


@dataclass(frozen=True)
class Advice:
    configs: Sequence[Values] = ()
    """The new configs that are most worth a run, the best first."""
    repeat: int | None = None
    """A trial whose next seed is worth more than any of them."""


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
        self._row = {number: row for row, number in enumerate(self._shortlist)}
        self._positions = Positions(space)
        self._modelled = [self._trials[number] for number in self._shortlist]

    @cached_property
    def _rows(self) -> np.ndarray:
        return self._positions.of([trial.settings for trial in self._modelled])

    @cached_property
    def _model(self) -> Model:
        return Model(self._positions, self._rows, [trial.scores for trial in self._modelled])

    @cached_property
    def _ordinary_model(self) -> Model | None:
        if self._trials[self.alive[0]].ordinary is None:
            return None
        scores = [self._ordinary_scores(trial) for trial in self._modelled]
        return Model(self._positions, self._rows, scores, paired=not self._floors)

    @cached_property
    def _scores(self) -> Belief:
        return self._model.belief()

    @cached_property
    def _ordinary(self) -> Belief:
        assert self._ordinary_model is not None
        return self._ordinary_model.belief()

    def score(self, number: int) -> float:
        return self._model.unwarped(float(self._scores.means[self._row[number]]))

    def best(self) -> Trial | None:
        """By estimate, of the complete trials. A tie goes to the earlier."""
        complete = (self._trials[number] for number in self.alive if self.is_complete(number))
        return max(complete, key=lambda trial: self.score(trial.number), default=None)

    def is_complete(self, number: int) -> bool:
        return self._trials[number].complete

    def is_allowed(self, number: int, reach: float = 0) -> bool:
        """Whether the config meets the constraint: by its mean if it has every seed."""
        if self._floor is None or self.is_complete(number):
            return self._trials[number].meets(self._floor)
        if reach and not self._model.knows_noise:
            return True
        error = self._ordinary.variances[self._row[number]] ** 0.5
        return bool(self._ordinary_mean(number) + reach * error >= 0)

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

    def advice(
        self, pending: Sequence[Proposal], repeatable: Iterable[int], chance: np.random.Generator
    ) -> Advice:
        """`pending` has a proposal for each run that was ordered and whose result isn't known."""
        if not self.alive:
            return Advice()
        pending = pending[-_MOST_PENDING:]
        unscored = {p.trial: p.values for p in pending if p.trial not in self._row}
        row = self._row | {trial: len(self._row) + i for i, trial in enumerate(unscored)}
        tried = np.vstack([self._rows, self._positions.of(list(unscored.values()))])
        # With two objectives, each turn weighs them anew.
        trade_off = chance.random() if self._ordinary_model and not self._floors else None
        means = self._objective(None, 0, trade_off).means
        ranked = sorted(self.alive, key=lambda n: (not self.is_allowed(n), -means[row[n]]))
        new = candidates(self._positions, tried[[row[n] for n in ranked]], tried, chance)

        rows = np.vstack([tried, new])
        more = rows[len(self._rows) :]
        belief = self._objective(more, len(unscored), trade_off)
        for proposal in pending:
            belief = belief.after_run(row[proposal.trial])
        may_win = np.array([row[number] for number in (*self.alive, *unscored)])
        if self._ordinary_model and self._floors:
            allowed = chance_above_zero(self._ordinary_model.belief(more))
            may_win = may_win[allowed[may_win] >= 0.5]
            worth = allowed * knowledge_gradient(belief, may_win) if len(may_win) else allowed
        else:
            worth = knowledge_gradient(belief, may_win)
        # A model is least sure at the ends of the ranges, where runs most often collapse.
        centrality = np.maximum(1e-3, self._positions.centrality(rows)).prod(axis=1)
        worth *= centrality ** (_CAUTION / max(len(self._trials), len(tried)))
        # Rounded, so that the last digits of a machine's arithmetic break no tie.
        worth = (worth / (float(worth.max()) or 1.0)).round(6)

        worth_of_new = worth[len(tried) :]
        offered = np.argsort(-worth_of_new, kind="stable")[:_OFFERED]
        repeat = max(repeatable, key=lambda number: worth[row[number]], default=None)
        if repeat is not None and worth[row[repeat]] <= worth_of_new.max(initial=0):
            repeat = None
        return Advice([self._positions.config(new[i]) for i in offered], repeat)

    def _objective(self, more: np.ndarray | None, related: int, trade_off: float | None) -> Belief:
        """`trade_off` is the weight of the second metric. Each is in units of its own spread."""
        scores = self._scores if more is None else self._model.belief(more, related)
        if trade_off is None or self._ordinary_model is None:
            return scores
        ordinary = self._ordinary_model.belief(more, related)
        a = (1 - trade_off) / (self._scores.means.std() + 1e-9)
        b = trade_off / (self._ordinary.means.std() + 1e-9)
        return Belief(
            a * scores.means + b * ordinary.means,
            a**2 * scores.variances + b**2 * ordinary.variances,
            a**2 * scores.covariance + b**2 * ordinary.covariance,
            a**2 * scores.noise + b**2 * ordinary.noise,
        )

    def observations(self) -> list[Observation]:
        return [self._observation(self._trials[number]) for number in self._shortlist]

    def _observation(self, trial: Trial) -> Observation:
        if not trial.by_seed:
            return Observation(trial.proposal, None)
        score = self.score(trial.number)
        if self._floors:
            return Observation(trial.proposal, score, excess=-self._ordinary_mean(trial.number))
        ordinary = self._ordinary_mean(trial.number) if self._ordinary_model else None
        return Observation(trial.proposal, score, ordinary)

    def _could_beat(self, number: int, other: int) -> bool:
        if not self._model.knows_noise:
            return True
        i, j, scores = self._row[number], self._row[other], self._scores
        return bool(scores.means[i] + _REACH * scores.error_between(i, j) > scores.means[j])

    def _ordinary_mean(self, number: int) -> float:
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
    sound = [trial for trial in trials.values() if trial.score is not None]
    # The trials come in their order, and each sort keeps it among equals.
    sound.sort(key=attrgetter("score"), reverse=True)
    if floor is not None:
        sound.sort(key=lambda trial: not trial.meets(floor))
    best = [trial.number for trial in sound[:MOST_ESTIMATED]]
    most_raced = [t.number for t in heapq.nlargest(_MOST_RACED, sound, key=attrgetter("seeds"))]
    rest = sorted(trials)[: -MOST_ESTIMATED - 1 : -1] if latest else best
    kept = dict.fromkeys([*most_raced, *best[:_BEST], *rest])
    return sorted(list(kept)[:MOST_ESTIMATED])
