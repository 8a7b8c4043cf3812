"""Estimates configs' true scores from runs that cover their seeds unevenly.

    warp(score(config, seed)) = f(config) + effect(seed) + noise

f is a Gaussian process: configs with near settings score alike, as far as the runs bear that out.
Its reach and its size against the noise are averaged over, each weighted by its likelihood. A lucky
run is thus drawn toward its neighbours. The warp draws in the worse half of the scores as far as is
likeliest, so that a cliff neither passes for noise nor drags down the peak beside it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from despur.config.space import Space, Values
from despur.metrics.evaluator import Floats
from despur.search.positions import Positions

# For each kernel: how far likeness reaches, as a share of a setting's range, and the variance that
# a config shares with no neighbour, against 1 that it does. With the last, neighbours say little.
_REACHES = np.array([1, 0.5, 0.25, 0.12, 0.4, 0.4])
_NUGGETS = np.array([0.003, 0.003, 0.003, 0.003, 0.1, 10])
# f's variance, in units of the noise's.
_RATIOS = 0.6 * 3.0 ** np.arange(9)
# The variance of f's level, in units of f's. It is so wide that the runs alone decide.
_LEVEL = 1000
# Where a warp turns logarithmic, in shares of the scores' range. The first hardly warps.
_WIDTHS = np.array([1000, 0.3, 0.1, 0.03, 0.01])
# Before any run, the ends of the ranges are expected to score this many deviations lower.
_END_PENALTY = 0.5
# The variance of a seed's effect, in units of the noise's, unless the runs show it to be larger.
_SEED_VARIANCE = 0.3
_LEAST_FREEDOM = 4
_LEAST_WEIGHT = 0.03

MOST_ESTIMATED = 80
"""The configs to estimate at once, since the cost grows as their cube."""

Scores = Sequence[Sequence[float | None]]
"""Each config's, from seed 0 on. None is a run that ended badly."""


@dataclass(frozen=True)
class Belief:
    """About some rows' true scores, as warped."""

    means: Floats
    variances: Floats
    covariance: Floats
    """Between each row and each of the first rows."""
    noise: float
    """The variance of one run."""

    def error_between(self, i: int, j: int) -> float:
        variance = self.variances[i] + self.variances[j] - 2 * self.covariance[i, j]
        return math.sqrt(max(0, variance))

    def after_run(self, i: int) -> "Belief":
        """As sure as it will be once a run of this row has ended, whatever that scores."""
        shared = self.covariance[:, i] / math.sqrt(self.variances[i] + self.noise)
        covariance = self.covariance - np.outer(shared, shared[: self.covariance.shape[1]])
        variances = np.maximum(0, self.variances - shared**2)
        return Belief(self.means, variances, covariance, self.noise)


class Model:
    """The noise's variance has Jeffreys' prior. With the runs' precision as L Lᵀ, one
    eigendecomposition of Lᵀ K L serves every ratio and warp of a kernel K."""

    def __init__(
        self, positions: Positions, rows: Floats, scores: Scores, *, paired: bool = True
    ) -> None:
        """Unless `paired`, the scores are differences from another config's. Then seeds have no
        effect, nothing is warped, and no place is favoured."""
        self._positions, self._rows, self._paired = positions, rows, paired
        table, present = _table(scores)
        runs = table[present]
        freedom = max(1, len(runs) - 1)
        self.knows_noise = freedom >= _LEAST_FREEDOM
        self._middle = float(np.median(runs))
        self._varies = bool(np.ptp(runs) > 1e-10)

        widths = _WIDTHS * (np.ptp(runs) if self._varies else 1)
        tables, jacobians = _warped((table - self._middle) * present, widths if paired else None)
        scales = tables[:, present].std(axis=1) if self._varies else np.ones(len(tables))
        tables = (tables / scales[:, None, None] - self._prior(rows)[:, None]) * present
        seed_variance = _seed_variance(table, present) if paired else 0
        root, sums, squares = _without_seed_effects(tables, present, seed_variance)

        kernels = _kernels(positions.distances(rows, rows), _REACHES, _NUGGETS)
        eigenvalues, bases = np.linalg.eigh(root.T @ (kernels + _LEVEL) @ root)
        # From here on the axes are kernel, warp, ratio and component, as far as an array has them.
        z = sums @ bases
        growth = 1 + _RATIOS[:, None] * eigenvalues[:, None, :]
        residual = np.maximum(1e-9, squares[:, None] - z**2 @ (1 - 1 / growth).mT)
        # The wide level would otherwise count against the larger ratios.
        volume = np.log(growth).sum(axis=2) - np.log(_RATIOS)
        likelihood = -(volume[:, None, :] + freedom * np.log(residual)) / 2
        likelihood += (jacobians - freedom * np.log(scales))[:, None]
        weights = np.exp(likelihood - likelihood.max())

        warp = int(weights.sum(axis=(0, 2)).argmax())
        weights = weights[:, warp]
        self._kept = kept = weights.sum(axis=1) > _LEAST_WEIGHT * weights.sum()
        self._width, self._scale = widths[warp], scales[warp]
        self._weights = weights[kept] / weights[kept].sum()
        self._noise = self._weights * residual[kept, warp] / max(1, freedom - 2)
        self._bases, self._z = root @ bases[kept], z[kept, warp]
        self._gain = _RATIOS[:, None] / growth[kept]

    def belief(self, more: Floats | None = None, related: int = 0) -> Belief:
        """About the model's rows and then `more`, of which the first `related` get a covariance."""
        rows = self._rows if more is None else np.vstack([self._rows, more])
        fitted, first = len(self._rows), len(self._rows) + related
        nuggets, weights = _NUGGETS[self._kept], self._weights.ravel()
        distances = self._positions.distances(rows, rows[:first])
        kernels = _kernels(distances, _REACHES[self._kept], nuggets) + _LEVEL
        spread = kernels[:, :, :fitted] @ self._bases
        means = ((self._gain * self._z[:, None, :]) @ spread.mT).reshape(len(weights), -1)
        mean = weights @ means
        apart = means - mean

        signal = self._noise * _RATIOS
        explained = spread * (signal[:, :, None] * self._gain).sum(axis=1)[:, None, :]
        priors = signal.sum(axis=1)
        covariance = (priors[:, None, None] * kernels - explained @ spread[:, :first].mT).sum(0)
        covariance += (apart.T * weights) @ apart[:, :first]
        variances = priors @ (1 + _LEVEL + nuggets) - (explained * spread).sum(axis=(0, 2))
        variances = np.maximum(0, variances + weights @ apart**2)

        mean = (mean + self._prior(rows)) * self._scale + self._middle
        # Rounded, so that the last digits of a machine's arithmetic break no tie.
        mean, square = np.round(mean, 9), self._scale**2
        return Belief(mean, variances * square, covariance * square, self._noise.sum() * square)

    def unwarped(self, mean: float) -> float:
        below = self._middle - mean
        if below <= 0 or not self._paired:
            return mean
        return float(self._middle - self._width * math.expm1(below / self._width))

    def _prior(self, rows: Floats) -> Floats:
        centrality = self._positions.centrality(rows)
        if not (self._paired and self._varies and centrality.size):
            return np.zeros(len(rows))
        prior: Floats = _END_PENALTY * (centrality.mean(axis=1) - 1)
        return prior


def estimate(space: Space, configs: Sequence[Values], scores: Scores) -> Floats:
    """Numbers that rank the configs by their true scores."""
    positions = Positions(space)
    return Model(positions, positions.of(configs), scores).belief().means


def prediction_error(space: Space, configs: Sequence[Values], scores: Floats) -> float:
    """The mean squared error in predicting each config's one score from the others'.

    It is taken at the kernel and the ratio that make it least.
    """
    positions = Positions(space)
    rows = positions.of(configs)
    kernels = _kernels(positions.distances(rows, rows), _REACHES, _NUGGETS)
    eigenvalues, bases = np.linalg.eigh(kernels + _LEVEL)
    # The axes are kernel, ratio and component. These are the inverse covariance's eigenvalues.
    inverse = 1 / (1 + _RATIOS[:, None] * eigenvalues[:, None, :])
    weighted = (inverse * (scores @ bases)[:, None, :]) @ bases.mT
    diagonal = inverse @ (bases**2).mT
    return float(np.mean((weighted / diagonal) ** 2, axis=2).min())


def _table(scores: Scores) -> tuple[Floats, np.ndarray]:
    """Configs by seeds, and where it has a run."""
    table = np.zeros((len(scores), max(map(len, scores))))
    present = np.zeros_like(table, bool)
    for i, row in enumerate(scores):
        table[i, : len(row)] = [math.nan if score is None else score for score in row]
        present[i, : len(row)] = True
    is_out = np.isnan(table).any(axis=1, keepdims=True)
    if is_out.any():
        # A config with a run that ended badly can't win, so all its runs count as the worst. They
        # count as no worse, since the best settings often lie just short of divergence.
        sound = table[present & ~is_out]
        table[present & is_out] = sound.min() - (0 if np.ptp(sound) else 1e-3)
    return table, present


def _warped(table: Floats, widths: Floats | None) -> tuple[Floats, Floats]:
    """For each width, the table with what is below zero drawn in, and that map's log Jacobian."""
    if widths is None:
        return table[None], np.zeros(1)
    logarithms = np.log1p(np.maximum(0, -table) / widths[:, None, None])
    return np.maximum(0, table) - widths[:, None, None] * logarithms, -logarithms.sum(axis=(1, 2))


def _seed_variance(table: Floats, present: np.ndarray) -> float:
    """From the configs that have two seeds in a row: the steps' means against their scatter."""
    both = present[:, 1:]
    counts = both.sum(axis=0)
    if (freedom := counts.sum() - len(counts)) < 1:
        return _SEED_VARIANCE
    steps = np.diff(table, axis=1) * both
    means = steps.sum(axis=0) / counts
    scatter = (((steps - means) * both) ** 2).sum() / freedom
    shown = np.mean(means**2 / max(scatter, 1e-12) - 1 / counts)
    return float(np.clip(shown, _SEED_VARIANCE, 1e4))


def _without_seed_effects(
    tables: Floats, present: np.ndarray, seed_variance: float
) -> tuple[Floats, Floats, Floats]:
    """With the effects integrated out: L, and for each table L⁻¹ of its sums, and its squares."""
    shrinkage = seed_variance / (1 + seed_variance * present.sum(axis=0))
    shared = present * shrinkage
    root = np.linalg.cholesky(np.diag(present.sum(axis=1)) - shared @ present.T)
    by_seed = tables.sum(axis=1)
    sums = tables.sum(axis=2) - by_seed @ shared.T
    squares = (tables**2).sum(axis=(1, 2)) - by_seed**2 @ shrinkage
    return root, np.linalg.solve(root, sums.T).T, squares


def _kernels(distances: Floats, reaches: Floats, nuggets: Floats) -> Floats:
    """Matérn 5/2. Half is the settings' separate effects, which few runs can show among many."""
    settings, *shape = distances.shape
    kernels = nuggets[:, None, None] * np.eye(*shape)
    if not settings:
        return kernels + 1
    for kernel, reach in zip(kernels, reaches, strict=True):
        scaled = distances * (5**0.5 / reach)
        alike = (1 + scaled * (1 + scaled / 3)) * np.exp(-scaled)
        kernel += (alike.prod(axis=0) + alike.mean(axis=0)) / 2
    return kernels
