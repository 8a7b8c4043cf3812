"""Decides a search's runs, turn by turn. It knows nothing of the store, of Optuna or of time.

While the budget lasts, each turn brings in a config or gives an earlier one its next seed,
whichever is worth more. Without racing, it brings in a config with every seed. Such a turn sees the
results of the turns up to `window` before it, and no later ones. Each turn of the final then waits
for all results, and gives more seeds to the favourite and to those that could beat it.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from despur.config.search_settings import Budget
from despur.config.space import Space, Values
from despur.search import halving
from despur.search.leaderboard import Advice, Leaderboard, Observation
from despur.search.selection import (
    Ledger,
    PlannedRun,
    Proposal,
    Result,
    Trial,
    Turn,
    leader,
    mean_floor,
)
from despur.streams import stream

Results = dict[int, list[Result]]
"""By trial, from seed 0 on."""


@dataclass(frozen=True)
class Decision:
    turn: Turn
    observations: Sequence[Observation] | None = None
    """What the sampler may know, if the turn brings in a config."""
    advised: Sequence[Values] = ()
    """The configs that the search's own model finds most worth a run, the best first."""


class Race:
    def __init__(
        self, space: Space, budget: Budget, result: Callable[[PlannedRun], Result | None]
    ) -> None:
        """`result` gives a run's, or None while the run hasn't ended."""
        self._space, self._budget, self._result = space, budget, result
        self._settings, self._seeds = budget.settings, budget.seeds
        self._needed = budget.seeds_to_win
        self.ledger = Ledger()
        self._results: Results = {}
        self._turns_seen = 0
        self._changed: list[int] = []
        self._known: dict[int, Trial] = {}
        self.floors: Sequence[float] | Literal["unknown"] | None = None
        """Under a constraint, the least `ordinary` for each seed, once the baseline has chosen."""
        self.closed = False
        """Whether it takes no turns beyond those that the ledger is given."""

    def decide(self, proposals: Sequence[Proposal]) -> Decision | Literal["wait", "over"]:
        """The next turn, for the caller to add to the ledger."""
        ledger, budget = self.ledger, self._budget
        if len(ledger.counts) < budget.configs and not self.closed:
            if (seen := self._seen(self._settings.sees(len(ledger.turns)))) is None:
                return "wait"
            limit = self._limit(seen)
            if ledger.runs < limit - budget.kept_for_final(limit):
                return self._next_run(proposals, seen)
        if (seen := self._seen(len(ledger.turns))) is None:
            return "wait"
        if self.closed or not self._settings.racing:
            return "over"
        leaderboard = self._leaderboard(proposals, seen, latest=False)
        seeds = self._final(leaderboard, self._limit(seen) - ledger.runs)
        return Decision(Turn(seeds)) if seeds else "over"

    def winner(self, proposals: Sequence[Proposal]) -> Trial | None:
        """Once the race is over."""
        seen = self._seen(len(self.ledger.turns))
        assert seen is not None
        if self._needed < self._seeds:
            return self._leaderboard(proposals, seen, latest=False).best()
        best = leader(self._trials(proposals, seen), self._floor)
        return best if best and best.complete else None

    def _next_run(self, proposals: Sequence[Proposal], seen: Results) -> Decision:
        trial, settings = len(self.ledger.counts), self._settings
        leaderboard = self._leaderboard(proposals, seen, latest=True)
        advice = Advice()
        is_advised = settings.sampler == "kg" or (settings.racing and settings.learns)
        if is_advised and trial >= settings.startup:
            advice = self._advice(leaderboard, proposals, seen)
        if not settings.racing or self._budget.size == 1:
            observations = [self._plain_observation(t) for t in self._trials(proposals, seen)]
            return Decision(Turn({trial: self._budget.most_seeds}), observations, advice.configs)
        if advice.repeat is not None:
            return Decision(Turn({advice.repeat: self.ledger.counts[advice.repeat] + 1}))
        bars = halving.bars(settings.grace, self._peers(seen)) if settings.halving else ()
        return Decision(Turn({trial: 1}, bars), leaderboard.observations(), advice.configs)

    def _advice(
        self, leaderboard: Leaderboard, proposals: Sequence[Proposal], seen: Results
    ) -> Advice:
        counts, turn = self.ledger.counts, len(self.ledger.turns)
        unseen = itertools.chain(*self.ledger.turns[self._settings.sees(turn) :])
        repeatable = (t for t in leaderboard.alive if counts[t] == len(seen[t]) < self._seeds)
        chance = stream(self._settings.seed, "candidates", turn)
        return leaderboard.advice([proposals[run.trial] for run in unseen], repeatable, chance)

    def _final(self, leaderboard: Leaderboard, left: float) -> dict[int, int]:
        counts, alive = self.ledger.counts, leaderboard.alive
        lacks = {trial: max(0, self._needed - counts[trial]) for trial in alive}
        left = max(0, left)
        complete = [trial for trial in alive if leaderboard.is_complete(trial)]
        if not any(map(leaderboard.is_allowed, complete)):
            # A winner needs its seeds, so a search that still lacks one may overrun its budget.
            likely = leaderboard.contenders(
                t for t in alive if not complete or leaderboard.is_allowed(t)
            )
            left = max(left, lacks[likely[0]]) if likely else left
        hopefuls = self._hopefuls(leaderboard, [t for t in alive if lacks[t] <= left])
        if not hopefuls:
            return {}
        favourite, *others = hopefuls
        room = {trial: self._seeds - counts[trial] for trial in hopefuls}
        spare, rivals = left - lacks[favourite], []
        for trial in others:
            if room[trial] and max(1, lacks[trial]) <= spare:
                rivals.append(trial)
                # Most rivals drop out on the way.
                spare -= math.ceil(max(1, lacks[trial]) / 2)
        if not rivals and lacks[favourite]:
            return {favourite: self._needed}
        if not others:
            return {}
        more = {}
        for trial in (favourite, *rivals):
            if added := int(min(room[trial], max(1, counts[trial] // 2), left)):
                more[trial] = counts[trial] + added
                left -= added
        return more

    def _hopefuls(self, leaderboard: Leaderboard, among: list[int]) -> list[int]:
        """The favourite first. With two objectives, a place on the front is a win too."""
        contenders = leaderboard.contenders(among)
        if not self._settings.two_objectives:
            return contenders
        in_turn = itertools.chain(*itertools.zip_longest(contenders, leaderboard.front(among)))
        return [trial for trial in dict.fromkeys(in_turn) if trial is not None]

    def _peers(self, seen: Results) -> list[Result]:
        """A config that costs too much sets no bar for those that may not."""
        firsts, floors = (results[0] for results in seen.values()), self._known_floors
        return [r for r in firsts if not floors or r.ordinary is None or r.ordinary >= floors[0]]

    def _seen(self, turns: int) -> Results | None:
        """Each trial's results in the first turns, or None until they are all there."""
        if turns and self.floors == "unknown":
            return None
        if turns < self._turns_seen:
            self._results, self._known, self._changed, self._turns_seen = {}, {}, [], 0
        for runs in self.ledger.turns[self._turns_seen : turns]:
            results = [result for run in runs if (result := self._result(run))]
            if len(results) < len(runs):
                return None
            for run, result in zip(runs, results, strict=True):
                self._results.setdefault(run.trial, []).append(result)
                self._changed.append(run.trial)
            self._turns_seen += 1
        return self._results

    def _limit(self, seen: Results) -> float:
        if not (self._budget.hours and seen):
            return self._budget.run_limit(None)
        seconds = [result.seconds for results in seen.values() for result in results]
        return self._budget.run_limit(sum(seconds) / len(seconds))

    def _leaderboard(
        self, proposals: Sequence[Proposal], seen: Results, *, latest: bool
    ) -> Leaderboard:
        trials = self._trials(proposals, seen)
        return Leaderboard(self._space, trials, self._known_floors, latest=latest)

    def _trials(self, proposals: Sequence[Proposal], seen: Results) -> list[Trial]:
        for number in dict.fromkeys(self._changed):
            self._known[number] = Trial.of(proposals[number], seen[number], self._needed)
        self._changed.clear()
        return list(self._known.values())

    def _plain_observation(self, trial: Trial) -> Observation:
        score = trial.score if trial.complete else None
        if self._floor is None or trial.ordinary is None:
            return Observation(trial.proposal, score, trial.ordinary)
        return Observation(trial.proposal, score, excess=self._floor - trial.ordinary)

    @property
    def _known_floors(self) -> Sequence[float] | None:
        return None if isinstance(self.floors, str) else self.floors

    @property
    def _floor(self) -> float | None:
        return mean_floor(floors) if (floors := self._known_floors) else None
