"""What the training loop and the terms know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.batches import Batch
from despur.models.hardware import Precision


@dataclass(frozen=True)
class Output:
    embedded_td: Tensor
    """T, the embedding layer's output for each token."""
    features_nd: Tensor
    """Z, the vector that the head reads, in fp32: the last layer's state at [CLS], or its mean."""
    logits_nc: Tensor
    """It has no columns if the task has no labels."""
    states: Callable[[], Tensor]
    """Computes the last layer's state at every token (t × d), which most methods never need."""
    last_input_nh: Tensor | None = None
    """What the layer that gives the logits reads."""


class Model(ABC):
    """An encoder with a head, which classifies rows unless a subclass says otherwise."""

    parameters: dict[str, Tensor]
    """Under the names that the library's sequence classification model uses."""
    prefix: str
    """What the names of the encoder's parameters start with."""
    width: int
    embedding_width: int
    precision: Precision

    differentiable_embeddings = False
    """Whether T carries a gradient even when the embedding layer is frozen."""
    training = True
    into_head: Callable[[Tensor], Tensor] | None = None
    """If set, the head's first dense layer reads this function of its usual input."""

    @abstractmethod
    def __call__(self, batch: Batch) -> Output: ...

    @abstractmethod
    def weights(self) -> dict[str, Tensor]:
        """Everything that the library needs to load the model, with the whole vocabulary."""

    def in_head(self, name: str) -> bool:
        return not name.startswith(self.prefix) or ".pooler." in name

    def losses(self, output: Output, batch: Batch) -> Tensor:
        """The task loss of each row."""
        assert batch.labels_n is not None
        return F.cross_entropy(output.logits_nc, batch.send(batch.labels_n), reduction="none")

    def predict(self, batches: Iterable[Batch]) -> Any:
        """In the order of the split, each row's logits."""
        rows, logits = zip(*((b.rows_n, self(b).logits_nc) for b in batches), strict=True)
        return torch.cat(logits).float().cpu().numpy()[np.argsort(np.concatenate(rows))]

    def all_finite(self, predictions: Any) -> bool:
        return bool(np.isfinite(predictions).all())

    @contextmanager
    def evaluating(self, precision: Precision | None = None) -> Iterator[None]:
        """A context without dropout or gradients, in which any token may occur."""
        usual = self.precision
        self.training, self.precision = False, precision or usual
        try:
            with torch.no_grad():
                yield
        finally:
            self.training, self.precision = True, usual
