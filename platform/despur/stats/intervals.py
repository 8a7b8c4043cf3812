"""Means, intervals and tests, over seeds and over clusters of rows.

A mean over S seeds and C clusters has the variance a/S + b/C + e/SC, where a is the seeds' effect,
b the clusters' and e their interaction. The seeds' spread estimates a/S + e/SC. The jackknife over
clusters estimates b/C + e/SC, so the interaction is estimated too and taken off once (Cameron,
Gelbach and Miller 2011). A bootstrap of both at once counts it three times, and takes five seeds'
spread for the truth.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

# It loads `special` on first use, which `status` never makes. `stats` is several times as slow.
import scipy

from despur.stats.scores import Floats, Scores

LEVEL = 0.05
LEAST_CLUSTERS = 10
"""With fewer clusters that move a metric, their spread says little of the rows' noise."""
# Rounding leaves equal scores this far apart.
NOTHING = 1e-12

Noise = Literal["seeds", "seeds and rows"]


@dataclass(frozen=True)
class Estimate:
    """With one seed there is no spread, and so no interval."""

    n: int
    mean: float
    sd: float | None = None
    low: float | None = None
    high: float | None = None
    noise: Noise = "seeds"
    """What `low` and `high` include."""
    seed_low: float | None = None
    seed_high: float | None = None
    """Student's interval over the seeds alone, which speaks of these very rows."""
    rows_se: float | None = None
    """The standard error that the choice of rows adds, however many seeds are run."""
    clusters: int | None = None
    rows_df: float | None = None

    @property
    def flat(self) -> bool:
        """Whether nothing varied, so that the interval's width of zero means nothing."""
        return self.sd is not None and max(self.sd, self.rows_se or 0) < NOTHING


class Spread(NamedTuple):
    """The variance between seeds, and its degrees of freedom."""

    variance: float
    df: float


class Inference(NamedTuple):
    bounds: Callable[[float], tuple[float, float]]
    """The interval that misses the truth with this chance."""
    p: float
    """Two-sided, against zero."""


def estimate(
    values: Sequence[float],
    influence: Floats | None = None,
    clusters: int | None = None,
    groups: Sequence[int] = (),
    fewest: Sequence[int] = (),
) -> Estimate:
    """`influence` is seeds × clusters. `clusters` is how many of them the metric rests on.

    For a group's accuracy, or a difference of two, `groups` has each one's count of clusters. For
    any other share, or a difference of two, `fewest` has each one's `Scores.fewest`.
    """
    n, mean = len(values), math.fsum(values) / len(values)
    if n < 2:
        return Estimate(n, mean)
    sd = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (n - 1))
    summarised = Estimate(n, mean, 0.0 if sd < NOTHING else sd)
    seed_low, seed_high = student(summarised).bounds(LEVEL)
    summarised = replace(summarised, seed_low=seed_low, seed_high=seed_high)
    if influence is not None and groups:
        clusters = max(2, min(groups))
        variance = _rows_variance(np.nan_to_num(influence), clusters, sd**2 / n)
        summarised = _with_rows(summarised, variance + _unseen_rows(groups), clusters, clusters - 1)
    elif influence is not None and np.isfinite(influence).all():
        clusters = int(influence.any(0).sum()) if clusters is None else clusters
        if clusters >= LEAST_CLUSTERS:
            # Clusters' effects have heavy tails, so that each says half as much about their spread.
            variance = _rows_variance(influence, clusters, sd**2 / n) + _unseen_rows(fewest)
            summarised = _with_rows(summarised, variance, clusters, (clusters - 1) / 2)
        elif min(fewest, default=0) > 1:
            clusters = max(clusters, *fewest)
            variance = _rows_variance(influence, clusters, sd**2 / n) + _unseen_rows(fewest)
            summarised = _with_rows(summarised, variance, clusters, clusters - 1)
    return with_interval(summarised, student(summarised))


def _unseen_rows(sizes: Sequence[int]) -> float:
    """Ten rows may all be right by chance. As Agresti and Coull (1998) do, allow for a few more."""
    return sum(2 / (size + 2) ** 2 for size in sizes)


def with_interval(estimate: Estimate, inference: Inference) -> Estimate:
    low, high = inference.bounds(LEVEL)
    return replace(estimate, low=low, high=high)


def summary(scores: Scores) -> Estimate:
    values, influence = list(scores.by_seed.values()), scores.stacked(list(scores.by_seed))
    if scores.clusters:
        return estimate(values, influence, groups=[scores.clusters])
    return estimate(values, influence, fewest=[scores.fewest] if scores.fewest else ())


def difference(arm: Scores, baseline: Scores) -> Estimate | None:
    """Paired by seed, on the seeds that both have, and by cluster."""
    if not (seeds := [seed for seed in arm.by_seed if seed in baseline.by_seed]):
        return None
    values = [arm.by_seed[seed] - baseline.by_seed[seed] for seed in seeds]
    ours, theirs = arm.stacked(seeds), baseline.stacked(seeds)
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return estimate(values)
    if arm.clusters and baseline.clusters:
        return estimate(values, ours - theirs, groups=[arm.clusters, baseline.clusters])
    moved = int((ours.any(0) | theirs.any(0)).sum())
    # With enough clusters that move either score, their spread speaks for itself, unless a few
    # that the split may lack would outweigh them.
    fewest: list[int] = []
    if arm.fewest and moved < LEAST_CLUSTERS:
        fewest = [arm.fewest] * 2
    elif arm.fewest and arm.is_skewed:
        fewest = [arm.fewest]
    return estimate(values, ours - theirs, moved, fewest=fewest)


def student(estimate: Estimate, spread: Spread | None = None) -> Inference:
    """`spread` takes the place of these seeds' own.

    p is under a level just when that level's interval leaves zero out. The exception is a
    difference that never varied. Only its sign is evidence, once for each seed.
    """
    errors = standard_errors(estimate, spread)

    def bounds(level: float) -> tuple[float, float]:
        margin = max(quantile(df, 1 - level / 2) * se for se, df in errors)
        return estimate.mean - margin, estimate.mean + margin

    if abs(estimate.mean) < NOTHING:
        return Inference(bounds, 1.0)
    tails = [share_below(df, -abs(estimate.mean) / se) for se, df in errors if se > NOTHING]
    return Inference(bounds, 2 * max(tails, default=2.0**-estimate.n))


def standard_errors(estimate: Estimate, spread: Spread | None = None) -> list[tuple[float, float]]:
    """With their degrees of freedom: of the seeds, then of seeds and rows.

    The more cautious one counts. Satterthwaite's freedom grows when five seeds happen to agree, and
    would otherwise let a second source of noise narrow the interval.
    """
    variance, df = spread or Spread((estimate.sd or 0) ** 2, estimate.n - 1)
    seeds = variance / estimate.n
    errors = [(math.sqrt(seeds), float(df))]
    if estimate.rows_se and estimate.rows_df:
        rows = estimate.rows_se**2
        both_df = (seeds + rows) ** 2 / (seeds**2 / df + rows**2 / estimate.rows_df)
        errors.append((math.sqrt(seeds + rows), both_df))
    return errors


def wilson(share: float, size: float) -> tuple[float, float]:
    """Wilson's interval. For a mean of values from 0 to 1, it errs on the wide side."""
    z = float(scipy.special.ndtri(1 - LEVEL / 2))
    centre = share + z**2 / (2 * size)
    margin = z * math.sqrt(share * (1 - share) / size + (z / (2 * size)) ** 2)
    scale = 1 + z**2 / size
    low, high = max(0.0, (centre - margin) / scale), min(1.0, (centre + margin) / scale)
    return min(share, low), max(share, high)


def quantile(df: float, share: float) -> float:
    return float(scipy.special.stdtrit(df, share))


def share_below(df: float, t: float) -> float:
    return float(scipy.special.stdtr(df, t))


def _with_rows(estimate: Estimate, variance: float, clusters: int, df: float) -> Estimate:
    rows_se = math.sqrt(variance)
    return replace(estimate, noise="seeds and rows", rows_se=rows_se, clusters=clusters, rows_df=df)


def _rows_variance(influence: Floats, clusters: int, of_seeds: float) -> float:
    """b/C: the jackknife's variance of the seeds' mean, less the interaction's part in it."""
    n = len(influence)
    values = influence.astype(np.float64)
    mean = values.mean(0)

    def jackknife(changes: Floats) -> float:
        squares = (changes**2).sum() - (changes.sum(-1) ** 2).sum() / clusters
        return float(squares) * (clusters - 1) / clusters

    whole, interaction = jackknife(mean), jackknife(values - mean) / (n * (n - 1))
    # Runs that collapse to different classes disagree on every row and yet score alike. Their
    # spread then holds next to none of the interaction, and taking it off would leave nothing.
    variance = max(whole - interaction, whole / 2 - of_seeds)
    return variance if variance > NOTHING**2 else 0.0
