"""What the training loop and the terms know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.models.hardware import Precision
from despur.targets.base import Target


@dataclass(frozen=True)
class Output:
    target: Target
    embedded: Callable[[], Tensor]
    features_nd: Tensor
    """Z, the vector that the head reads, in fp32: the state at [CLS] or the end, or the mean."""
    outputs_nk: Tensor
    """What the head's last layer gives. It has no columns if the target has no outputs."""
    states: Callable[[], Tensor]
    """Computes the last layer's state at every token (t × d), which most methods never need."""
    last_input_nh: Tensor | None = None
    """What the layer that gives the logits reads."""
    frozen_td: Tensor | None = None
    """What the frozen layers gave, if the pass began there."""

    @property
    def logits_nc(self) -> Tensor:
        """The class logits."""
        return self.target.class_logits(self.outputs_nk)

    @property
    def embedded_td(self) -> Tensor:
        """T, the embedding layer's output for each token."""
        return self.embedded()

    def split(self, first: Batch) -> tuple["Output", "Output"]:
        """Of `first.followed_by(second)`: each batch's own."""
        rows, tokens, states = len(first), len(first.ids_t), cache(self.states)

        def part(its_rows: slice, its_tokens: slice) -> Output:
            return Output(
                self.target,
                lambda: self.embedded()[its_tokens],
                self.features_nd[its_rows],
                self.outputs_nk[its_rows],
                lambda: states()[its_tokens],
                None if self.last_input_nh is None else self.last_input_nh[its_rows],
            )

        return part(slice(rows), slice(tokens)), part(slice(rows, None), slice(tokens, None))


class Model(ABC):
    """An encoder with a head, which classifies rows unless a subclass says otherwise."""

    target: Target
    parameters: dict[str, Tensor]
    """Under the names that the library's sequence classification model uses."""
    prefix: str
    """What the names of the encoder's parameters start with."""
    width: int
    embedding_width: int
    precision: Precision

    differentiable_embeddings = False
    """Whether T carries a gradient even when the embedding layer is frozen."""
    differentiable_frozen = False
    """The same for the frozen layers' states."""
    has_boundary = False
    """Whether a pass can begin above the frozen layers, from states that were computed earlier."""
    reads_first_token = True
    training = True
    into_head: Callable[[Tensor], Tensor] | None = None
    """If set, the head's first dense layer reads this function of its usual input."""

    def __call__(self, batch: Batch) -> Output:
        if not self.has_boundary or (self.differentiable_embeddings and self.training):
            return self.whole(batch)
        if (frozen := batch.frozen_states()) is None:
            with torch.no_grad():
                frozen = self.frozen_output(batch)
        return self.above(
            batch, frozen.requires_grad_(self.differentiable_frozen and self.training)
        )

    @abstractmethod
    def whole(self, batch: Batch) -> Output:
        """The pass through every layer."""

    def frozen_output(self, batch: Batch) -> Tensor:
        """The frozen layers' state at each token, or for each row if the head needs no more."""
        raise NotImplementedError

    def above(self, batch: Batch, frozen: Tensor) -> Output:
        raise NotImplementedError

    @abstractmethod
    def weights(self) -> dict[str, Tensor]:
        """Everything that the library needs to load the model, with the whole vocabulary."""

    def stored(self) -> dict[str, Tensor]:
        """What a study keeps of the model: its `weights`, or only its changes."""
        return self.weights()

    def trained(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.parameters.items() if p.requires_grad}

    def in_head(self, name: str) -> bool:
        return not name.startswith(self.prefix) or ".pooler." in name

    def losses(self, output: Output, batch: Batch) -> Tensor:
        """The task loss of each row."""
        return self.target.losses(output.outputs_nk, batch)

    def predict(self, batches: Iterable[Batch]) -> Any:
        """In the order of the split, each row's outputs."""
        rows, outputs = zip(*((b.rows_n, self(b).outputs_nk) for b in batches), strict=True)
        return torch.cat(outputs).float().cpu().numpy()[np.argsort(np.concatenate(rows))]

    def all_finite(self, outputs: Any) -> bool:
        return bool(np.isfinite(outputs).all())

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
