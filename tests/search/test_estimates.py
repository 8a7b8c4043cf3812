"""The search's model and its knowledge gradient, against plain twins."""

import itertools

import numpy as np
import pytest

from despur.config.space import Choices, Range
from despur.search import estimates
from despur.search.estimates import Belief, Model
from despur.search.knowledge_gradient import knowledge_gradient
from despur.search.positions import Positions

SPACE = {"x": Range(0.0, 1.0), "kind": Choices(("a", "b", "c"))}


def plain_kernel(configs, reach, nugget):
    def matern(distance):
        r = 5**0.5 * distance / reach
        return (1 + r + r**2 / 3) * np.exp(-r)

    def alike(a, b):
        by_x, by_kind = matern(abs(a["x"] - b["x"])), matern(a["kind"] != b["kind"])
        return by_x * by_kind / 2 + (by_x + by_kind) / 4 + nugget * (a is b)

    return np.array([[alike(a, b) for b in configs] for a in configs])


@pytest.mark.parametrize("paired", [True, False])
def test_the_model_equals_its_plain_twin(paired, monkeypatch):
    """One row for each run, and one warp. The last config has no run."""
    monkeypatch.setattr(estimates, "_WIDTHS", np.array([0.3]))
    monkeypatch.setattr(estimates, "_LEAST_WEIGHT", 0)
    chance = np.random.default_rng(0)
    configs = [{"x": chance.random(), "kind": "abc"[i % 3]} for i in range(10)]
    scores = [list(c["x"] + chance.uniform(0, 0.4, 1 + i % 4)) for i, c in enumerate(configs[:9])]
    owner, seed = np.array([(i, s) for i, row in enumerate(scores) for s in range(len(row))]).T
    y = np.concatenate(scores) - np.median(np.concatenate(scores))
    prior_mean, effects = np.zeros(10), 0
    if paired:
        width = 0.3 * np.ptp(y)
        y = np.where(y > 0, y, -width * np.log(1 + np.abs(y) / width))
        prior_mean = np.array([-2 * y.std() * (c["x"] - 0.5) ** 2 for c in configs])
        # These runs show no effect of the seed, so its variance stays at the least.
        effects = estimates._SEED_VARIANCE * (seed[:, None] == seed)
    y, freedom = y - prior_mean[owner], len(y) - 1
    weights, means, variances = [], [], []
    contrast = np.eye(10)[9] - np.eye(10)[5]
    kernels = zip(estimates._REACHES, estimates._NUGGETS, strict=True)
    for (reach, nugget), ratio in itertools.product(kernels, estimates._RATIOS):
        prior = ratio * plain_kernel(configs, reach, nugget)
        covariance = prior[owner][:, owner] + effects + np.eye(len(y)) + 1e7
        squares, across = y @ np.linalg.solve(covariance, y), contrast @ prior[:, owner]
        weights.append(np.linalg.det(covariance) ** -0.5 * squares ** (-freedom / 2))
        means.append(contrast @ prior_mean + across @ np.linalg.solve(covariance, y))
        left = contrast @ prior @ contrast - across @ np.linalg.solve(covariance, across)
        variances.append(left * squares / (freedom - 2))
    mean = np.average(means, weights=weights)
    variance = np.average(variances + (np.array(means) - mean) ** 2, weights=weights)

    positions = Positions(SPACE)
    rows = positions.of(configs)
    belief = Model(positions, rows[:9], scores, paired=paired).belief(rows[9:])
    assert belief.means[9] - belief.means[5] == pytest.approx(mean, rel=2e-3)
    assert belief.error_between(9, 5) == pytest.approx(variance**0.5, rel=2e-3)


def test_the_knowledge_gradient_is_the_mean_rise_of_the_best_estimate():
    """The last row hasn't been run, so it can win only after its own run."""
    chance = np.random.default_rng(0)
    root = chance.normal(size=(4, 4))
    means, covariance = np.array([0.3, 0.0, -0.4, 0.5]), root @ root.T
    belief = Belief(means, np.diag(covariance), covariance[:, :3], noise=0.5)
    for row, gain in enumerate(knowledge_gradient(belief, np.arange(3))):
        variance = covariance[row, row] + 0.5
        surprises = chance.normal(0, variance**0.5, (100_000, 1))
        after = means + covariance[row] / variance * surprises
        rise = after[:, : max(3, row + 1)].max(axis=1).mean() - 0.3
        assert gain == pytest.approx(rise, abs=0.04)


def test_a_pending_run_leaves_the_variance_that_its_result_would():
    covariance = np.array([[2.0, 1.0], [1.0, 3.0]])
    belief = Belief(np.zeros(2), np.diag(covariance), covariance, noise=0.5).after_run(0)
    expected = np.linalg.inv(np.linalg.inv(covariance) + np.diag([2.0, 0.0]))
    assert belief.covariance == pytest.approx(expected)
    assert belief.variances == pytest.approx(np.diag(expected))
