"""Corrections for testing several arms, and for testing again after adding seeds."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

_TYPICAL_LEVEL = 0.005
"""The shares are exact at this one-sided level, and cautious at a higher one."""
_LEAST_REDUCIBLE = 0.1
"""So that a later look always has some of the level."""


class Test(NamedTuple):
    p: float
    unpooled_p: float = 0.0
    """A pooled variance may flatter an arm, so the test with its own variance must pass too."""

    def corrected(self, weight: float) -> float:
        """The second test is only a safeguard, so it has a milder correction."""
        return min(1.0, max(self.p / weight, self.unpooled_p / math.sqrt(weight)))


NOT_PASSED = Test(math.inf)


class Outcome(NamedTuple):
    p: float
    """Corrected."""
    passed: bool
    weight: float
    """The test's share of the level: at the start if it passed, and else at the end."""


def all_of(tests: Sequence[Test]) -> Test:
    """It passes just when each of them does."""
    return Test(max(test.p for test in tests), max(test.unpooled_p for test in tests))


def fallback(tests: Sequence[Test], planned: int, level: float, favour: float = 0) -> list[Outcome]:
    """Planned tests that haven't been made yet count as failed.

    The first test has `favour` of the level to itself, and all share the rest. Once it passes, the
    next one is the first. That is a fallback procedure (Wiens 2003; Hommel, Bretz and Maurer 2007).
    With no favour it is Holm's.
    """
    unmade = max(0, planned - len(tests))

    def weights(left: Sequence[int]) -> dict[int, float]:
        shared = (1 - favour) / max(1, len(left) + unmade)
        return {i: shared + favour if i == left[0] else shared for i in left}

    everyone = range(len(tests))
    corrected, left, highest = {}, list(everyone), 0.0
    while left:
        p, nearest = min((tests[i].corrected(weight), i) for i, weight in weights(left).items())
        corrected[nearest] = highest = max(highest, p)
        left.remove(nearest)
    weight = weights(everyone) | weights([i for i in everyone if corrected[i] >= level])
    return [Outcome(corrected[i], corrected[i] < level, weight[i]) for i in everyone]


def holm(p_values: Sequence[float], planned: int) -> list[float]:
    """Holm's corrected values. Planned tests that haven't been made yet count as failed."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, i in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (max(planned, len(p_values)) - rank) * p_values[i])
        corrected[i] = min(1.0, highest)
    return corrected


def shares_of_level(seed_counts: Sequence[int], reducible: float = 1) -> list[float]:
    """For tests at these counts of seeds, the p that each needs, as a share of the level.

    `reducible` is the share of the first test's variance that more seeds can remove. The rest of
    the information is in already, so the first test gets that much of the level outright. What is
    left is spent (Lan and DeMets 1983) by an exponential function (Hwang, Shih and De Cani 1990),
    with no last test. The tests share their rows and their first seeds, so each can be more lenient
    than what it spends. That assumes normal noise, and errs with few skewed
    seeds. So the more the seeds' noise matters, the less of that leniency is given.
    """
    return list(_shares(tuple(seed_counts), max(round(reducible, 1), _LEAST_REDUCIBLE)))


@cache
def _shares(seed_counts: tuple[int, ...], reducible: float) -> list[float]:
    """It follows the chance of each value of z that no test has stopped at, from test to test."""
    first, below = seed_counts[0], scipy.special.ndtr
    left = [1.0, *(reducible * math.exp(-seeds / first) for seeds in seed_counts)]
    variances = [1 - reducible + reducible * first / seeds for seeds in seed_counts]
    edges = np.linspace(-5, 6, 441)
    middles = (edges[1:] + edges[:-1]) / 2
    chances, shares = np.diff(below(edges)), [1 - left[1]]
    for look in range(1, len(seed_counts)):
        critical = -scipy.special.ndtri(shares[-1] * _TYPICAL_LEVEL)
        chances = chances * ((critical - edges[:-1]) / np.diff(edges)).clip(0, 1)
        kept = variances[look] / variances[look - 1]
        steps = (edges - math.sqrt(kept) * middles[:, None]) / math.sqrt(1 - kept)
        beyond = chances @ below(-steps)
        spent = left[look] - left[look + 1]
        critical = np.interp(-spent * _TYPICAL_LEVEL, -beyond, edges)
        shares.append(float(below(-critical)) / _TYPICAL_LEVEL)
        chances = -np.diff(beyond)
    spends, trust = -np.diff(left), 1 - reducible**2
    return [float(share) for share in spends + trust * (shares - spends)]
