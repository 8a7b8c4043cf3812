"""A split without labels, which is scored against the untouched model and by its edits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Floats
from despur.metrics.measures import BY_NAME
from despur.metrics.metric import Metric
from despur.metrics.pairs import FLIP_RATE, PROBABILITY_SHIFT, REPAIR_ERROR

_WITHOUT_LABELS = (
    *(name for name, measure in BY_NAME.items() if measure.reads == "no label"),
    *(metric.name for metric in (FLIP_RATE, PROBABILITY_SHIFT, REPAIR_ERROR)),
)

V = TypeVar("V")


@dataclass(frozen=True)
class Unlabelled(Labels):
    """The untouched model's decisions stand in for the labels. No term or metric takes them for
    true ones."""

    def class_labels(self) -> None:
        return None

    def with_untouched(self, predictions: NDArray[Any]) -> Self:
        return replace(self, labels=self.decisions(predictions), untouched=predictions)

    def declarations(self) -> list[Metric]:
        return list(_known({m.name: m for m in super().declarations()}).values())

    def score(self, predictions: NDArray[Any]) -> dict[str, float]:
        return _known(super().score(predictions))

    def influence(self, predictions: NDArray[Any], clusters: Integers | None) -> dict[str, Floats]:
        return _known(super().influence(predictions, clusters))

    def fewest_clusters(self, clusters: Integers | None) -> dict[str, int]:
        return _known(super().fewest_clusters(clusters))

    def answers(self, labels: Sequence[str]) -> list[str]:
        return [""] * len(self.labels)

    def content(self) -> bytes:
        return b"no labels" + super().content()


def _known(by_metric: dict[str, V]) -> dict[str, V]:
    return {n: value for n, value in by_metric.items() if n.partition("/")[0] in _WITHOUT_LABELS}
