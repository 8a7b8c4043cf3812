"""Corrections for testing several arms, and for testing again after adding seeds."""

import math
from collections.abc import Sequence
from itertools import pairwise


def holm(p_values: Sequence[float], planned: int) -> list[float]:
    """Holm's corrected values. Planned tests that haven't been made yet count as failed."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, i in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (max(planned, len(p_values)) - rank) * p_values[i])
        corrected[i] = min(1.0, highest)
    return corrected


def shares_of_level(seed_counts: Sequence[int]) -> list[float]:
    """For tests at these counts of seeds, the p that each needs, as a share of the level.

    The level is spent (Lan and DeMets 1983) by the exponential function of Hwang, Shih and De Cani
    (1990), with no last test. Each test gets only what was spent since the one before. Exact
    boundaries would give it more, but they assume a known variance, and err with few skewed seeds.
    """
    left = [1.0, *(math.exp(-seeds / seed_counts[0]) for seeds in seed_counts)]
    return [before - after for before, after in pairwise(left)]
