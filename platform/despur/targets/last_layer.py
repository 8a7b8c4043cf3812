"""The head's last layer, and how a refitting term sees it: as a map to the classes' logits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from despur.metrics.evaluator import Floats

if TYPE_CHECKING:
    from despur.targets.base import Target


@dataclass(frozen=True)
class LastLayer:
    weight_ch: Floats
    bias_c: Floats

    def logits(self, inputs_nh: Floats) -> Floats:
        return inputs_nh @ self.weight_ch.T + self.bias_c


class ClassLayer:
    def __init__(self, target: "Target", layer: LastLayer) -> None:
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
