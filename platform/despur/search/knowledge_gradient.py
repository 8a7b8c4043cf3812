"""What one more run is worth: the expected rise in the best estimate, once its score is known.

Only a config that has been run can win, so the best is taken over those and the run's own config.
"""

import math

import numpy as np

from despur.metrics.evaluator import Floats
from despur.search.estimates import Belief
from despur.search.positions import Positions

_RIVALS = 12
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
# So many candidates are drawn anywhere, and as many again near the best configs.
_DRAWS, _BEST, _STEPS = 48, 3, (0.05, 0.15, 0.3)


def candidates(
    positions: Positions, best_first: Floats, tried: Floats, chance: np.random.Generator
) -> Floats:
    """Rows for new configs, none twice and none among `tried`."""
    shape = (_DRAWS, tried.shape[1])
    near = chance.choice(positions.shares(best_first[:_BEST]), _DRAWS)
    near += chance.normal(size=shape) * chance.choice(_STEPS, (_DRAWS, 1))
    drawn = positions.at_shares(np.vstack([chance.random(shape), np.clip(near, 0, 1)]))
    keys = np.round(np.nan_to_num(np.vstack([tried, drawn]), nan=-1), 9)
    firsts = np.sort(np.unique(keys, axis=0, return_index=True)[1]) - len(tried)
    return drawn[firsts[firsts >= 0]]


def knowledge_gradient(belief: Belief, may_win: np.ndarray) -> Floats:
    """For each of the belief's rows. `may_win` are some of those that have a covariance."""
    rivals = may_win[np.argsort(-belief.means[may_win], kind="stable")[:_RIVALS]]
    behind = belief.means - belief.means[rivals[0]]
    # The axes are the row that is run, the row whose estimate moves, and the run's luck.
    levels = np.column_stack([np.tile(behind[rivals], (len(behind), 1)), behind])
    slopes = np.column_stack([belief.covariance[:, rivals], belief.variances])
    slopes /= np.sqrt(belief.variances + belief.noise)[:, None]
    best = (levels[:, :, None] + slopes[:, :, None] * _NODES).max(axis=1)
    # The quadrature misses remote chances, which are all that is left late in a search.
    remote = _expected_gain(behind, np.abs(slopes[:, -1] - slopes[:, 0]))
    gains: Floats = np.maximum(best @ _WEIGHTS / _WEIGHTS.sum(), remote)
    return gains


def chance_above_zero(belief: Belief) -> Floats:
    return _normal_below(belief.means / np.sqrt(belief.variances + 1e-24))


def _normal_below(z: Floats) -> Floats:
    # `status` imports this module, and would start more slowly with SciPy's.
    return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in z.tolist()])


def _expected_gain(mean: Floats, deviation: Floats) -> Floats:
    """The mean of max(0, x), for a normal x."""
    z = mean / (deviation + 1e-12)
    density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    gain: Floats = mean * _normal_below(z) + deviation * density
    return gain
