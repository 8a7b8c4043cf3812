"""Scores again, in fp32, the rows whose decision bf16's rounding could have changed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from despur.metrics.evaluator import Floats
from despur.targets.boundaries import Boundary

_FEWEST_CHECKED = 32
_SAFETY = 4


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
