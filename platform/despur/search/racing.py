"""Decides a search's runs, turn by turn. It knows nothing of the store, of Optuna or of time.

While the budget lasts, each turn brings in one config. Without racing it gets every seed. With
racing it gets one, and the turn may give one more to a config that could still win. Such a turn
sees the results of the turns up to `window` before it, and no later ones. Each turn of the final
then waits for all results, and gives more seeds to the favourite and to those that could beat it.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from despur.config.search_settings import Budget
from despur.config.space import Space
from despur.search import halving
from despur.search.leaderboard import Leaderboard, Observation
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

# Before the final, one in this many of the configs with k seeds gets another.
_PROMOTED_ONE_IN = 4

Results = dict[int, list[Result]]
"""By trial, from seed 0 on."""


@dataclass(frozen=True)
class Decision:
    turn: Turn
    observations: Sequence[Observation] | None = None
    """What the sampler may know, if the turn brings in a config."""


class Race:
    def __init__(
        self, space: Space, budget: Budget, result: Callable[[PlannedRun], Result | None]
    ) -> None:
        """`result` gives a run's, or None while the run hasn't ended."""
        self._space, self._budget, self._result = space, budget, result
        self._settings, self._seeds = budget.settings, budget.seeds
        self.ledger = Ledger()
        self._ended: list[list[tuple[int, Result]]] = []
        self._known: dict[int, Trial] = {}
        self.floors: Sequence[float] | Literal["unknown"] | None = None
        """Under a constraint, the least `ordinary` for each seed, once the baseline has chosen."""

    def decide(self, proposals: Sequence[Proposal]) -> Decision | Literal["wait", "over"]:
        """The next turn, for the caller to add to the ledger."""
        ledger, budget = self.ledger, self._budget
        if len(ledger.counts) < budget.configs:
            if (seen := self._seen(self._settings.sees(len(ledger.turns)))) is None:
                return "wait"
            limit = self._limit(seen)
            if spare := max(0, limit - budget.kept_for_final(limit) - ledger.runs):
                return self._bring_in(proposals, seen, spare)
        if (seen := self._seen(len(ledger.turns))) is None:
            return "wait"
        if not self._settings.racing:
            return "over"
        leaderboard = self._leaderboard(proposals, seen, latest=False)
        seeds = self._final(leaderboard, self._limit(seen) - ledger.runs)
        return Decision(Turn(seeds)) if seeds else "over"

    def winner(self, proposals: Sequence[Proposal]) -> Trial | None:
        """Once the race is over."""
        seen = self._seen(len(self.ledger.turns))
        assert seen is not None
        best = leader(self._trials(proposals, seen), self._floor)
        return best if best and best.complete else None

    def _bring_in(self, proposals: Sequence[Proposal], seen: Results, spare: float) -> Decision:
        trial, settings = len(self.ledger.counts), self._settings
        if not settings.racing or self._budget.size == 1:
            observations = [self._plain_observation(t) for t in self._trials(proposals, seen)]
            return Decision(Turn({trial: self._seeds}), observations)
        leaderboard = self._leaderboard(proposals, seen, latest=True)
        seeds = self._promotion(leaderboard, seen) if spare > 1 and settings.learns else {}
        bars = halving.bars(settings.grace, self._peers(seen)) if settings.halving else ()
        return Decision(Turn(seeds | {trial: 1}, bars), leaderboard.observations())

    def _promotion(self, leaderboard: Leaderboard, seen: Results) -> dict[int, int]:
        counts, exactly = self.ledger.counts, Counter(self.ledger.counts)
        for trial in self._hopefuls(leaderboard, leaderboard.alive):
            count = counts[trial]
            ahead = sum(n for seeds, n in exactly.items() if seeds > count)
            has_room = (ahead + 1) * _PROMOTED_ONE_IN <= ahead + exactly[count]
            if has_room and count == len(seen[trial]) < self._seeds:
                return {trial: count + 1}
        return {}

    def _final(self, leaderboard: Leaderboard, left: float) -> dict[int, int]:
        counts, alive = self.ledger.counts, leaderboard.alive
        lacks = {trial: self._seeds - counts[trial] for trial in alive}
        left = max(0, left)
        complete = [trial for trial in alive if leaderboard.is_complete(trial)]
        if not any(map(leaderboard.is_allowed, complete)):
            # A winner has every seed, so a search that still lacks one may overrun its budget.
            likely = leaderboard.contenders(
                t for t in alive if not complete or leaderboard.is_allowed(t)
            )
            left = max(left, lacks[likely[0]]) if likely else left
        hopefuls = self._hopefuls(leaderboard, [t for t in alive if lacks[t] <= left])
        if not hopefuls:
            return {}
        favourite, *others = hopefuls
        spare, rivals = left - lacks[favourite], []
        for trial in others:
            if 0 < lacks[trial] <= spare:
                rivals.append(trial)
                # Most rivals drop out on the way.
                spare -= math.ceil(lacks[trial] / 2)
        if not rivals:
            return {favourite: self._seeds} if lacks[favourite] else {}
        more = {t: min(lacks[t], max(1, counts[t] // 2)) for t in (favourite, *rivals)}
        return {trial: counts[trial] + added for trial, added in more.items() if added}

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
        while len(self._ended) < turns:
            ended = []
            for run in self.ledger.turns[len(self._ended)]:
                if (result := self._result(run)) is None:
                    return None
                ended.append((run.trial, result))
            self._ended.append(ended)
        seen: Results = {}
        for trial, result in itertools.chain(*self._ended[:turns]):
            seen.setdefault(trial, []).append(result)
        return seen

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
        known = self._known
        for number, results in seen.items():
            if number not in known or known[number].seeds != len(results):
                known[number] = Trial.of(proposals[number], results, self._seeds)
        return [known[number] for number in seen]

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
