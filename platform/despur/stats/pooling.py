"""Lets arms that ran the same seeds lend each other their knowledge of the seeds' noise.

Five seeds say little about one arm's spread, and ten arms' say much more. But a pooled variance
flatters an arm that is noisier than the rest, so each arm's own is estimated too (Grubbs 1948),
free of what a seed does to all arms alike.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from despur.stats.intervals import NOTHING, Spread

_OUTLIER = 0.001
_LEAST_ARMS = 3


class Spreads(NamedTuple):
    """Of an arm's differences from the baseline."""

    pooled: Spread
    """That of a two-way analysis of variance, as in Dunnett's test."""
    unpooled: Spread
    """That of the two arms alone, as in Welch's test."""


def spreads(by_arm: Mapping[str, Sequence[float]], baseline: str) -> dict[str, Spreads]:
    """For the arms that can be pooled with the baseline. All have the same seeds, in one order."""
    arms = list(by_arm)
    while len(arms) >= _LEAST_ARMS and baseline in arms:
        scores_as = np.array([by_arm[arm] for arm in arms])
        count, df = len(arms), scores_as.shape[1] - 1
        pairs_aa = (scores_as[:, None] - scores_as).var(-1, ddof=1)
        off_diagonal = pairs_aa + np.eye(count)
        if off_diagonal.min() < NOTHING**2:
            # Two arms that moved as one would pass for noise that is small.
            twins = np.unravel_index(off_diagonal.argmin(), pairs_aa.shape)
            arms.remove(next(arms[i] for i in twins[::-1] if arms[i] != baseline))
            continue
        pooled = float(pairs_aa.sum()) / (count * (count - 1))
        variances_a = np.maximum((pairs_aa.sum(1) - count * pooled / 2) / (count - 2), NOTHING**2)
        # Cochran's (1941) test for one variance that is far above the others.
        ratio = variances_a.max() / np.delete(variances_a, variances_a.argmax()).mean()
        if count * scipy.special.fdtrc(df, df * (count - 1), ratio) < _OUTLIER:
            del arms[variances_a.argmax()]
            continue
        theirs = float(variances_a[arms.index(baseline)])
        return {
            arm: Spreads(Spread(pooled, df * (count - 1)), _welch(ours, theirs, df, count))
            for arm, ours in zip(arms, variances_a.tolist(), strict=True)
            if arm != baseline
        }
    return {}


def _welch(ours: float, theirs: float, df: int, arms: int) -> Spread:
    """The two estimates share the seeds' means, which costs some freedom."""
    total = ours + theirs
    return Spread(total, df * total**2 / (ours**2 + theirs**2 + 2 * ours * theirs / (arms - 1)))
