"""Corrections for testing several arms, and for testing again after adding seeds."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy

_GRID = 801


def holm(p_values: Sequence[float], planned: int) -> list[float]:
    """Holm's corrected values. Planned tests that haven't been made yet count as failed."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, i in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (max(planned, len(p_values)) - rank) * p_values[i])
        corrected[i] = min(1.0, highest)
    return corrected


def spent(seeds: int, first: int) -> float:
    """The share of the level that is used up once this many seeds have been tested.

    It is the exponential spending function of Hwang, Shih and De Cani (1990), with no last look.
    """
    return -math.expm1(-seeds / first)


@cache
def shares_of_level(looks: tuple[int, ...], level: float) -> tuple[float, ...]:
    """For tests at these counts of seeds, the p that each needs, as a share of `level`.

    These are the boundaries of Lan and DeMets (1983). The sum of the seeds' scores is a random
    walk, whose density among the studies that haven't stopped is carried from look to look.
    """
    sums, chances, shares, before = np.zeros(1), np.ones(1), [], 0
    for seeds in looks:
        step = math.sqrt(seeds - before)
        allowed = level * (spent(seeds, looks[0]) - spent(before, looks[0]))
        low, high = 0.0, 10 * math.sqrt(seeds)
        for _ in range(40):
            edge = (low + high) / 2
            crossing = 2 * chances @ scipy.special.ndtr((sums - edge) / step)
            low, high = (edge, high) if crossing > allowed else (low, edge)
        shares.append(2 * float(scipy.special.ndtr(-high / math.sqrt(seeds))) / level)
        edges = np.linspace(-high, high, _GRID)
        chances = np.diff(scipy.special.ndtr((edges[:, None] - sums) / step), axis=0) @ chances
        sums, before = (edges[1:] + edges[:-1]) / 2, seeds
    return tuple(shares)
