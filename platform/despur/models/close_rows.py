"""Scores again, in fp32, the rows whose decision bf16's rounding could have changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from despur.metrics.classification import logit
from despur.metrics.evaluator import Floats

_FEWEST_CHECKED = 32
_SAFETY = 4


@dataclass(frozen=True)
class Sigmoids:
    """Each of these outputs decides for itself."""

    outputs: Sequence[int]
    threshold: float | None = None

    def distances(self, outputs_nk: Floats) -> Floats:
        """How far each of a row's outputs may move before a decision can change."""
        return np.asarray(abs(outputs_nk[:, [*self.outputs]] - logit(self.threshold or 0.5)).min(1))


@dataclass(frozen=True)
class Softmax:
    """The likeliest output or class wins, or the positive class if it reaches the threshold."""

    class_of_output: Sequence[int]
    positive: int | None = None
    threshold: float | None = None

    def distances(self, outputs_nk: Floats) -> Floats:
        """Half of the narrowest lead, since one side may rise while the other falls."""
        classes_k = np.array(self.class_of_output)
        totals = {c: _total(outputs_nk[:, classes_k == c]) for c in set(self.class_of_output)}
        if self.threshold is None:
            leads = [_lead(outputs_nk.T), _lead([*totals.values()])]
        else:
            is_positive_k, positive_n = classes_k == self.positive, totals.pop(self.positive or 0)
            odds_n = positive_n - _total(outputs_nk[:, ~is_positive_k])
            leads = [abs(odds_n - logit(self.threshold)), _lead([*totals.values()])]
            leads += [_lead(outputs_nk.T[side_k]) for side_k in (is_positive_k, ~is_positive_k)]
        return np.asarray(np.min(leads, 0) / 2)


Boundary = Sigmoids | Softmax


class Rescorer:
    """How much bf16 errs depends on the model, so this learns it from the rows that it checks.

    A row is close if it lies within four times the largest error seen of a change of decision.
    """

    def __init__(self) -> None:
        self.checked, self._largest_error = 0, 0.0

    def pays_for(self, rows: int) -> bool:
        """Whether a pass in bf16 saves more than checking its first rows costs."""
        return rows > 2 * (_FEWEST_CHECKED - self.checked)

    def rescored(
        self, rough_nk: Floats, boundary: Boundary, exact: Callable[[NDArray[np.bool_]], Floats]
    ) -> Floats:
        """`exact` gives the outputs, in fp32, of the rows that it is given a mask for."""
        with np.errstate(invalid="ignore"):
            distances_n = np.where(np.isfinite(rough_nk).all(1), boundary.distances(rough_nk), 0)
        outputs_nk, is_rough_n = rough_nk.copy(), np.ones(len(rough_nk), bool)
        is_close_n = distances_n <= _SAFETY * self._largest_error
        is_close_n[np.argsort(distances_n)[: max(0, _FEWEST_CHECKED - self.checked)]] = True
        while is_close_n.any():
            outputs_nk[is_close_n] = exact(is_close_n)
            errors = np.nan_to_num(abs(outputs_nk[is_close_n] - rough_nk[is_close_n]), nan=np.inf)
            self._largest_error = max(self._largest_error, float(errors.max()))
            self.checked += int(is_close_n.sum())
            is_rough_n &= ~is_close_n
            is_close_n = is_rough_n & (distances_n / _SAFETY <= self._largest_error)
        return outputs_nk


def _total(logits_nk: Floats) -> Floats:
    return np.asarray(np.logaddexp.reduce(logits_nk, 1))


def _lead(rivals: Sequence[Floats] | Floats) -> Floats:
    """Of the highest over the next, in each row. One that has no rival leads without bound."""
    ordered_kn = np.sort([np.full_like(rivals[0], -np.inf), *rivals], 0)
    return np.asarray(ordered_kn[-1] - ordered_kn[-2])
