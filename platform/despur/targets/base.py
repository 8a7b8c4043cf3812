"""What a target is: the kind of answer that a model gives.

A head gives *outputs*, as an exported model does. Terms, groups and thresholds work on *class
logits*, whose softmax is each class's probability. The target turns the first into the second.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

    from despur.data.batches import Batch
    from despur.metrics.evaluator import Evaluator

Array = TypeVar("Array", NDArray[Any], "Tensor")


class Target(ABC):
    classes: tuple[str, ...]
    """The names of the class logits. Empty if a row has no class."""

    whole_rows: ClassVar[bool] = True
    """False if the model reads a row in segments."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The names of the last layer's outputs. Empty if the library has no head for the kind."""

    @property
    def unlabelled(self) -> list[int]:
        """The outputs of which the data says nothing."""
        return []

    def class_logits(self, outputs: Array) -> Array:
        """Of the last axis. But for merged classes it is linear, so it applies to weights too."""
        return outputs

    def deciding_logits(self, outputs_nk: NDArray[Any]) -> NDArray[Any]:
        """A logit for each class, whose largest is the row's class unless there is a threshold."""
        return self.class_logits(outputs_nk)

    def with_class_logits(self, outputs: Array, logits: Array) -> Array:
        """The outputs, changed only as far as is needed to give these class logits."""
        return logits

    def predictions(self, outputs: Any) -> Any:
        """What a split's `Evaluator` reads, from what `Model.predict` gave."""
        return outputs

    def evaluator(self, gold: "Evaluator") -> "Evaluator":
        """A split's evaluator, made to read this target's predictions."""
        return gold

    def losses(
        self, outputs_nk: "Tensor", batch: "Batch", class_losses_n: "Tensor | None" = None
    ) -> "Tensor":
        """Each row's task loss. A term's `class_losses_n` replace the class's cross-entropy."""
        raise NotImplementedError

    def probabilities(self, outputs_nk: NDArray[Any]) -> NDArray[Any]:
        """Of each output, as the library's `pipeline` gives them."""
        raise NotImplementedError

    def decisions(self, probabilities_nk: NDArray[Any]) -> list[str]:
        """Each row's answer, as text."""
        raise NotImplementedError

    def config(self, pretrained: Mapping[str, Any]) -> dict[str, Any]:
        """The library's config for the pretrained model with this target's head."""
        return {**pretrained, "dtype": "float32"}

    def of_classes(self) -> "Target":
        """The target of a helping model, such as a teacher, that learns only the rows' classes."""
        return self

    def identity(self) -> dict[str, Any] | None:
        """What a config's id holds of it, besides the data."""
        return None


def classifier_config(
    pretrained: Mapping[str, Any], outputs: tuple[str, ...], problem_type: str | None
) -> dict[str, Any]:
    # A checkpoint may tell `pipeline` to give logits in place of probabilities.
    kept = {key: value for key, value in pretrained.items() if key != "function_to_apply"}
    return kept | {
        "id2label": dict(enumerate(outputs)),
        "label2id": {name: number for number, name in enumerate(outputs)},
        "problem_type": problem_type,
        "dtype": "float32",
        "return_dict": True,
    }
