"""What a target is: the kind of answer that a model gives.

A head gives *outputs*, as an exported model does. Terms, groups and thresholds work on *class
logits*, whose softmax is each class's probability. The target turns the first into the second.

To add a kind:
1. Write targets/NAME.py, with a subclass of `Target`. Follow one_class.py for a softmax, or
   several_labels.py for sigmoids. If `Labels` can't score its `predictions`, write an `Evaluator`,
   as metrics/label_columns.py does.
2. Say when it is used. If the data decides that, have a task return it as
   `TaskData.special_target`. If the model's head does, return it from `Head.target_for`, in
   models/trained_head.py, where `rows_for` says which rows of the last layer it keeps.

That is enough to train and compare. But a saved classifier doesn't record its kind of target, so it
is read back as a plain softmax, or as `SeveralLabels` if the target `has_sigmoids`. A kind that
decides in another way, such as an ordinal one, also needs:
- for `export`, to be stored with a run's weights and rebuilt, in models/changes.py;
- for `predict`, a mark in its `config`, by which `trained_target` in models/trained_head.py
  rebuilds it;
- a `Boundary` of its own, since boundaries.py has only `Softmax` and `Sigmoids`;
- cases in commands/init.py, audited_model.py and audit_words.py, which know only those two.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from numpy.typing import NDArray

from despur.errors import InputError
from despur.targets.boundaries import Boundary
from despur.targets.last_layer import ClassLayer, LastLayer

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
    has_sigmoids: ClassVar[bool] = False
    """Whether it is exported with a sigmoid for each output, and not with a softmax."""
    is_linear: ClassVar[bool] = True
    """Whether `class_logits` is, so that it applies to a layer's weights too."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """The names of the last layer's outputs. Empty if the library has no head for the kind."""

    @property
    def unlabelled(self) -> list[int]:
        """The outputs of which the data says nothing."""
        return []

    def class_logits(self, outputs: Array) -> Array:
        """Of the last axis."""
        return outputs

    def deciding_logits(self, outputs_nk: NDArray[Any]) -> NDArray[Any]:
        """A logit for each class, whose largest is the row's class unless there is a threshold."""
        return self.class_logits(outputs_nk)

    def with_class_logits(self, outputs: Array, logits: Array) -> Array:
        """The outputs, changed only as far as is needed to give these class logits."""
        return logits

    def class_layer(
        self, layer: LastLayer, inputs_nh: NDArray[Any], *, at_threshold: bool
    ) -> ClassLayer:
        """For terms that refit the layer on these rows. Override it unless `is_linear`."""
        if not self.is_linear:
            raise InputError("the last layer of this kind of model can't be refitted")
        return ClassLayer(self, layer)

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

    def divergences(self, wanted_nk: "Tensor", outputs_nk: "Tensor") -> "Tensor":
        """Each row's KL(wanted ‖ given), by which a model is held to other outputs."""
        raise NotImplementedError

    def boundary(self, positive: int | None = None, threshold: float | None = None) -> Boundary:
        """How its outputs decide, if the class `positive` takes this much probability."""
        raise NotImplementedError

    def answers(self, outputs_nk: NDArray[Any], boundary: Boundary) -> list[str]:
        """Each row's answer, as `despur predict` writes it."""
        names = self.outputs
        return [", ".join(compress(names, row)) for row in boundary.says_yes(outputs_nk).tolist()]

    def kept_head_note(self, trained: "Target") -> str:
        """What to tell a user whose classifier, `trained` for that target, keeps its head."""
        return "The model's own head has the task's labels, so training starts from it."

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
