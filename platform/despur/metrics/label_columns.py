"""A split with several 0/1 label columns, and its metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.classification import Labels
from despur.metrics.collapse import Collapse
from despur.metrics.decisions import sigmoids_say_yes
from despur.metrics.evaluator import Evaluator, Floats
from despur.metrics.measures import Estimate, Mask, Scored, auroc
from despur.metrics.metric import Metric

_OVERALL = ("macro_f1", "micro_f1", "exact_match")
_OF_A_COLUMN = ("precision", "recall", "f1")


@dataclass(frozen=True)
class LabelColumns(Evaluator):
    """Predictions are a logit for each column, which says yes at the threshold or above."""

    names: tuple[str, ...]
    columns_nk: Mask
    positive: int | None = None
    """The column that groups and thresholds are about."""
    of_positive: Labels | None = None
    """That column's two classes. Its metrics are the split's too, but for its `macro_f1`."""
    threshold: float | None = None
    """The probability at which every column says yes, if not 0.5."""

    def class_labels(self) -> Labels | None:
        return self.of_positive

    def with_untouched(self, predictions: NDArray[Any]) -> Self:
        if self.of_positive is None:
            return self
        if predictions.ndim == 2:
            predictions = self._class_logits(predictions)
        return replace(self, of_positive=self.of_positive.with_untouched(predictions))

    def with_edited(self, predictions: NDArray[Any], *, untouched: bool = False) -> Self:
        if self.of_positive is None:
            return self
        return replace(
            self, of_positive=self.of_positive.with_edited(predictions, untouched=untouched)
        )

    def declarations(self) -> list[Metric]:
        names = [*_OVERALL, *self._rankings(np.zeros(self.columns_nk.shape))]
        names += [f"label/{name}/{metric}" for name in self.names for metric in _OF_A_COLUMN]
        of_positive = self.of_positive.declarations() if self.of_positive else []
        declared = [Metric(name, "higher") for name in names]
        return declared + [metric for metric in of_positive if metric.name not in names]

    def score(self, predictions: Floats) -> dict[str, float]:
        scores = self.of_positive.score(self._class_logits(predictions)) if self.of_positive else {}
        rankings = {name: estimate.value for name, estimate in self._rankings(predictions).items()}
        return scores | super().score(predictions) | rankings

    def influence(self, predictions: Floats, clusters: Integers | None) -> dict[str, Floats]:
        influence = {}
        if self.of_positive:
            influence = self.of_positive.influence(self._class_logits(predictions), clusters)
        rows = np.arange(len(predictions))
        places_n = rows if clusters is None else np.unique(clusters, return_inverse=True)[1]
        for name, estimate in self._rankings(predictions).items():
            influence[name] = np.bincount(places_n, estimate.influence_n).astype(float)
        return influence | super().influence(predictions, clusters)

    def fewest_clusters(self, clusters: Integers | None) -> dict[str, int]:
        fewest = self.of_positive.fewest_clusters(clusters) if self.of_positive else {}
        clusters_n = np.arange(len(self.columns_nk)) if clusters is None else clusters
        return fewest | dict.fromkeys(_OVERALL, len(np.unique(clusters_n)))

    def score_with(
        self, predictions: Floats, rows: Integers, classes_m: Integers, name: str
    ) -> float | None:
        """One metric on some rows, if the positive column gave them these classes."""
        assert self.of_positive is not None
        changed_mk = predictions[rows]
        changed_mk[:, self.positive] = np.where(classes_m == self.of_positive.positive, 1e3, -1e3)
        part = LabelColumns(self.names, self.columns_nk[rows], threshold=self.threshold)
        return Evaluator.score(part, changed_mk).get(name)

    def tallies(self, predictions: Floats) -> Mask:
        """Each column's hits, predicted yeses and true yeses; then exact matches, and rows."""
        said_nk = sigmoids_say_yes(predictions, self.threshold)
        is_exact_n = self._is_exact(predictions)
        parts = (said_nk & self.columns_nk, said_nk, self.columns_nk)
        return np.column_stack([*parts, is_exact_n, np.ones_like(is_exact_n)])

    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        hits_k, said_k, true_k = np.split(totals[..., :-2], 3, axis=-1)
        # A label that is never predicted, or never occurs, scores 0.
        by_column = {
            "precision": hits_k / np.maximum(said_k, 1),
            "recall": hits_k / np.maximum(true_k, 1),
            "f1": 2 * hits_k / np.maximum(said_k + true_k, 1),
        }
        metrics = {
            "macro_f1": by_column["f1"].mean(-1),
            "micro_f1": 2 * hits_k.sum(-1) / np.maximum((said_k + true_k).sum(-1), 1),
            "exact_match": totals[..., -2] / totals[..., -1],
        }
        for column, name in enumerate(self.names):
            metrics |= {f"label/{name}/{m}": by_column[m][..., column] for m in _OF_A_COLUMN}
        return metrics

    def right(self, predictions: Floats) -> NDArray[np.bool_]:
        if self.of_positive:
            return self.of_positive.right(self._class_logits(predictions))
        return self._is_exact(predictions)

    def collapse(self, predictions: Floats) -> Collapse | None:
        if self.of_positive:
            return self.of_positive.collapse(self._class_logits(predictions))
        return None

    def answers(self, labels: Sequence[str]) -> list[str]:
        if self.of_positive:
            return self.of_positive.answers(labels)
        return [*self._listed(self.columns_nk)]

    def written(self, predictions: Floats, labels: Sequence[str]) -> list[str]:
        if self.of_positive:
            return self.of_positive.written(self._class_logits(predictions), labels)
        return [*self._listed(sigmoids_say_yes(predictions, self.threshold))]

    def content(self) -> bytes:
        of_positive = self.of_positive.content() if self.of_positive else b""
        at = b"" if self.threshold is None else repr(self.threshold).encode()
        return np.ascontiguousarray(self.columns_nk).tobytes() + of_positive + at

    def _is_exact(self, predictions: Floats) -> Mask:
        said_nk = sigmoids_say_yes(predictions, self.threshold)
        is_right_nk = np.isfinite(predictions) & (said_nk == self.columns_nk)
        return np.asarray(is_right_nk.all(1))

    def _class_logits(self, predictions: Floats) -> Floats:
        assert self.of_positive is not None
        logits_n2 = np.zeros((len(predictions), 2))
        logits_n2[:, self.of_positive.positive] = predictions[:, self.positive]
        return logits_n2

    def _rankings(self, predictions: Floats) -> dict[str, Estimate]:
        """The AUROC of each column that has both values, and their mean."""
        estimates = {}
        for column, name in enumerate(self.names):
            labels_n, z_n = self.columns_nk[:, column].astype(int), predictions[:, column]
            log_odds_n2 = np.nan_to_num(np.column_stack([-z_n, z_n]))
            if estimate := auroc(Scored(labels_n, labels_n, log_odds_n2, 1, None)):
                estimates[f"label/{name}/auroc"] = estimate
        if not estimates:
            return {}
        values, influences, _ = zip(*estimates.values(), strict=True)
        everyone_n = np.ones(len(predictions), dtype=bool)
        mean = Estimate(float(np.mean(values)), np.mean(influences, 0), everyone_n)
        return {"macro_auroc": mean} | estimates

    def _listed(self, is_yes_nk: Mask) -> Iterator[str]:
        names_k = np.array(self.names)
        return (", ".join(names_k[is_yes_k]) for is_yes_k in is_yes_nk)
