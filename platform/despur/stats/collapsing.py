"""Intervals for an arm that is known to collapse with some seeds.

Its mean is that of its sound runs, plus the rate of collapse times the shift that a collapse makes.
The rate gets the interval of Clopper and Pearson (1934), from all the config's runs. The margins
are then added as Zou and Donner (2008) describe.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import scipy

from despur.stats.intervals import Inference
from despur.stats.scores import Scores

_DEVIATIONS, _NORMAL_MAD = 5, 1.4826


class Risk(NamedTuple):
    collapsed: int
    runs: int
    shift: float
    """That of a collapsed run's score from the sound ones'."""
    reported: float
    """The share of the reported runs that collapsed."""


def far_below(scores: Sequence[float], least: float) -> list[bool]:
    """Hampel's rule for outliers, and at least this far under the median."""
    middle = median(scores)
    spread = _NORMAL_MAD * median(abs(score - middle) for score in scores)
    return [middle - score > max(least, _DEVIATIONS * spread) for score in scores]


def risk_of(scores: Scores) -> Risk | None:
    """None if no collapse is known, or if there is no sound run to set one beside."""
    if (known := scores.collapses) is None:
        return None
    bad = [value for seed, value in scores.by_seed.items() if seed in known.seeds]
    sound = [value for seed, value in scores.by_seed.items() if seed not in known.seeds]
    if not sound or not (bad or known.in_search):
        return None
    shift = fmean(bad) - fmean(sound) if bad else known.shift_in_search
    count = len(scores.by_seed)
    return Risk(len(bad) + known.in_search, count + known.search_runs, shift, len(bad) / count)


def widened(plain: Inference, mean: float, risks: Sequence[Risk]) -> Inference:
    """`plain` and `mean` are of the reported runs alone."""
    centre = mean + sum((r.collapsed / r.runs - r.reported) * r.shift for r in risks)

    def bounds(level: float) -> tuple[float, float]:
        low, high = plain.bounds(level)
        # Once a reported run has collapsed, the plain margin is mostly the rate's own.
        seed_margins = (0.0, 0.0) if all(r.reported for r in risks) else (mean - low, high - mean)
        below, above = zip(seed_margins, *(_margins(risk, level) for risk in risks), strict=True)
        return min(low, centre - math.hypot(*below)), max(high, centre + math.hypot(*above))

    def nearer_end(log_level: float) -> float:
        low, high = bounds(math.exp(log_level))
        return low if mean > 0 else -high

    excludes, holds = 0.0, math.log(max(plain.p, 1e-12))
    if nearer_end(excludes) <= 0:
        return Inference(bounds, 1.0)
    # SciPy's root finders take longer to import than all the rest of `despur results`.
    while excludes - holds > 1e-3:
        middle = (excludes + holds) / 2
        excludes, holds = (middle, holds) if nearer_end(middle) > 0 else (excludes, middle)
    return Inference(bounds, math.exp(excludes))


def _margins(risk: Risk, level: float) -> tuple[float, float]:
    bad, sound = risk.collapsed, risk.runs - risk.collapsed
    rates = scipy.special.betaincinv([bad, bad + 1], [sound + 1, sound], [level / 2, 1 - level / 2])
    low, high = sorted((rates - bad / risk.runs) * risk.shift)
    return -float(low), float(high)
