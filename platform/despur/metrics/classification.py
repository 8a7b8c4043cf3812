"""A classification split's labels, and its metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.collapse import Collapse, collapse_of
from despur.metrics.evaluator import Evaluator, Floats
from despur.metrics.metric import Metric

_OF_A_CLASS = ("precision", "recall", "f1")


def predicted_classes(predictions: NDArray[Any]) -> Integers:
    """A row whose logits aren't finite has no class."""
    if predictions.ndim == 1:
        return predictions
    return np.where(np.isfinite(predictions).all(1), predictions.argmax(1), -1)


@dataclass(frozen=True)
class Labels(Evaluator):
    """Predictions are logits (rows × classes), or each row's class, with -1 for none."""

    labels: Integers
    slices: Mapping[str, Integers] = field(default_factory=dict)
    """Metrics that are the accuracy on some rows."""
    balanced: Mapping[str, Sequence[Integers]] = field(default_factory=dict)
    """Metrics that are the mean of the accuracies on several sets of rows."""
    worst: Mapping[str, Sequence[Integers]] = field(default_factory=dict)
    """Metrics that are the least of the accuracies on several sets of rows."""
    per_class: Sequence[str] = ()
    """The classes' names, if each is to have a precision, a recall and an F1."""
    merge: Integers | None = None
    """The label that each predicted class counts as, if the split has fewer than the model."""
    names: Sequence[str] = ()
    """The labels' names, if they aren't the task's."""

    def declarations(self) -> list[Metric]:
        classes = [f"{name}/{metric}" for name in self.per_class for metric in _OF_A_CLASS]
        names = ["accuracy", *self.balanced, *self.worst, *self.slices, *classes]
        return [Metric(name, "higher") for name in names]

    def take(self, rows: Integers) -> Self:
        """The labels of these rows, which are in order. A set that loses all its rows is gone."""

        def among(*sets: Integers) -> list[Integers]:
            found = (np.flatnonzero(np.isin(rows, np.arange(len(self.labels))[s])) for s in sets)
            return [own for own in found if len(own)]

        return replace(
            self,
            labels=self.labels[rows],
            slices={name: own for name, s in self.slices.items() for own in among(s)},
            balanced={name: own for name, s in self.balanced.items() if (own := among(*s))},
            worst={name: own for name, s in self.worst.items() if (own := among(*s))},
        )

    def tallies(self, predictions: NDArray[Any]) -> NDArray[np.bool_]:
        """Two columns for each set of rows: whether a row is in it and right, and whether in it."""
        predicted = self._merged(predictions)
        sets: list[Integers | NDArray[np.bool_] | slice] = [slice(None)]
        sets += [
            rows for cells in (*self.balanced.values(), *self.worst.values()) for rows in cells
        ]
        sets += self.slices.values()
        for number in range(len(self.per_class)):
            sets += [predicted == number, self.labels == number]
        tallies = np.zeros((len(self.labels), len(sets), 2), dtype=bool)
        for i, rows in enumerate(sets):
            tallies[rows, i, 1] = True
        tallies[..., 0] = tallies[..., 1] & (predicted == self.labels)[:, None]
        return tallies.reshape(len(self.labels), -1)

    def score_of(self, predictions: NDArray[Any], name: str) -> float | None:
        """A search for a threshold asks for one of these many thousands of times."""
        if sets := self.worst.get(name) or self.balanced.get(name):
            right_n = self.right(predictions)
            accuracies = np.array([right_n[rows].mean() for rows in sets])
            return float(accuracies.min() if name in self.worst else accuracies.mean())
        return super().score_of(predictions, name)

    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        pairs = iter(np.moveaxis(totals, -1, 0).reshape(-1, 2, *totals.shape[:-1]))

        def accuracies(count: int) -> Floats:
            return np.array([np.divide(*next(pairs)) for _ in range(count)])

        found = {"accuracy": accuracies(1)[0]}
        found |= {name: accuracies(len(cells)).mean(0) for name, cells in self.balanced.items()}
        found |= {name: accuracies(len(cells)).min(0) for name, cells in self.worst.items()}
        found |= {name: accuracies(1)[0] for name in self.slices}
        for name in self.per_class:
            # A class that is never predicted, or never occurs, scores 0.
            (hits, predicted), (_, actual) = next(pairs), next(pairs)
            sizes = (predicted, actual, (predicted + actual) / 2)
            for metric, size in zip(_OF_A_CLASS, sizes, strict=True):
                found[f"{name}/{metric}"] = hits / np.maximum(size, 0.5)
        return found

    def right(self, predictions: NDArray[Any]) -> NDArray[np.bool_]:
        return np.equal(self._merged(predictions), self.labels)

    def collapse(self, predictions: NDArray[Any]) -> Collapse | None:
        return collapse_of(self.labels, predicted_classes(predictions), self.right(predictions))

    def answers(self, labels: Sequence[str]) -> list[str]:
        return [(self.names or labels)[number] for number in self.labels]

    def written(self, predictions: NDArray[Any], labels: Sequence[str]) -> list[str]:
        return [labels[number] if number >= 0 else "" for number in predicted_classes(predictions)]

    def content(self) -> bytes:
        return self.labels.astype("<i8").tobytes()

    def _merged(self, predictions: NDArray[Any]) -> Integers:
        classes = predicted_classes(predictions)
        return classes if self.merge is None else np.where(classes < 0, -1, self.merge[classes])


class FixedMix(Labels):
    """The labels of a split that was built to have so many rows of each."""

    def strata(self) -> Integers:
        return self.labels
