"""Whether a classifier's predictions show that it learnt nothing."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Collapse = Literal["one class", "chance", "no"]

_NEXT_TO_CHANCE = 0.05
"""As a share of chance's own accuracy."""
_FAR_FROM_CHANCE = 0.25
"""As a share of the way from chance to 1. A split may be too small to prove even this."""
_STANDARD_ERRORS, _NEARLY_ALL = 2, 0.95


def collapse_of(
    answers: NDArray[Any], predictions: NDArray[Any], right: NDArray[np.bool_]
) -> Collapse | None:
    """None if the rows have only one answer.

    It goes by balanced accuracy, which is 1 over the number of labels for any model that ignores
    the text, however uneven the labels are. A model far below that has learnt something, such as
    a shortcut that these rows defy.
    """
    _, label, sizes = np.unique(answers, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    recalls, chance = np.bincount(label, right) / sizes, 1 / len(sizes)
    error = np.sqrt(np.sum(recalls * (1 - recalls) / sizes)) * chance
    noise = min(_STANDARD_ERRORS * error, _FAR_FROM_CHANCE * (1 - chance))
    if abs(recalls.mean() - chance) > max(_NEXT_TO_CHANCE * chance, noise):
        return "no"
    commonest = np.unique(predictions, return_counts=True)[1].max()
    return "one class" if commonest >= _NEARLY_ALL * len(predictions) else "chance"


def on_every_split(collapses: Iterable[Collapse | None]) -> Collapse:
    """A model that learnt only a shortcut is at chance on one split, and has not collapsed."""
    kinds = set(collapses) - {None}
    if not kinds or "no" in kinds:
        return "no"
    return "chance" if "chance" in kinds else "one class"
