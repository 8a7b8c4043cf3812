"""What a term gets if it refits the head's last layer once training is over."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats


def _likeliest(logits_nc: Floats) -> Integers:
    return np.asarray(logits_nc.argmax(1))


@dataclass(frozen=True)
class HeldOut:
    """Rows that the encoder didn't train on."""

    inputs_nh: Floats
    """What the last layer reads."""
    labels_n: Integers
    groups_n: Integers | None = None
    score: Callable[[Integers], float] | None = None
    """Of each row's predicted class, by the job's `select`. More is better."""
    decide: Callable[[Floats], Integers] = _likeliest
    """Each row's class, from a layer's logits."""
    positive: int | None = None
