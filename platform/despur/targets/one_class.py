"""Each row has one of several classes: an output for each, a softmax, and its cross-entropy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from despur.targets.base import Target, classifier_config
from despur.targets.boundaries import Softmax

if TYPE_CHECKING:
    from torch import Tensor

    from despur.data.batches import Batch


@dataclass(frozen=True)
class OneClass(Target):
    classes: tuple[str, ...]

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def losses(
        self, outputs_nk: "Tensor", batch: "Batch", class_losses_n: "Tensor | None" = None
    ) -> "Tensor":
        import torch.nn.functional as F

        if class_losses_n is not None:
            return class_losses_n
        assert batch.labels_n is not None
        logits_nc = self.class_logits(outputs_nk)
        return F.cross_entropy(logits_nc, batch.send(batch.labels_n), reduction="none")

    def probabilities(self, outputs_nk: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.exp(outputs_nk - np.logaddexp.reduce(outputs_nk, 1, keepdims=True)))

    def divergences(self, wanted_nk: "Tensor", outputs_nk: "Tensor") -> "Tensor":
        given_nk, wanted_nk = outputs_nk.log_softmax(1), wanted_nk.log_softmax(1)
        return (wanted_nk.exp() * (wanted_nk - given_nk)).sum(1)

    def boundary(self, positive: int | None = None, threshold: float | None = None) -> Softmax:
        return Softmax(range(len(self.outputs)), positive, threshold)

    def config(self, pretrained: Mapping[str, Any]) -> dict[str, Any]:
        return classifier_config(pretrained, self.outputs, "single_label_classification")
