"""Each row has one of several classes: an output for each, a softmax, and its cross-entropy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from despur.targets.base import Target, classifier_config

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

    def decisions(self, probabilities_nk: NDArray[Any]) -> list[str]:
        names = self.outputs
        return [names[number] for number in probabilities_nk.argmax(1)]

    def config(self, pretrained: Mapping[str, Any]) -> dict[str, Any]:
        return classifier_config(pretrained, self.outputs, "single_label_classification")
