"""How a head's outputs become a decision, and how near each row is to another one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from despur.metrics.decisions import logit, sigmoids_say_yes, winning_outputs
from despur.metrics.evaluator import Floats


class Boundary(Protocol):
    @property
    def threshold(self) -> float | None: ...

    @property
    def added_outputs(self) -> list[int]:
        """Those whose probabilities are added up, to be held against the threshold."""

    def says_yes(self, outputs_nk: Floats) -> NDArray[np.bool_]:
        """Whether each output is part of the row's answer."""

    def distances(self, outputs_nk: Floats) -> Floats:
        """How far each of a row's outputs may move before a decision can change."""


@dataclass(frozen=True)
class Sigmoids:
    """Each of these outputs decides for itself."""

    outputs: Sequence[int]
    threshold: float | None = None

    @property
    def added_outputs(self) -> list[int]:
        return []

    def says_yes(self, outputs_nk: Floats) -> NDArray[np.bool_]:
        return sigmoids_say_yes(outputs_nk, self.threshold)

    def distances(self, outputs_nk: Floats) -> Floats:
        return np.asarray(abs(outputs_nk[:, [*self.outputs]] - logit(self.threshold or 0.5)).min(1))


@dataclass(frozen=True)
class Softmax:
    """The likeliest output or class wins, or the positive class if it reaches the threshold."""

    class_of_output: Sequence[int]
    positive: int | None = None
    threshold: float | None = None

    @property
    def added_outputs(self) -> list[int]:
        return [output for output, c in enumerate(self.class_of_output) if c == self.positive]

    def says_yes(self, outputs_nk: Floats) -> NDArray[np.bool_]:
        classes_k = np.array(self.class_of_output)
        winners_n = winning_outputs(outputs_nk, classes_k, self.positive, self.threshold)
        return np.asarray(winners_n[:, None] == np.arange(outputs_nk.shape[1]))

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


def _total(logits_nk: Floats) -> Floats:
    return np.asarray(np.logaddexp.reduce(logits_nk, 1))


def _lead(rivals: Sequence[Floats] | Floats) -> Floats:
    """Of the highest over the next, in each row. One that has no rival leads without bound."""
    ordered_kn = np.sort([np.full_like(rivals[0], -np.inf), *rivals], 0)
    return np.asarray(ordered_kn[-1] - ordered_kn[-2])
