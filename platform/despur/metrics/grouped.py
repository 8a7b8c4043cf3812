"""A classification split whose classes may be imbalanced, and whose rows may have groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.classification import Labels, predicted_classes
from despur.metrics.evaluator import Evaluator, Floats
from despur.metrics.groups import Attribute
from despur.metrics.imbalance import MEASURES, Estimate, Measure, Scored, log_odds
from despur.metrics.metric import GROUP, WORST, Metric


@dataclass(frozen=True)
class Grouped(Labels):
    """Adds `MEASURES` to the metrics of `Labels`, which are all sums over rows."""

    classes: Sequence[str] = ()
    positive: int | None = None
    attribute: Attribute | None = None
    covered: bytes = b""
    """What the fingerprint covers besides the labels, so that a study notices a change in it."""

    def with_group_metrics(self) -> Self:
        groups = self.attribute and self.attribute.rows_by_group(self.labels, self.classes)
        if not groups:
            return self
        slices = {GROUP + name: rows for name, rows in groups.items()}
        return replace(self, worst={WORST: [*groups.values()]}, slices=slices)

    def declarations(self) -> list[Metric]:
        return [*super().declarations(), *self._measured]

    def score(self, predictions: NDArray[Any]) -> dict[str, float]:
        """Given only each row's class, it leaves out the metrics that rank rows."""
        estimates = self._estimates(predictions)
        return super().score(predictions) | {m.name: float(e.value) for m, e in estimates.items()}

    def score_of(self, predictions: NDArray[Any], name: str) -> float | None:
        if measures := [measure for measure in MEASURES if measure.metric.name == name]:
            return next((e.value for e in self._estimates(predictions, measures).values()), None)
        return super().score_of(predictions, name)

    def influence(self, predictions: NDArray[Any], clusters: Integers | None) -> dict[str, Floats]:
        found = super().influence(predictions, clusters)
        for metric, (_, influence_n) in self._estimates(predictions).items():
            found[metric.name] = influence_n
            if clusters is not None:
                places_n = np.unique(clusters, return_inverse=True)[1]
                found[metric.name] = np.bincount(places_n, influence_n).astype(float)
        return found

    def take(self, rows: Integers) -> Self:
        attribute = self.attribute and self.attribute.take(rows)
        return replace(super().take(rows), attribute=attribute)

    def content(self) -> bytes:
        return super().content() + self.covered

    @cached_property
    def _measured(self) -> list[Metric]:
        return list(self._estimates(np.zeros((len(self.labels), len(self.classes)))))

    def _estimates(
        self, predictions: NDArray[Any], measures: Sequence[Measure] = MEASURES
    ) -> dict[Metric, Estimate]:
        ranked = predictions.ndim == 2
        odds_nc = log_odds(predictions) if ranked else np.zeros((len(predictions), 0))
        classes_n = predicted_classes(predictions)
        scored = Scored(self.labels, classes_n, odds_nc, self.positive, self.attribute)
        found = ((m.metric, m.estimate(scored)) for m in measures if ranked or not m.ranks)
        return {metric: estimate for metric, estimate in found if estimate}


def attribute_of(gold: Evaluator | None) -> Attribute | None:
    return gold.attribute if isinstance(gold, Grouped) else None


def groups_of(gold: Evaluator | None) -> dict[str, Integers]:
    """The rows of each group that a split is scored on."""
    slices = gold.slices if isinstance(gold, Labels) else {}
    return {n.removeprefix(GROUP): rows for n, rows in slices.items() if n.startswith(GROUP)}
