"""A classification split's labels, and its metrics."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.collapse import Collapse, collapse_of
from despur.metrics.decisions import label_logits, logit, winning_outputs
from despur.metrics.evaluator import Evaluator, Floats
from despur.metrics.groups import Groups, minima
from despur.metrics.measures import Estimate, Scored, log_odds, measures_for
from despur.metrics.metric import Metric
from despur.metrics.pairs import REPAIR_ERROR, Decided, Pairs, of_pairs, repair_error

_OF_A_CLASS = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Labels(Evaluator):
    """Predictions are logits (rows × classes), or each row's class, with -1 for none."""

    labels: Integers
    slices: Mapping[str, Integers] = field(default_factory=dict)
    """Metrics that are the accuracy on some rows."""
    balanced: Mapping[str, Sequence[Integers]] = field(default_factory=dict)
    """Metrics that are the mean of the accuracies on several sets of rows."""
    per_class: Sequence[str] = ()
    """The classes' names, if each is to have a precision, a recall and an F1."""
    class_of_output: Integers | None = None
    """If the model has several outputs for one class. Logits are then rows × outputs."""
    label_of_class: Integers | None = None
    """The label that each predicted class counts as, if the split has fewer than the model."""
    names: Sequence[str] = ()
    """The labels' names, if they aren't the task's."""
    positive: int | None = None
    groups: Groups | None = None
    threshold: float | None = None
    """A row is positive if that class has this probability or more. Else the likeliest wins."""
    untouched: NDArray[Any] | None = None
    """The untouched model's predictions, for the metrics that compare with it."""
    unlisted: NDArray[np.bool_] | None = None
    """Which rows `agreement` counts, if not all."""
    pairs: Pairs | None = None
    edited: NDArray[Any] | None = None
    """The predictions for the texts of those pairs."""
    untouched_edited: NDArray[Any] | None = None
    covered: bytes = b""
    """What the fingerprint covers besides the labels, so that a study notices a change in it."""

    def class_labels(self) -> "Labels | None":
        return self

    def with_untouched(self, predictions: NDArray[Any]) -> Self:
        return replace(self, untouched=predictions)

    def with_edited(self, predictions: NDArray[Any], *, untouched: bool = False) -> Self:
        if untouched:
            return replace(self, untouched_edited=predictions)
        return replace(self, edited=predictions)

    def declarations(self) -> list[Metric]:
        classes = [f"{name}/{metric}" for name in self.per_class for metric in _OF_A_CLASS]
        names = ["accuracy", *self.balanced, *self._worst, *self._slices, *classes]
        return [*(Metric(name, "higher") for name in names), *self._measured]

    def score(self, predictions: NDArray[Any]) -> dict[str, float]:
        """Given only each row's class, it leaves out the metrics that rank rows."""
        measured = {metric.name: float(one.value) for metric, one in self._estimates(predictions)}
        return super().score(predictions) | measured

    def influence(self, predictions: NDArray[Any], clusters: Integers | None) -> dict[str, Floats]:
        influence, strata = super().influence(predictions, clusters), self.strata()
        rows = np.arange(len(self.labels))
        places_n = rows if clusters is None else np.unique(clusters, return_inverse=True)[1]
        for metric, estimate in self._estimates(predictions):
            influence_n = estimate.influence_n
            if strata is not None:
                means = np.bincount(strata, influence_n) / np.bincount(strata).clip(1)
                influence_n = influence_n - means[strata]
            influence[metric.name] = np.bincount(places_n, influence_n).astype(float)
        return influence

    def fewest_clusters(self, clusters: Integers | None) -> dict[str, int]:
        clusters_n = np.arange(len(self.labels)) if clusters is None else clusters
        sets = {"accuracy": clusters_n, **dict.fromkeys(self.balanced, clusters_n)}
        sets |= {name: clusters_n[rows] for name, rows in self._slices.items()}
        sets |= {metric.name: clusters_n[rows] for metric, rows in self._measured.items()}
        return {name: len(np.unique(among)) for name, among in sets.items()}

    def take(self, rows: Integers) -> Self:
        """The labels of these rows, which are in order. A set that loses all its rows is gone."""

        def among(*sets: Integers) -> list[Integers]:
            renumbered = (
                np.flatnonzero(np.isin(rows, np.arange(len(self.labels))[s])) for s in sets
            )
            return [kept for kept in renumbered if len(kept)]

        return replace(
            self,
            labels=self.labels[rows],
            slices={name: kept for name, s in self.slices.items() for kept in among(s)},
            balanced={name: kept for name, s in self.balanced.items() if (kept := among(*s))},
            groups=self.groups and self.groups.take(rows),
            untouched=None if self.untouched is None else self.untouched[rows],
            unlisted=None if self.unlisted is None else self.unlisted[rows],
            pairs=None,
        )

    def tallies(self, predictions: NDArray[Any]) -> NDArray[np.bool_]:
        """Two columns for each set of rows: whether a row is in it and right, and whether in it."""
        predicted = self._predicted_labels(predictions)
        sets: list[Integers | NDArray[np.bool_] | slice] = [slice(None)]
        sets += [
            rows for cells in (*self.balanced.values(), *self._worst.values()) for rows in cells
        ]
        sets += self._slices.values()
        for number in range(len(self.per_class)):
            sets += [predicted == number, self.labels == number]
        tallies = np.zeros((len(self.labels), len(sets), 2), dtype=bool)
        for i, rows in enumerate(sets):
            tallies[rows, i, 1] = True
        tallies[..., 0] = tallies[..., 1] & (predicted == self.labels)[:, None]
        return tallies.reshape(len(self.labels), -1)

    def score_of(self, predictions: NDArray[Any], name: str) -> float | None:
        """A search for a threshold asks for one of these many thousands of times."""
        if sets := self._worst.get(name) or self.balanced.get(name):
            right_n = self.right(predictions)
            accuracies = np.array([right_n[rows].mean() for rows in sets])
            return float(accuracies.min() if name in self._worst else accuracies.mean())
        if name in self._measured_names:
            estimates = self._estimates(predictions, only=name)
            return next((one.value for metric, one in estimates if metric.name == name), None)
        return super().score(predictions).get(name)

    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        pairs = iter(np.moveaxis(totals, -1, 0).reshape(-1, 2, *totals.shape[:-1]))

        def accuracies(count: int) -> Floats:
            return np.array([np.divide(*next(pairs)) for _ in range(count)])

        metrics = {"accuracy": accuracies(1)[0]}
        metrics |= {name: accuracies(len(cells)).mean(0) for name, cells in self.balanced.items()}
        metrics |= {name: accuracies(len(cells)).min(0) for name, cells in self._worst.items()}
        metrics |= {name: accuracies(1)[0] for name in self._slices}
        for name in self.per_class:
            # A class that is never predicted, or never occurs, scores 0.
            (hits, predicted), (_, actual) = next(pairs), next(pairs)
            sizes = (predicted, actual, (predicted + actual) / 2)
            for metric, size in zip(_OF_A_CLASS, sizes, strict=True):
                metrics[f"{name}/{metric}"] = hits / np.maximum(size, 0.5)
        return metrics

    def decisions(self, predictions: NDArray[Any]) -> Integers:
        """Each row's class, before `label_of_class`. A row whose logits aren't finite has none."""
        if predictions.ndim == 1:
            return predictions
        labels_k = self._label_of_output(predictions.shape[1])
        classes_n = winning_outputs(predictions, labels_k, self.positive, self.threshold)
        if self.class_of_output is not None:
            classes_n = self.class_of_output[classes_n]
        return np.where(np.isfinite(predictions).all(1), classes_n, -1)

    def probabilities(self, predictions: NDArray[Any]) -> Floats:
        """Of each label."""
        return np.asarray(np.exp(-np.logaddexp(0, -log_odds(self._label_logits(predictions)))))

    def right(self, predictions: NDArray[Any]) -> NDArray[np.bool_]:
        return np.equal(self._predicted_labels(predictions), self.labels)

    def collapse(self, predictions: NDArray[Any]) -> Collapse | None:
        return collapse_of(self.labels, self.decisions(predictions), self.right(predictions))

    def answers(self, labels: Sequence[str]) -> list[str]:
        return [(self.names or labels)[number] for number in self.labels]

    def written(self, predictions: NDArray[Any], labels: Sequence[str]) -> list[str]:
        return [labels[number] if number >= 0 else "" for number in self.decisions(predictions)]

    def content(self) -> bytes:
        at = "" if self.threshold is None else f"{self.positive} at {self.threshold!r}"
        edits = self.pairs.content() if self.pairs else b""
        return self.labels.astype("<i8").tobytes() + self.covered + at.encode() + edits

    @cached_property
    def _slices(self) -> dict[str, Integers]:
        members = self.groups.members if self.groups else {}
        return {**self.slices, **{g.metric: rows for g, rows in members.items() if g.rows}}

    @cached_property
    def _worst(self) -> dict[str, list[Integers]]:
        members = self.groups.members if self.groups else {}
        return {name: [members[g] for g in among] for name, among in minima([*members]).items()}

    @cached_property
    def _measured(self) -> dict[Metric, NDArray[np.bool_]]:
        """Those of `MEASURES` that these rows can have, each with the fewest rows it rests on."""
        classes = max(2, self.labels.max() + 1, (self.positive or 0) + 1)
        logits_nk = np.zeros((len(self.labels), len(self._label_of_output(classes))))
        edited_ek = np.zeros((len(self.pairs.texts[0]) if self.pairs else 0, logits_nk.shape[1]))
        blank = replace(self, edited=edited_ek) if self.pairs else self
        return {metric: estimate.fewest_n for metric, estimate in blank._estimates(logits_nk)}

    @cached_property
    def _measured_names(self) -> set[str]:
        return {metric.name for metric in self._measured}

    def _estimates(
        self, predictions: NDArray[Any], only: str | None = None
    ) -> Iterator[tuple[Metric, Estimate]]:
        has_logits = predictions.ndim == 2
        odds_nc = np.zeros((len(predictions), 0))
        if has_logits:
            odds_nc = log_odds(self._label_logits(predictions))
        scored = Scored(
            self.labels,
            self._predicted_labels(predictions),
            odds_nc,
            self.positive,
            self.groups,
            None if self.untouched is None else self._predicted_labels(self.untouched),
            self.unlisted,
        )
        for measure in measures_for(only):
            lacks_positive = measure.needs_positive and self.positive is None
            if not lacks_positive and (has_logits or not measure.ranks):
                yield from measure.estimates(scored)
        if self.pairs and self.edited is not None:
            yield from self._of_pairs(self.pairs, self.edited, scored)

    def _of_pairs(
        self, pairs: Pairs, edited: NDArray[Any], scored: Scored
    ) -> Iterator[tuple[Metric, Estimate]]:
        now = self._decided(edited)
        yield from of_pairs(pairs, now, len(self.labels))
        if self.untouched is not None:
            before = now if self.untouched_edited is None else self._decided(self.untouched_edited)
            margins_n = self._margins(self.untouched)
            yield REPAIR_ERROR, repair_error(pairs, now, before, scored, margins_n)

    def _decided(self, edited: NDArray[Any]) -> Decided:
        watched = slice(None) if self.positive is None else [self.positive]
        return Decided(self._predicted_labels(edited), self.probabilities(edited)[:, watched])

    def _margins(self, predictions: NDArray[Any]) -> Floats:
        """How far each row is from another decision, in log odds."""
        if predictions.ndim == 1:
            return np.zeros(len(predictions))
        odds_nc = log_odds(self._label_logits(predictions))
        if self.threshold is None:
            return np.asarray(odds_nc.max(1))
        return np.abs(odds_nc[:, self.positive] - logit(self.threshold))

    def _label_of_output(self, classes: int) -> Integers:
        if self.class_of_output is None:
            return np.arange(classes) if self.label_of_class is None else self.label_of_class
        if self.label_of_class is None:
            return self.class_of_output
        return self.label_of_class[self.class_of_output]

    def _label_logits(self, logits_nk: NDArray[Any]) -> NDArray[Any]:
        return label_logits(logits_nk, self._label_of_output(logits_nk.shape[1]))

    def _predicted_labels(self, predictions: NDArray[Any]) -> Integers:
        classes = self.decisions(predictions)
        if self.label_of_class is None:
            return classes
        return np.where(classes < 0, -1, self.label_of_class[classes])


class FixedMix(Labels):
    """The labels of a split that was built to have so many rows of each."""

    def strata(self) -> Integers:
        return self.labels


def labels_of(gold: Evaluator | None) -> Labels | None:
    return gold.class_labels() if gold else None


def decider_of(gold: Evaluator | None) -> Labels | None:
    """What turns a split's class logits into decisions, whether or not it has true labels."""
    return gold if isinstance(gold, Labels) else labels_of(gold)


def groups_of(gold: Evaluator | None) -> Groups | None:
    labels = labels_of(gold)
    return labels.groups if labels else None
