"""A classifier as the audit of words sees it: rows in, probabilities and decisions out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from despur.metrics.evaluator import Floats
from despur.text.edits import Read, Row, columns_of


@dataclass(frozen=True)
class Scorer:
    labels: Sequence[str]
    watched: Sequence[int]
    """The labels whose probabilities count: the positive one, or else all."""
    threshold: float | None
    """Each watched label is given from this probability up. Without one, the likeliest label is."""
    predict: Callable[[Sequence[Sequence[str]]], Floats]
    read: Read
    _known: dict[Row, Floats] = field(default_factory=dict, init=False)

    def probabilities(self, rows: Sequence[Row]) -> Floats:
        if new := [row for row in dict.fromkeys(rows) if row not in self._known]:
            self._known.update(zip(new, self.predict(columns_of(new)), strict=True))
        return np.array([self._known[row] for row in rows])

    def flipped(self, before_nc: Floats, after_nc: Floats) -> NDArray[np.bool_]:
        if self.threshold is None:
            return np.asarray(before_nc.argmax(1) != after_nc.argmax(1))
        differs_nc = (before_nc >= self.threshold) != (after_nc >= self.threshold)
        return np.asarray(differs_nc[:, self.watched].any(1))

    def shifts(self, before_nc: Floats, after_nc: Floats) -> Floats:
        return np.asarray(np.abs(after_nc - before_nc)[:, self.watched].max(1))

    def by_doubt(self, probabilities_nc: Floats) -> list[int]:
        """The rows' numbers, from the one that is nearest to another decision."""
        odds_nc = log_odds(probabilities_nc)
        if self.threshold is None:
            margins_n = np.ptp(np.sort(odds_nc)[:, -2:], axis=1)
        else:
            margins_n = np.abs(odds_nc[:, self.watched] - logit(self.threshold)).min(1)
        return [int(row) for row in np.argsort(margins_n, kind="stable")]


def log_odds(probabilities: Floats) -> Floats:
    return np.asarray(logit(probabilities.clip(1e-12, 1 - 1e-12)))
