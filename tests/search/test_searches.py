import itertools
import math
import random
from statistics import fmean

import numpy as np
import pytest

from despur.conclusions.search_review import at_edges, expected_best
from despur.config.space import Choices, Range, from_document
from despur.search.importance import importances


@pytest.mark.parametrize("seed", range(5))
def test_the_expected_best_is_the_mean_over_every_subset(seed):
    scores = np.random.default_rng(seed).integers(0, 6, 8).tolist()
    plain = [fmean(map(max, itertools.combinations(scores, k))) for k in range(1, 9)]
    assert expected_best(scores) == pytest.approx(plain)


def test_the_expected_best_of_a_long_search_stays_finite():
    found = expected_best(np.linspace(0, 1, 3000))
    assert (found[0], found[-1]) == pytest.approx((0.5, 1))
    assert found == sorted(found)


def searched(score, seed, configs=32):
    chance = random.Random(seed)
    tried = [
        {"x": 10 ** chance.uniform(-2, 2), "y": chance.random(), "kind": chance.choice("abc")}
        for _ in range(configs)
    ]
    space = {"x": Range(0.01, 100, log=True), "y": Range(0, 1), "kind": Choices(("a", "b", "c"))}
    return importances(space, tried, [score(**config) + chance.gauss(0, 0.1) for config in tried])


@pytest.mark.parametrize(
    ("score", "matter"),
    [
        (lambda x, y, kind: -(math.log10(x) ** 2) / 2, {"x"}),
        (lambda x, y, kind: kind == "b", {"kind"}),
        (lambda x, y, kind: math.log10(x) * (2 * y - 1), {"x", "y"}),
    ],
    ids=["a peak", "a choice", "two together"],
)
@pytest.mark.parametrize("seed", range(3))
def test_importance_finds_the_settings_that_matter_and_no_others(score, matter, seed):
    found = searched(score, seed)
    assert {key for key, share in found.items() if share > 0.5} == matter
    assert all(0 <= share < 0.1 for key, share in found.items() if key not in matter)


def test_noise_alone_makes_little_look_important():
    fooled = [any(searched(lambda **_: 0, seed, configs=16).values()) for seed in range(40)]
    assert fmean(fooled) <= 0.15


def test_importance_needs_enough_configs_and_takes_inactive_settings():
    assert searched(lambda x, y, kind: y, 0, configs=7) == {}
    space = {"on": Choices((True, False)), "x": Range(0, 9, step=1, when=(("on", (True,)),))}
    assert importances(space, [{"x": i} for i in range(9)], [0.5] * 9) == {}
    configs = [{"on": True, "x": i} for i in range(10)] + [{"on": False}]
    assert next(iter(importances(space, configs, [*range(10), 4]))) == "x"


def span(low, high, log=False, step=None):
    return {"low": low, "high": high, "log": log, "step": step}


@pytest.mark.parametrize(
    ("dimension", "value", "end"),
    [
        (span(1e-5, 1e-1, log=True), 1.2e-5, "low"),
        (span(1e-5, 1e-1, log=True), 1e-4, None),
        (span(1, 11), 10.6, "high"),
        (span(0, 1), 0, None),
        (span(1, 2, step=1), 2, None),
        ([4, 1, 2], 4, "high"),
        ([4, 1, 2], 2, None),
        ([1, 2], 2, None),
        ([None, 1, 2, 3], 1, "low"),
        (["js", "kl", "mmd"], "js", None),
        ([True, False], True, None),
    ],
)
def test_a_winner_at_an_end_of_its_range_is_found(dimension, value, end):
    assert at_edges({"key": from_document(dimension)}, {"key": value}).get("key") == end
