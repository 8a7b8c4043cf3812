"""How a term asks for a model that is trained before the run, such as a biased model or a teacher.

The term gets that model's logits on every row of `train`. They depend only on the recipe, the seed
and the run's `train` settings, so runs share them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from despur.data.parts import Text
from despur.data.tokens import Integers, Tokens
from despur.models.pretrained import Pretrained
from despur.terms.auxiliary.weak_learner import WeakLearner

Logits = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class FineTuned:
    """Plain fine-tuning. What is None is as in the run itself."""

    rows: int | None = None
    """It trains on this many rows, drawn by the seed."""
    text: Text | None = None
    """It sees only this text of each pair."""
    weak_learner: WeakLearner | None = None
    epochs: float | None = None
    lr: float | None = None


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """A model that needs no training loop."""

    name: str
    """It stands for `fit` where outputs are shared."""
    rows: int | None = None
    fit: Callable[[Tokens, Integers, int, Mask, Pretrained], Logits]
    """Takes the rows, their labels, the number of classes, the rows to fit on, and the encoder."""


@dataclass(frozen=True, kw_only=True)
class Probe:
    """A model on the pretrained encoder's mean state, with logits for `train` and then dev."""

    name: str
    """It stands for `fit` where outputs are shared."""
    fit: Callable[[Tensor, Tensor, int, int, int], Tensor]
    """Takes the states, their labels, how many are `train`'s, the number of classes, and a seed."""
    rows: None = None


Recipe = FineTuned | Fitted | Probe

GROUP_FINDER = "group finder"
"""The name of a recipe whose errors are the attribute, for all the terms of a run."""


@dataclass(frozen=True)
class Prepared:
    logits_nc: Logits
    seen_n: Mask
    """The rows that the model trained on."""
