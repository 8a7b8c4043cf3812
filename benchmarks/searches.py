"""The searches that benchmarks/search.py compares. Each gives its pick at several budgets in runs.

despur's goes through the code that a study's schedule drives. The rivals are a grid, and Optuna's
own samplers with their defaults, which are told each result before their next proposal.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import optuna

from despur.config import space as spaces
from despur.config.search_settings import Budget, SearchSettings
from despur.config.space import Values
from despur.search.positions import Positions
from despur.search.proposer import Proposer, distributions
from despur.search.racing import Race
from despur.search.selection import Proposal, Result, Turn
from despur.streams import stream
from landscapes import Landscape

Picks = dict[int, Values | None]


def despur(landscape: Landscape, repeat: int, budgets: Sequence[int], **keys: object) -> Picks:
    """A search's turns don't depend on its budget until its final, so budgets share them."""
    space, picks = landscape.space, {}
    proposals: list[Proposal] = []
    turns: list[Turn] = []
    results = {}

    def result(run) -> Result:
        if run not in results:
            results[run] = Result(landscape.run(proposals[run.trial].values, run.seed))
        return results[run]

    for runs in sorted(budgets):
        settings = SearchSettings(**{"runs": runs, "seed": repeat, "min_seeds": 1} | keys)
        budget = Budget(settings, landscape.seeds, spaces.size(space))
        race = Race(space, budget, result)
        proposer = Proposer(space, dict.fromkeys(space), settings)
        ledger, before_final = race.ledger, runs - budget.kept_for_final(runs)
        for turn in turns:
            ledger.add(turn)
        while (decision := race.decide(proposals)) != "over":
            if decision.observations is not None:
                values = proposer.propose(proposals, decision.observations, decision.advised)
                proposals.append(Proposal(len(proposals), "", values))
            if len(ledger.counts) < budget.configs and ledger.runs < before_final:
                turns.append(decision.turn)
            ledger.add(decision.turn)
        winner = race.winner(proposals)
        picks[runs] = winner.settings if winner else None
    return picks


def grid_with_halving(landscape: Landscape, repeat: int, budgets: Sequence[int]) -> Picks:
    """Half the budget is a grid at a random offset. Each further seed goes to the better half."""
    picks = {}
    for budget in budgets:
        configs = _grid(landscape, repeat, (budget + 1) // 2)
        left = [(values, [landscape.run(values, 0)]) for values in configs]
        spare = budget - len(configs)
        for seed in range(1, landscape.seeds + 1):
            left = sorted((c for c in left if None not in c[1]), key=lambda c: -sum(c[1]))
            if rounds := landscape.seeds - seed:
                count = min(spare, max(2, round(spare * 2 ** (rounds - 1) / (2**rounds - 1))))
                if count < 2:
                    break
                left = [(v, [*scores, landscape.run(v, seed)]) for v, scores in left[:count]]
                spare -= len(left)
        picks[budget] = left[0][0] if left else None
    return picks


def _grid(landscape: Landscape, repeat: int, most: int) -> list[Values]:
    """As even as fits. The first setting, which matters most in simulation, gets more values."""
    sizes = [1] * len(landscape.space)
    for _ in range(most):
        for column, dimension in enumerate(landscape.space.values()):
            fits = math.prod(sizes) // sizes[column] * (sizes[column] + 1) <= most
            if fits and sizes[column] < dimension.size():
                sizes[column] += 1
    offsets = stream(repeat, "grid").random(len(sizes))
    axes = [[(i + at) / size for i in range(size)] for size, at in zip(sizes, offsets, strict=True)]
    positions = Positions(landscape.space)
    rows = positions.at_shares(np.array(list(itertools.product(*axes))))
    return [positions.config(row) for row in rows]


def optuna_alone(
    landscape: Landscape, sampler: optuna.samplers.BaseSampler, budgets: Sequence[int]
) -> Picks:
    """One seed for each config. A config that it proposes again costs it nothing."""
    study = optuna.create_study(direction="maximize", sampler=sampler)
    space, scores = distributions(landscape.space), {}
    wanted = min(max(budgets), spaces.size(landscape.space))
    # In a small space a sampler ends up proposing only what it knows.
    for _ in range(2 * max(budgets)):
        trial = study.ask(space)
        point = tuple(trial.params[key] for key in space)
        scores[point] = score = landscape.run(dict(zip(space, point, strict=True)), 0)
        # Samplers ignore failed trials, so a run that diverged is told as the worst so far.
        worst = min((known for known in scores.values() if known is not None), default=0.5)
        study.tell(trial, worst if score is None else score)
        if len(scores) == wanted:
            break
    picks = {}
    for runs in budgets:
        sound = [point for point in list(scores)[:runs] if scores[point] is not None]
        picks[runs] = dict(zip(space, max(sound, key=scores.get), strict=True)) if sound else None
    return picks
