"""The searches that benchmarks/search.py compares. Each gives its pick at several budgets in runs.

despur's go through the code that a study's schedule drives. The rivals are grids, and Optuna's own
samplers with their defaults, told each result before their next proposal.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy

import optuna

from despur.config import space as spaces
from despur.config.search_settings import Budget, SearchSettings
from despur.config.space import Values
from despur.search.proposer import Proposer, distributions
from despur.search.racing import Race
from despur.search.selection import Proposal, Result, Trial, Turn, leader
from landscapes import SEEDS, Landscape

Picks = dict[int, tuple[Values | None, int]]
"""By budget: the pick, and the runs that it took."""


def trained(landscape: Landscape, number: int, values: Values, seeds: int) -> Trial:
    results = [Result(landscape.run(values, seed)) for seed in range(seeds)]
    return Trial.of(Proposal(number, "", values), results, seeds)


def grid(landscape: Landscape) -> Picks:
    outcomes = [
        trained(landscape, trial, values, SEEDS)
        for trial, values in enumerate(spaces.grid(landscape.grid, {}))
    ]
    return {len(outcomes) * SEEDS: (leader(outcomes).proposal.values, len(outcomes) * SEEDS)}


def halving(landscape: Landscape, sizes_by_budget: Mapping[int, Sequence[int]], **placed) -> Picks:
    """A grid with one seed. Each further seed goes to the better half, as the budget allows."""
    picks = {}
    for budget, sizes in sizes_by_budget.items():
        configs = list(spaces.grid(landscape.coarse(sizes, **placed), {}))
        left = [(values, [landscape.run(values, 0)]) for values in configs]
        spare = budget - len(configs)
        for seed in range(1, SEEDS + 1):
            left = sorted((c for c in left if None not in c[1]), key=lambda c: -sum(c[1]))
            if seed < SEEDS:
                rounds = SEEDS - seed
                left = left[: round(spare * 2 ** (rounds - 1) / (2**rounds - 1))] or left[:1]
                left = [(values, [*own, landscape.run(values, seed)]) for values, own in left]
                spare -= len(left)
        picks[budget] = (left[0][0] if left else None, budget - spare)
    return picks


def optuna_alone(
    landscape: Landscape, sampler: optuna.samplers.BaseSampler, seeds: int, budgets: Sequence[int]
) -> Picks:
    """A config that it proposes again costs it nothing."""
    study = optuna.create_study(direction="maximize", sampler=sampler)
    space, outcomes = distributions(landscape.space), {}
    wanted = min(max(budgets) // seeds, spaces.size(landscape.space))
    # In a small space TPE ends up proposing only what it knows.
    while len(outcomes) < wanted and len(study.get_trials(deepcopy=False)) < 3 * wanted:
        trial = study.ask(space)
        values = {key: trial.params[key] for key in space}
        outcome = trained(landscape, trial.number, values, seeds)
        outcomes.setdefault(tuple(values.values()), outcome)
        study.tell(trial, -1 if outcome.score is None else outcome.score)
    tops = {runs: leader(list(outcomes.values())[: runs // seeds]) for runs in budgets}
    return {
        runs: (top and top.proposal.values, min(runs, len(outcomes) * seeds))
        for runs, top in tops.items()
    }


def despur(landscape: Landscape, repeat: int, budgets: Iterable[int], **keys: object) -> Picks:
    """A search's turns don't depend on its budget until its final, so budgets share them."""
    picks, proposals, shared = {}, [], []
    for runs in sorted(budgets, reverse=True):
        settings = SearchSettings(runs=runs, seed=repeat, **keys)
        race, shared = _search(landscape, settings, proposals, shared)
        top = race.winner(proposals)
        picks[runs] = (top and top.proposal.values, race.ledger.runs)
    return picks


def raced_grid(landscape: Landscape, sizes_by_budget: Mapping[int, Sequence[int]]) -> Picks:
    """despur's racing, on the grids that `halving` has."""
    picks = {}
    for runs, sizes in sizes_by_budget.items():
        coarse = copy(landscape)
        coarse.space = landscape.coarse(sizes)
        picks |= despur(coarse, 0, [runs], sampler="grid", racing=True)
    return picks


def _search(
    landscape: Landscape, settings: SearchSettings, proposals: list[Proposal], shared: list[Turn]
) -> tuple[Race, list[Turn]]:
    space = landscape.space
    budget = Budget(settings, SEEDS, spaces.size(space))
    race = Race(
        space, budget, lambda run: Result(landscape.run(proposals[run.trial].values, run.seed))
    )
    proposer, ledger, turns = Proposer(space, dict.fromkeys(space), settings), race.ledger, []
    for turn in shared:
        if ledger.runs + sum(turn.seeds.values()) > budget.runs - budget.kept_for_final(
            budget.runs
        ):
            break
        ledger.add(turn)
        turns.append(turn)
    while (decision := race.decide(proposals)) != "over":
        if decision.observations is not None:
            if len(proposals) == len(ledger.counts):
                values = proposer.propose(proposals, decision.observations)
                proposals.append(Proposal(len(proposals), "", values))
            turns.append(decision.turn)
        ledger.add(decision.turn)
    return race, turns
