"""Estimates configs' true scores from runs that cover their seeds unevenly.

    score(config, seed) = effect(seed) + f(config) + noise

Each seed's effect is free, so configs are compared only on the seeds that they share. f is a
Gaussian process: configs with near settings score alike, as far as the runs bear that out. Its
reach and its size against the noise are averaged over, each weighted by its likelihood. A lucky run
is thus drawn toward its neighbours, and a posterior doesn't depend on why a config got its seeds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from despur.config.space import Choices, Dimension, Space, Value, Values
from despur.metrics.evaluator import Floats

# How far likeness reaches, as a share of a setting's range, and the share of f's variance that is
# each config's own. With the last, neighbours say nothing.
_KERNELS = ((0.8, 0.01), (0.4, 0.01), (0.2, 0.01), (0.3, 0.3), (1.0, 1.0))
# f's variance, in units of the noise's.
_RATIOS = 0.2 * 3.0 ** np.arange(10)
_LEAST_FREEDOM = 4

MOST_ESTIMATED = 80
"""The configs to estimate at once, since the cost grows as their cube."""


@dataclass(frozen=True)
class Estimates:
    means: Floats
    covariance: Floats | None
    """None while the runs are too few to say how large the noise is."""

    def error(self, i: int) -> float:
        return math.inf if self.covariance is None else math.sqrt(max(0, self.covariance[i, i]))

    def error_between(self, i: int, j: int) -> float:
        if (c := self.covariance) is None:
            return math.inf
        return math.sqrt(max(0, c[i, i] + c[j, j] - 2 * c[i, j]))


def estimate(
    space: Space,
    configs: Sequence[Values],
    scores: Sequence[Sequence[float | None]],
    *,
    paired: bool = True,
) -> Estimates:
    """`scores` holds each config's, from seed 0 on; None is a run that ended badly.

    Unless `paired`, the scores are differences from another config's, and seeds have no effect.
    """
    table, present = _table(scores, paired)
    counts = present.sum(axis=1)
    if paired:
        centred = (table - table.sum(axis=0) / present.sum(axis=0)) * present
        precision = np.diag(counts) - (present / present.sum(axis=0)) @ present.T
    else:
        centred = (table - table.sum() / counts.sum()) * present
        precision = np.diag(counts) - np.outer(counts, counts) / counts.sum()
    freedom = int(counts.sum()) - (table.shape[1] if paired else 1)
    squares, level = float((centred**2).sum()), table.sum() / counts.sum()
    if squares < 1e-20:
        certain = np.zeros_like(precision) if freedom >= _LEAST_FREEDOM else None
        return Estimates(np.full(len(configs), round(level, 9)), certain)

    kernels = _kernels(space, configs)
    f, covariance, noise = _posterior(kernels, precision, centred.sum(axis=1), squares, freedom)
    # f is known only up to a constant, which the mean of all runs fixes.
    centring = np.eye(len(configs)) - counts / counts.sum()
    covariance = centring @ covariance @ centring.T + noise / counts.sum()
    # Rounded, so that the last digits of a machine's arithmetic break no tie.
    means = np.round(centring @ f + level, 9)
    return Estimates(means, covariance if freedom >= _LEAST_FREEDOM else None)


def prediction_error(space: Space, configs: Sequence[Values], scores: Floats) -> float:
    """The mean squared error in predicting each config's one score from the others'.

    It is taken at the kernel and the ratio that make it least.
    """
    # The constant lets each fit find its own mean.
    eigenvalues, bases = np.linalg.eigh(_kernels(space, configs) + 100)
    # The axes are kernel, ratio and component. These are the inverse covariance's eigenvalues.
    inverse = 1 / (1 + _RATIOS[:, None] * eigenvalues[:, None, :])
    weighted = (inverse * (scores @ bases)[:, None, :]) @ bases.transpose(0, 2, 1)
    diagonal = inverse @ (bases**2).transpose(0, 2, 1)
    return float(np.mean((weighted / diagonal) ** 2, axis=2).min())


def _table(scores: Sequence[Sequence[float | None]], paired: bool) -> tuple[Floats, Floats]:
    """Configs by seeds, and where it has a run."""
    table = np.full((len(scores), max(map(len, scores))), math.nan)
    present = np.zeros_like(table)
    for i, row in enumerate(scores):
        table[i, : len(row)] = [math.nan if score is None else score for score in row]
        present[i, : len(row)] = 1
    shifts = np.zeros(table.shape[1])
    for seed in range(1, table.shape[1] if paired else 0):
        gaps = table[:, seed] - table[:, 0]
        shifts[seed] = np.median(known) if len(known := gaps[~np.isnan(gaps)]) else 0
    table -= shifts
    ended_well = table[~np.isnan(table)]
    middle, top = np.median(ended_well), ended_well.max()
    # A run that ended badly counts as a middling one. The best settings often lie just short of
    # those that diverge, and a low score would drag them down.
    table = np.nan_to_num(table, nan=middle)
    # A collapse to chance would pass for noise, so scores far below the rest are drawn in.
    if paired and (width := max(top - middle, (top - ended_well.min()) / 20)):
        below = np.maximum(0, middle - width - table)
        table += below - width * np.log1p(below / width)
    return (table + shifts) * present, present


def _posterior(
    kernels: Floats, precision: Floats, sums: Floats, squares: float, freedom: int
) -> tuple[Floats, Floats, float]:
    """f's mean and covariance, and the noise's variance, which has Jeffreys' prior.

    With precision = R Rᵀ, one eigendecomposition of Rᵀ K R serves every ratio of a kernel K.
    """
    values, vectors = np.linalg.eigh(precision)
    kept = values > 1e-9
    root = vectors[:, kept] * np.sqrt(values[kept])
    spread = kernels @ root
    eigenvalues, bases = np.linalg.eigh(root.T @ spread)
    spread = spread @ bases
    z = ((sums @ root / values[kept]) @ bases)[:, None, :]
    # From here on the axes are kernel, ratio and component.
    growth = 1 + _RATIOS[:, None] * eigenvalues[:, None, :]
    residual = np.maximum(squares - (z**2 * (1 - 1 / growth)).sum(axis=2), 1e-12 * squares)
    likelihood = -(np.log(growth).sum(axis=2) + freedom * np.log(residual)) / 2
    weights = np.exp(likelihood - likelihood.max())
    weights /= weights.sum()

    gain = _RATIOS[:, None] / growth
    means = ((gain * z) @ spread.transpose(0, 2, 1)).reshape(weights.size, -1)
    mean = weights.ravel() @ means
    noise = weights * residual / max(1, freedom - 2)
    explained = ((noise * _RATIOS)[:, :, None] * gain).sum(axis=1)
    within = (noise @ _RATIOS)[:, None, None] * kernels
    within -= (spread * explained[:, None, :]) @ spread.transpose(0, 2, 1)
    between = ((means - mean).T * weights.ravel()) @ (means - mean)
    return mean, within.sum(axis=0) + between, float(noise.sum())


def _kernels(space: Space, configs: Sequence[Values]) -> Floats:
    """Half of each is the settings' separate effects, which few runs can show in a large space."""
    identity = np.eye(len(configs))
    varied = [(key, dimension) for key, dimension in space.items() if dimension.size() > 1]
    if not varied:
        return identity[None]
    squared = np.array([_distances(key, dimension, configs) ** 2 for key, dimension in varied])
    kernels = []
    for reach, share in _KERNELS:
        alike = np.exp(squared / (-2 * reach**2))
        smooth = (1 - share) * (alike.prod(axis=0) + alike.mean(axis=0)) / 2
        kernels.append(smooth + share * identity)
    return np.array(kernels)


def _distances(key: str, dimension: Dimension, configs: Sequence[Values]) -> Floats:
    """From 0 to 1, but configs have nothing in common if the setting is active in only one."""
    active = np.array([key in config for config in configs])
    at = np.array([_position(dimension, c[key]) if key in c else 0.0 for c in configs])
    apart: Floats = np.minimum(1, np.abs(at[:, None] - at))
    return np.where(active[:, None] == active, apart, math.inf)


def _position(dimension: Dimension, value: Value) -> float:
    if isinstance(dimension, Choices):
        numbers = sorted(v for v in dimension.values if isinstance(v, int | float))
        if len(numbers) < len(dimension.values):
            return float(dimension.values.index(value))
        return numbers.index(value) / (len(numbers) - 1)  # type: ignore[arg-type]
    assert isinstance(value, int | float)
    scale = math.log if dimension.log else float
    return (scale(value) - scale(dimension.low)) / (scale(dimension.high) - scale(dimension.low))
