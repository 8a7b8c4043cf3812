"""Means, intervals and tests, over seeds and over clusters of rows.

A mean over S seeds and C clusters has the variance a/S + b/C + e/SC, where a is the seeds' effect,
b the clusters' and e their interaction. The seeds' spread estimates a/S + e/SC. The jackknife over
clusters estimates b/C + e/SC, so the interaction is estimated too and taken off once. A bootstrap
of both at once counts it three times, and takes five seeds' spread for the truth.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

# It loads `special` on first use, which `status` never makes. `stats` is several times as slow.
import scipy
from numpy.typing import NDArray

LEVEL = 0.05
CLAIM = 0.035
"""The corrected p that a claim needs. Seed noise is skewed, so that between arms of unequal spread
Student's test at 0.05 errs in over 6% of studies. At this level it keeps under 5%."""
POWER = 0.8
LEAST_CLUSTERS = 10
# Rounding leaves equal scores this far apart.
_NOTHING = 1e-12

Floats = NDArray[np.floating]
Noise = Literal["seeds", "seeds and rows"]


@dataclass(frozen=True)
class Scores:
    """One arm's runs, on one metric."""

    by_seed: Mapping[int, float]
    influence: Mapping[int, Floats] = field(default_factory=dict)
    """By seed, what `Evaluator.influence` gives for each cluster."""

    def sizes(self) -> "Scores":
        """Each run's distance from zero."""
        signs = {seed: math.copysign(1, value) for seed, value in self.by_seed.items()}
        influence = {seed: signs[seed] * row for seed, row in self.influence.items()}
        return Scores({seed: abs(value) for seed, value in self.by_seed.items()}, influence)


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

    @property
    def flat(self) -> bool:
        """Whether nothing varied, so that the interval's width of zero means nothing."""
        return self.sd is not None and max(self.sd, self.rows_se or 0) < _NOTHING


def estimate(
    values: Sequence[float], influence: Floats | None = None, clusters: int | None = None
) -> Estimate:
    """`influence` is seeds × clusters. `clusters` is how many of them the metric rests on."""
    n, mean = len(values), math.fsum(values) / len(values)
    if n < 2:
        return Estimate(n, mean)
    sd = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (n - 1))
    sd = 0.0 if sd < _NOTHING else sd
    rows_se = None
    if influence is not None:
        clusters = int(influence.any(0).sum()) if clusters is None else clusters
        if clusters >= LEAST_CLUSTERS and np.isfinite(influence).all():
            rows_se = math.sqrt(_rows_variance(influence, clusters, sd**2 / n))
    clusters = None if rows_se is None else clusters
    margins = [_quantile(df, 1 - LEVEL / 2) * se for se, df in _errors(n, sd, rows_se, clusters)]
    wide, narrow = max(margins), margins[0]
    noise: Noise = "seeds" if rows_se is None else "seeds and rows"
    return Estimate(
        n,
        mean,
        sd,
        mean - wide,
        mean + wide,
        noise,
        mean - narrow,
        mean + narrow,
        rows_se,
        clusters,
    )


def summary(scores: Scores) -> Estimate:
    return estimate(list(scores.by_seed.values()), _stacked(scores, list(scores.by_seed)))


def difference(arm: Scores, baseline: Scores) -> Estimate | None:
    """Paired by seed, on the seeds that both have, and by cluster."""
    if not (seeds := [seed for seed in arm.by_seed if seed in baseline.by_seed]):
        return None
    values = [arm.by_seed[seed] - baseline.by_seed[seed] for seed in seeds]
    ours, theirs = _stacked(arm, seeds), _stacked(baseline, seeds)
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return estimate(values)
    return estimate(values, ours - theirs, int((ours.any(0) | theirs.any(0)).sum()))


def paired(arm: Mapping[int, float], baseline: Mapping[int, float]) -> Estimate | None:
    return difference(Scores(arm), Scores(baseline))


def p_value(found: Estimate) -> float | None:
    """Two-sided, against a mean of zero. It is under 0.05 just when the interval leaves zero out.

    The exception is a difference that never varied. Only its sign is evidence, once for each seed.
    """
    if found.sd is None:
        return None
    if abs(found.mean) < _NOTHING:
        return 1.0
    if found.flat:
        return 2.0 ** (1 - found.n)
    errors = _errors(found.n, found.sd, found.rows_se, found.clusters)
    return max(2 * _share_below(df, -abs(found.mean) / se) for se, df in errors if se)


def holm(p_values: Sequence[float], planned: int) -> list[float]:
    """Holm's corrected values. Planned tests that haven't been made yet count as failed."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, i in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (max(planned, len(p_values)) - rank) * p_values[i])
        corrected[i] = min(1.0, highest)
    return corrected


def chance_above_zero(found: Estimate) -> float | None:
    """That one more seed gives a positive value on these rows: Student's predictive law."""
    if not found.sd:
        return None
    return _share_below(found.n - 1, found.mean / (found.sd * math.sqrt(1 + 1 / found.n)))


def detectable(found: Estimate, comparisons: int = 1, seeds: int | None = None) -> float | None:
    """The least true difference that is claimed four times in five, with noise like this."""
    seeds = found.n if seeds is None else seeds
    if found.sd is None or found.flat or seeds < 2:
        return None
    level = CLAIM / max(1, comparisons)
    return max(
        se * _noncentrality(df, _quantile(df, 1 - level / 2))
        for se, df in _errors(seeds, found.sd, found.rows_se, found.clusters)
    )


def _noncentrality(df: float, critical: float) -> float:
    exact = float(scipy.special.nctdtrinc(df, 1 - POWER, critical))
    return exact if 0 < exact < 1e3 else critical + _quantile(df, POWER)


def _quantile(df: float, share: float) -> float:
    return float(scipy.special.stdtrit(df, share))


def _share_below(df: float, t: float) -> float:
    return float(scipy.special.stdtr(df, t))


def _errors(
    n: int, sd: float, rows_se: float | None, clusters: int | None
) -> list[tuple[float, float]]:
    """Standard errors with their degrees of freedom: of the seeds, then of seeds and rows.

    The more cautious one counts. Satterthwaite's freedom grows when five seeds happen to agree, and
    would otherwise let a second source of noise narrow the interval.
    """
    seeds = sd**2 / n
    errors = [(math.sqrt(seeds), n - 1.0)]
    if rows_se and clusters:
        # Clusters' effects have heavy tails, so that each says half as much about their spread.
        rows, freedom = rows_se**2, (clusters - 1) / 2
        df = (seeds + rows) ** 2 / (seeds**2 / (n - 1) + rows**2 / freedom)
        errors.append((math.sqrt(seeds + rows), df))
    return errors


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
    return variance if variance > _NOTHING**2 else 0.0


def _stacked(scores: Scores, seeds: Sequence[int]) -> Floats | None:
    """None unless every one of these seeds has its influence."""
    rows = [scores.influence[seed] for seed in seeds if seed in scores.influence]
    return np.stack(rows) if len(rows) == len(seeds) and len(set(map(len, rows))) == 1 else None
