"""The head's last layer as a refitting term sees it: a linear map to the classes' logits."""

import numpy as np

from despur.metrics.evaluator import Floats
from despur.targets.base import Target
from despur.targets.merged_classes import MergedClasses
from despur.terms.auxiliary.held_out import LastLayer

_RIDGE = 1e-3


class ClassLayer:
    def __init__(self, target: Target, layer: LastLayer) -> None:
        self._target, self._layer = target, layer

    def as_linear(self) -> LastLayer:
        to_classes = self._target.class_logits
        return LastLayer(to_classes(self._layer.weight_ch.T).T, to_classes(self._layer.bias_c))

    def predictions(self, logits_nc: Floats) -> Floats:
        """What `Labels` reads, if a new layer gives these logits on the rows that fit it."""
        return logits_nc

    def replaced_by(self, new: LastLayer) -> LastLayer:
        """The head's layer, with all its outputs."""
        with_logits = self._target.with_class_logits
        weight_hk = with_logits(self._layer.weight_ch.T, new.weight_ch.T)
        return LastLayer(weight_hk.T, with_logits(self._layer.bias_c, new.bias_c))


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


def class_layer(
    target: Target, layer: LastLayer, inputs_nh: Floats, *, at_threshold: bool
) -> ClassLayer:
    """`inputs_nh` are those of the rows that it will be fitted on."""
    if isinstance(target, MergedClasses):
        return MergedLayer(target, layer, inputs_nh, at_threshold=at_threshold)
    return ClassLayer(target, layer)


def _regression(inputs_nh: Floats, values_nc: Floats) -> LastLayer:
    from sklearn.linear_model import Ridge

    penalty = _RIDGE * len(inputs_nh) * inputs_nh.var(0).mean() + 1e-12
    fit = Ridge(penalty).fit(inputs_nh, values_nc)
    return LastLayer(fit.coef_, fit.intercept_)
