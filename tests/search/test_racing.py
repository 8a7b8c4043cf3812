"""The racing rule by itself, on made-up scores and without a study folder."""

import random
from typing import get_args, get_type_hints

import numpy as np
import pytest

from despur.config import space as spaces
from despur.config.search_settings import Budget, SearchSettings
from despur.config.space import Choices, Range
from despur.search import halving
from despur.search.leaderboard import Leaderboard
from despur.search.proposer import Proposer
from despur.search.racing import Race
from despur.search.selection import Proposal, Result, Trial, leader, pareto_front

LINE = {"x": Range(0.0, 1.0)}


def noisy_peak(values, seed):
    noise = random.Random(f"{values}{seed}").gauss(0, 0.02)
    return Result(0.7 - 0.3 * (values["x"] - 0.6) ** 2 + noise, seconds=36)


def race(result=noisy_peak, space=LINE, seeds=5, **keys):
    settings = SearchSettings(**{"sampler": "random"} | keys)
    proposals, proposer = [], Proposer(space, dict.fromkeys(space), settings)
    budget = Budget(settings, seeds, spaces.size(space))
    found = Race(space, budget, lambda run: result(proposals[run.trial].values, run.seed))
    while (decision := found.decide(proposals)) != "over":
        if decision.observations is not None:
            values = proposer.propose(proposals, decision.observations, decision.advised)
            proposals.append(Proposal(len(proposals), "", values))
        found.ledger.add(decision.turn)
    return found, proposals, found.winner(proposals)


@pytest.mark.parametrize(("seeds", "runs"), [(1, 7), (2, 2), (2, 9), (5, 5), (5, 31), (20, 70)])
@pytest.mark.parametrize("sampler", ["random", "tpe", "kg"])
def test_the_winner_has_every_seed_within_the_budget(sampler, seeds, runs):
    found, proposals, winner = race(seeds=seeds, runs=runs, sampler=sampler)
    assert found.ledger.counts[winner.proposal.trial] == winner.seeds == seeds
    assert max(found.ledger.counts) == seeds
    assert found.ledger.runs <= runs
    assert len(proposals) >= runs // seeds


def test_each_sampler_proposes_configs_of_its_own():
    space = {"x": Range(0.0, 1.0, step=0.001)}
    names = get_args(get_type_hints(SearchSettings)["sampler"])
    found = {
        tuple(
            p.values["x"]
            for p in race(space=space, seeds=1, configs=5, sampler=name, startup=2, window=1)[1]
        )
        for name in names
    }
    assert len(found) == len(names) > 3


def test_seeds_go_to_the_configs_that_could_win():
    found, proposals, winner = race(configs=30)
    far = [n for p, n in zip(proposals, found.ledger.counts, strict=True) if p.values["x"] < 0.2]
    assert set(far) == {1}
    assert abs(winner.proposal.values["x"] - 0.6) < 0.15


@pytest.mark.parametrize(("runs", "min_seeds"), [(1, 1), (9, 1), (20, 1), (20, 3)])
@pytest.mark.parametrize("sampler", ["random", "tpe", "kg"])
def test_a_winner_needs_only_the_least_seeds(sampler, runs, min_seeds):
    search, proposals, winner = race(runs=runs, min_seeds=min_seeds, sampler=sampler)
    assert winner.seeds >= min_seeds
    assert search.ledger.runs <= runs
    assert len(proposals) > runs / 2


def test_the_first_configs_cover_each_range_evenly():
    space = LINE | {"rate": Range(1e-6, 1.0, log=True), "kind": Choices(("a", "b", "c"))}
    configs = [p.values for p in race(space=space, sampler="kg", runs=6, min_seeds=1)[1]]
    assert sorted(int(6 * config["x"]) for config in configs) == list(range(6))
    assert sorted(int(-np.log10(config["rate"])) for config in configs) == list(range(6))
    assert sorted(config["kind"] for config in configs) == list("aabbcc")


@pytest.mark.parametrize("beyond", [0.1, None])
def test_a_cliff_does_not_drive_the_search_from_the_slope_beside_it(beyond):
    def slope(values, seed):
        noise = random.Random(f"{values}{seed}").gauss(0, 0.003)
        return Result(0.7 + 0.1 * values["x"] + noise if values["x"] < 0.7 else beyond)

    for seed in range(3):
        winner = race(slope, sampler="kg", runs=20, min_seeds=1, seed=seed)[2]
        assert 0.55 < winner.settings["x"] < 0.7


def test_the_default_runs_the_leaders_again_and_not_the_losers():
    space = {"x": Choices(tuple(i / 20 for i in range(21)))}
    search, proposals, _ = race(space=space, sampler="kg", runs=30, min_seeds=1)
    again = [p.values["x"] for p in proposals if search.ledger.counts[p.trial] > 1]
    assert len(again) > 1
    assert all(abs(x - 0.6) < 0.3 for x in again)


def test_the_default_searches_a_conditional_space_of_every_kind_of_setting():
    space = {
        "kind": Choices(("a", "b", None)),
        "x": Range(0.0, 1.0, when=(("kind", ("b",)),)),
        "width": Range(1, 64, log=True, step=1),
        "share": Range(0.1, 0.9, step=0.1),
        "fixed": Choices((3,)),
    }

    def score(values, seed):
        return noisy_peak(values, seed) if "x" in values else Result(0.4)

    _, proposals, winner = race(score, space, sampler="kg", runs=25, min_seeds=1)
    for values in (proposal.values for proposal in proposals):
        assert ("x" in values) == (values["kind"] == "b")
        assert all(space[key].holds(value) for key, value in values.items())
        assert type(values["width"]) is int
    assert abs(winner.settings["x"] - 0.6) < 0.25


def test_a_seed_that_is_good_for_every_config_favours_none():
    trials = []
    for number, seeds in enumerate([1, 2, 2, 1, 2, 1]):
        x = number / 5
        noise = [random.Random(f"{x}{seed}").gauss(0, 0.002) for seed in range(seeds)]
        results = [Result(0.7 - 0.2 * (x - 0.6) ** 2 + 0.1 * s + n) for s, n in enumerate(noise)]
        trials.append(Trial.of(Proposal(number, "", {"x": x}), results, 1))
    assert leader(trials).seeds == 2
    assert Leaderboard(LINE, trials).best().settings == {"x": 0.6}


def test_a_race_waits_only_while_a_whole_window_of_turns_is_training():
    settings = SearchSettings(runs=60, window=7)
    proposals = [Proposal(trial, "", {"x": trial * 0.618 % 1}) for trial in range(60)]
    ended, training, waits = {}, [], []
    found = Race(LINE, Budget(settings, 5, spaces.size(LINE)), ended.get)
    while found.ledger.runs < 48:
        if (decision := found.decide(proposals)) == "wait":
            waits.append(len(training))
            for run in training.pop(0):
                ended[run] = noisy_peak(proposals[run.trial].values, run.seed)
        else:
            training.append(found.ledger.add(decision.turn))
    assert set(waits) == {7}


def test_the_default_window_widens_as_results_gather():
    unseen = [turn - SearchSettings().sees(turn) for turn in (6, 23, 24, 32, 1000)]
    assert unseen == [1, 1, 2, 3, 3]
    assert SearchSettings(sampler="tpe").sees(6) == SearchSettings(window=4).sees(6) == 3


def test_a_lone_good_config_among_bad_neighbours_is_found():
    def needle(values, seed):
        return Result(
            0.5 + 0.1 * (values["x"] == 7) + random.Random(f"{values}{seed}").gauss(0, 0.01)
        )

    space = {"x": Choices(tuple(range(20)))}
    found, _, winner = race(needle, space, sampler="grid", racing=True)
    assert winner.proposal.values == {"x": 7}
    assert found.ledger.runs < 40


def test_a_config_whose_last_seed_fails_cannot_win_even_when_the_budget_is_spent():
    failed = []

    def first_to_the_end_fails(values, seed):
        if seed == 4 and not failed:
            failed.append(values)
        return Result(None) if (seed, [values]) == (4, failed) else noisy_peak(values, seed)

    found, _, winner = race(first_to_the_end_fails, runs=8)
    assert winner.proposal.values != failed[0]
    assert (winner.seeds, found.ledger.runs) == (5, 12)
    assert race(lambda values, seed: Result(None if seed == 4 else 0.5), runs=8)[2] is None


@pytest.mark.parametrize("racing", [True, False])
def test_a_budget_in_hours_is_the_sum_of_the_runs_seconds(racing):
    found, proposals, winner = race(hours=0.4, racing=racing)
    assert len(proposals) == (24 if racing else 8)
    assert found.ledger.runs <= 40
    assert winner.seeds == 5


def test_the_sampler_is_told_scores_without_the_luck_of_one_seed():
    """All configs are equal, so any gap between what it is told of them is luck."""
    raw, told = [], []
    for repeat in range(40):
        chance = random.Random(repeat)
        proposals = [Proposal(t, "", {"x": chance.random()}) for t in range(30)]
        results = {t: [Result(chance.gauss(0, 1))] for t in range(30)}
        for trial in sorted(results, key=lambda t: -results[t][0].score)[:7]:
            results[trial].append(Result(chance.gauss(0, 1)))
        trials = [Trial.of(proposals[t], own, 5) for t, own in results.items()]
        observations = Leaderboard(LINE, trials).observations()
        for gaps, scores in (
            (raw, [np.mean([r.score for r in own]) for own in results.values()]),
            (told, [observation.score for observation in observations]),
        ):
            gaps.append(max(scores) - np.mean(scores))
    assert np.mean(told) < np.mean(raw) / 2


def test_a_long_search_still_finds_the_peak_with_most_configs_left_out():
    found, proposals, winner = race(runs=250)
    assert len(proposals) == 150
    assert found.ledger.runs <= 250
    assert abs(winner.proposal.values["x"] - 0.6) < 0.15


def test_the_leader_has_the_most_seeds_among_those_that_reach_the_floor():
    def trial(number, scores, ordinary):
        results = [Result(score, ordinary) for score in scores]
        return Trial.of(Proposal(number, "", {}), results, 3)

    lucky, diverged = trial(0, [0.9], 0.8), trial(1, [0.9, 0.9, None], 0.8)
    steady, tied = trial(2, [0.6, 0.7], 0.8), trial(3, [0.7, 0.6], 0.8)
    costly = trial(4, [0.5, 0.5, 0.5], 0.7)
    trials = [lucky, diverged, tied, steady, costly]
    assert leader(trials) is costly
    assert leader(trials, floor=0.75) is steady
    assert leader(trials, floor=0.85) is None


def test_the_front_equals_its_definition():
    chance = random.Random(0)
    for _ in range(100):
        points = {t: (chance.randrange(5), chance.randrange(5)) for t in range(8)}
        expected = {
            t
            for t, p in points.items()
            if not any(
                q[0] >= p[0] and q[1] >= p[1] and (q != p or other < t)
                for other, q in points.items()
            )
        }
        assert set(pareto_front(points)) == expected


@pytest.mark.parametrize(
    ("grace", "total", "steps"),
    [
        (0.25, 100, [25, 50]),
        (0.1, 100, [10, 20, 40, 80]),
        (0.6, 10, [6]),
        (0.1, 3, [1, 2]),
        (0.25, 1, []),
    ],
)
def test_no_rung_is_inside_the_grace_period_or_at_the_end(grace, total, steps):
    assert halving.rung_steps(grace, total) == steps


def test_a_bar_is_the_median_of_at_least_three_runs():
    peers = [Result(None, rungs=rungs) for rungs in [(0.1,), (0.2, 0.5), (0.9, 0.7)]]
    assert halving.bars(0.25, peers) == (0.2, None)


def test_the_gaussian_process_sampler_closes_in_and_repeats():
    def search():
        return race(lambda v, seed: Result(-((v["x"] - 0.6) ** 2)), seeds=1, **keys)

    keys = {"sampler": "gp", "configs": 7, "startup": 4, "window": 1}
    _, proposals, winner = search()
    assert winner.proposal.trial >= 4
    assert abs(winner.proposal.values["x"] - 0.6) < 0.03
    assert search()[1] == proposals
