"""Each output says yes or no by a sigmoid of its own: a multi-label or a one-logit model.

A row's loss is the mean, over the outputs that have labels, of their binary cross-entropies.
Terms, groups and thresholds are about one output, z. Its class logits are 0 for no and z for yes,
whose softmax is sigmoid(z).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from despur.targets.base import Array, Target, classifier_config
from despur.targets.boundaries import Sigmoids

if TYPE_CHECKING:
    from torch import Tensor

    from despur.data.batches import Batch

MULTI_LABEL = "multi_label_classification"


@dataclass(frozen=True)
class SeveralLabels(Target):
    names: tuple[str, ...]
    """Of the outputs."""
    positive: int | None = None
    """The output that the classes are about."""
    classes: tuple[str, ...] = ()
    """The data's two labels for that output."""
    yes: int = 1
    """Which of the two means yes."""
    columns: tuple[int, ...] = ()
    """If the data has several label columns, each one's output."""

    has_sigmoids = True

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.names

    @property
    def unlabelled(self) -> list[int]:
        labelled = self.columns or (self.positive,)
        return [output for output in range(len(self.names)) if output not in labelled]

    def class_logits(self, outputs: Array) -> Array:
        if self.positive is None:
            return outputs[..., :0]
        shape = (*outputs.shape[:-1], 2)
        if isinstance(outputs, np.ndarray):
            pair = np.zeros(shape, outputs.dtype)
        else:
            pair = outputs.new_zeros(shape)
        pair[..., self.yes] = outputs[..., self.positive]
        return pair

    def with_class_logits(self, outputs: Array, logits: Array) -> Array:
        changed = outputs.copy() if isinstance(outputs, np.ndarray) else outputs.clone()
        changed[..., self.positive] = logits[..., self.yes] - logits[..., 1 - self.yes]
        return changed

    def predictions(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Class logits, or with several label columns the output for each."""
        if self.columns:
            return outputs[:, list(self.columns)]
        return self.class_logits(outputs)

    def losses(
        self, outputs_nk: "Tensor", batch: "Batch", class_losses_n: "Tensor | None" = None
    ) -> "Tensor":
        import torch.nn.functional as F

        if self.columns:
            assert batch.columns_nk is not None
            labelled, is_yes_nk = np.array(self.columns), batch.columns_nk
        else:
            assert batch.labels_n is not None
            labelled, is_yes_nk = np.array([self.positive]), batch.labels_n[:, None] == self.yes
        losses_nk = F.binary_cross_entropy_with_logits(
            outputs_nk.index_select(1, batch.send(labelled)),
            batch.send(is_yes_nk.astype(np.float32)),
            reduction="none",
        )
        if class_losses_n is not None:
            is_positive_k = batch.send(labelled == self.positive)
            losses_nk = class_losses_n[:, None].where(is_positive_k, losses_nk)
        return losses_nk.mean(1)

    def probabilities(self, outputs_nk: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.exp(-np.logaddexp(0, -outputs_nk)))

    def divergences(self, wanted_nk: "Tensor", outputs_nk: "Tensor") -> "Tensor":
        """Summed over the outputs."""
        import torch.nn.functional as F

        p_nk = wanted_nk.sigmoid()
        cross_nk = F.binary_cross_entropy_with_logits(outputs_nk, p_nk, reduction="none")
        entropy_nk = F.binary_cross_entropy_with_logits(wanted_nk, p_nk, reduction="none")
        return (cross_nk - entropy_nk).sum(1)

    def boundary(self, positive: int | None = None, threshold: float | None = None) -> Sigmoids:
        if threshold is not None and not self.columns and positive not in (None, self.yes):
            threshold = 1 - threshold
        outputs = range(len(self.names)) if self.positive is None else [self.positive]
        return Sigmoids(self.columns or outputs, threshold)

    def kept_head_note(self, trained: Target) -> str:
        if self.columns:
            return super().kept_head_note(trained)
        output, yes = self.names[self.positive or 0], self.classes[self.yes]
        return f"The model keeps its head, whose output {output!r} means the label {yes!r}."

    def config(self, pretrained: Mapping[str, Any]) -> dict[str, Any]:
        # The library gives a single output a sigmoid whether or not its config says so.
        problem_type = pretrained.get("problem_type") if len(self.names) == 1 else MULTI_LABEL
        return classifier_config(pretrained, self.names, problem_type)

    def of_classes(self) -> "SeveralLabels":
        return replace(self, columns=())

    def identity(self) -> dict[str, Any]:
        return {
            "outputs": len(self.names),
            "positive": self.positive,
            "yes": self.yes,
            "columns": list(self.columns),
        }
