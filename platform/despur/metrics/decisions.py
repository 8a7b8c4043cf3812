"""How outputs become a decision, for a study's metrics and an exported model's answers alike."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.measures import log_odds


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoids_say_yes(outputs_nk: NDArray[Any], threshold: float | None) -> NDArray[np.bool_]:
    return outputs_nk >= logit(threshold) if threshold else outputs_nk > 0


def winning_outputs(
    outputs_nk: NDArray[Any], labels_k: Integers, positive: int | None, threshold: float | None
) -> Integers:
    """Of a softmax, each row's likeliest. `labels_k` is the label that each output counts as.

    A threshold first settles whether that is one of the positive label's outputs, or another.
    """
    if threshold is not None:
        flagged_n = log_odds(label_logits(outputs_nk, labels_k))[:, positive] >= logit(threshold)
        outputs_nk = np.where(flagged_n[:, None] == (labels_k == positive), outputs_nk, -np.inf)
    return np.asarray(outputs_nk.argmax(1))


def label_logits(outputs_nk: NDArray[Any], labels_k: Integers) -> NDArray[Any]:
    """A label's probability is the sum of its outputs'."""
    if np.array_equal(labels_k, np.arange(outputs_nk.shape[1])):
        return outputs_nk
    parts = (outputs_nk[:, labels_k == label] for label in range(labels_k.max() + 1))
    with np.errstate(invalid="ignore"):
        return np.column_stack([np.logaddexp.reduce(part_nk, axis=1) for part_nk in parts])
