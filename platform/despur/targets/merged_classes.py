"""A softmax over more outputs than the data has classes, so that several count as one class.

An NLI model's `neutral` and `contradiction` may both mean `no entailment`. A class's probability is
the sum of its outputs', and a row's loss is the cross-entropy of that. Unless there is a threshold,
the likeliest output decides, as it does in the library's `pipeline`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.errors import InputError
from despur.metrics.classification import FixedMix, Labels
from despur.metrics.evaluator import Evaluator, Floats
from despur.targets.base import Array, Target
from despur.targets.boundaries import Softmax
from despur.targets.last_layer import ClassLayer, LastLayer
from despur.targets.one_class import OneClass

_RIDGE = 1e-3


@dataclass(frozen=True)
class MergedClasses(OneClass):
    class_of_output: tuple[int, ...]

    is_linear = False

    @property
    def outputs(self) -> tuple[str, ...]:
        """Each by the name of its class. An export gives them their own names again."""
        return tuple(self.classes[number] for number in self.class_of_output)

    def class_logits(self, outputs: Array) -> Array:
        by_class = self._by_class(outputs)
        if isinstance(outputs, np.ndarray):
            with np.errstate(invalid="ignore"):
                return np.stack([np.logaddexp.reduce(members) for members in by_class], -1)
        import torch

        return torch.stack([torch.stack(members).logsumexp(0) for members in by_class], -1)

    def deciding_logits(self, outputs_nk: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([np.max(members, 0) for members in self._by_class(outputs_nk)])

    def shifted(self, outputs_nk: NDArray[Any], shifts_nc: NDArray[Any]) -> NDArray[Any]:
        """A class's outputs move together, so each keeps its share of the class's probability."""
        return np.asarray(outputs_nk + shifts_nc[..., self.class_of_output])

    def class_layer(self, layer: LastLayer, inputs_nh: Floats, *, at_threshold: bool) -> ClassLayer:
        return MergedLayer(self, layer, inputs_nh, at_threshold=at_threshold)

    def evaluator(self, gold: Evaluator) -> Evaluator:
        # Another evaluator's own metrics would take the outputs for classes.
        if type(gold) is not Labels and type(gold) is not FixedMix:
            raise InputError("this task's metrics need one of the model's labels for each class")
        return replace(gold, class_of_output=np.array(self.class_of_output))

    def boundary(self, positive: int | None = None, threshold: float | None = None) -> Softmax:
        return Softmax(self.class_of_output, positive, threshold)

    def kept_head_note(self, trained: Target) -> str:
        pairs = zip(trained.outputs, self.outputs, strict=True)
        counts = ", ".join(f"{output!r} as {label!r}" for output, label in pairs)
        return f"The model keeps its head. The task counts {counts}."

    def identity(self) -> dict[str, Any]:
        return {"class_of_output": list(self.class_of_output)}

    def _by_class(self, outputs: Array) -> list[list[Array]]:
        """One at a time, since indexing a GPU's tensor with a list would wait for the device."""
        by_class: list[list[Array]] = [[] for _ in self.classes]
        for output, number in enumerate(self.class_of_output):
            by_class[number].append(outputs[..., output])
        return by_class


class MergedLayer(ClassLayer):
    """No linear map gives a merged class's logit, so terms get the nearest one on their rows.

    Whatever they add to a class's row is added to the row of each of its outputs.
    """

    _target: MergedClasses

    def __init__(
        self, target: MergedClasses, layer: LastLayer, inputs_nh: Floats, *, at_threshold: bool
    ) -> None:
        super().__init__(target, layer)
        self._outputs_nk = layer.logits(inputs_nh)
        deciding = target.class_logits if at_threshold else target.deciding_logits
        # The mean of a class's rows is exact for a class of one output, and near for the others.
        is_of_ck = np.eye(len(target.classes))[:, target.class_of_output]
        mean_ch = (is_of_ck / is_of_ck.sum(1, keepdims=True)) @ layer.weight_ch
        rest = _regression(inputs_nh, deciding(self._outputs_nk) - inputs_nh @ mean_ch.T)
        self._nearest = LastLayer(mean_ch + rest.weight_ch, rest.bias_c)
        self._nearest_nc = self._nearest.logits(inputs_nh)

    def as_linear(self) -> LastLayer:
        return self._nearest

    def predictions(self, logits_nc: Floats) -> Floats:
        return self._target.shifted(self._outputs_nk, logits_nc - self._nearest_nc)

    def replaced_by(self, new: LastLayer) -> LastLayer:
        shifted, layer, old = self._target.shifted, self._layer, self._nearest
        weight_hk = shifted(layer.weight_ch.T, (new.weight_ch - old.weight_ch).T)
        return LastLayer(weight_hk.T, shifted(layer.bias_c, new.bias_c - old.bias_c))


def _regression(inputs_nh: Floats, values_nc: Floats) -> LastLayer:
    from sklearn.linear_model import Ridge

    penalty = _RIDGE * len(inputs_nh) * inputs_nh.var(0).mean() + 1e-12
    fit = Ridge(penalty).fit(inputs_nh, values_nc)
    return LastLayer(fit.coef_, fit.intercept_)
