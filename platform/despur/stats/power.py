"""What more seeds, or more rows, could show."""

import math
from dataclasses import replace

import scipy

from despur.stats.intervals import LEVEL, Estimate, quantile, share_below, standard_errors, student

POWER = 0.8
_DISAGREEMENT = 0.15
"""The share of a hard group's rows on which two arms are assumed to differ with every seed."""


def chance_above_zero(estimate: Estimate) -> float | None:
    """That one more seed gives a positive value on these rows: Student's predictive law."""
    if not estimate.sd:
        return None
    return share_below(
        estimate.n - 1, estimate.mean / (estimate.sd * math.sqrt(1 + 1 / estimate.n))
    )


def detectable(estimate: Estimate, level: float, seeds: int | None = None) -> float | None:
    """The least true difference whose paired test passes this level four times in five."""
    seeds = estimate.n if seeds is None else seeds
    if estimate.sd is None or estimate.flat or seeds < 2:
        return None
    errors = standard_errors(replace(estimate, n=seeds))
    return max(se * _noncentrality(df, quantile(df, 1 - level / 2)) for se, df in errors)


def predictive_power(estimate: Estimate, gain: float, seeds: int, level: float) -> float:
    """The chance that the gain passes this level once there are so many seeds.

    It follows Spiegelhalter, Freedman and Blackburn (1986). More seeds leave the rows' noise as is.
    """
    gain /= _widening(estimate, gain)
    now, then = (standard_errors(replace(estimate, n=n))[-1][0] for n in (estimate.n, seeds))
    short = gain + float(scipy.special.ndtri(level / 2)) * then
    if now <= then:
        return float(short > 0)
    return float(scipy.special.ndtr(short / math.sqrt(now**2 - then**2)))


def rows_to_tell(difference: Estimate, rows: int, gain: float, level: float) -> int:
    """How many in place of these rows would prove this gain four times in five, given seeds."""
    if not difference.rows_se or difference.low is None or difference.high is None:
        return 0
    # The interval knows more than the standard error does, such as which groups could be the worst.
    error = (difference.high - difference.low) / 2 / float(scipy.special.ndtri(1 - LEVEL / 2))
    of_rows = error * difference.rows_se / standard_errors(difference)[-1][0]
    needed = rows * (of_rows * _normal_margin(level) / gain) ** 2
    return int(float(f"{needed:.2g}"))


def rows_before_training(gain: float, level: float) -> int:
    """The same for a share, before the rows' noise is known."""
    variance = _DISAGREEMENT - gain**2
    return int(float(f"{variance * (_normal_margin(level) / gain) ** 2:.2g}"))


def _widening(estimate: Estimate, gain: float) -> float:
    """How many times wider than Student's the interval is, on the side toward no gain.

    It knows more than the standard error does, such as which groups could be the worst.
    """
    end = estimate.low if estimate.mean > 0 else estimate.high
    plain = student(estimate).bounds(LEVEL)[1] - estimate.mean
    if end is None or gain <= 0 or not plain:
        return 1.0
    return max(1.0, abs(estimate.mean - end) / plain)


def _normal_margin(level: float) -> float:
    return float(scipy.special.ndtri(POWER) - scipy.special.ndtri(level / 2))


def _noncentrality(df: float, critical: float) -> float:
    exact = float(scipy.special.nctdtrinc(df, 1 - POWER, critical))
    return exact if 0 < exact < 1e3 else critical + quantile(df, POWER)
