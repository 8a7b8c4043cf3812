"""Coreference's metrics, as the CoNLL reference scorer (Pradhan et al. 2014) computes them.

For key clusters K and response clusters R, recall is as follows, and precision exchanges the two.

    MUC      Σ (|k| − the parts that R cuts k into) / Σ (|k| − 1)
    B³       Σ_k Σ_r |k ∩ r|² / |k|  /  Σ |k|
    CEAF-e   the greatest Σ 2 |k ∩ r| / (|k| + |r|) over one-to-one pairings  /  |K|

Numerators and denominators are summed over documents first. A ratio over nothing is 0.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from despur.data.coref.documents import Clusters, Resolved, linked
from despur.metrics.evaluator import Evaluator, Floats
from despur.metrics.metric import Metric

Predictions = Sequence[Resolved | None]
"""None where the model's outputs aren't finite."""

MEASURES = ("muc", "bcub", "ceafe")
TALLIES = 4 * len(MEASURES)


def tally(key: Clusters, response: Clusters) -> list[float]:
    """For each measure: recall's numerator and denominator, then precision's."""
    shared = np.zeros((len(key), len(response)))
    owner = {span: r for r, spans in enumerate(response) for span in spans}
    for k, spans in enumerate(key):
        for span in spans:
            if span in owner:
                shared[k, owner[span]] += 1
    key_sizes, sizes = (np.array([*map(len, side)], dtype=float) for side in (key, response))
    links = shared.sum() - np.count_nonzero(shared)
    paired = _best_pairing(2 * shared / (key_sizes[:, None] + sizes))
    muc = [links, key_sizes.sum() - len(key), links, sizes.sum() - len(response)]
    bcub_recall = [(shared**2 / key_sizes[:, None]).sum(), key_sizes.sum()]
    bcub_precision = [(shared**2 / sizes).sum(), sizes.sum()]
    ceafe = [paired, len(key), paired, len(response)]
    return muc + bcub_recall + bcub_precision + ceafe


def measures(totals: Floats) -> dict[str, Floats]:
    ratios = ratio(totals[..., 0::2], totals[..., 1::2])
    scores = {}
    for i, name in enumerate(MEASURES):
        recall, precision = ratios[..., 2 * i], ratios[..., 2 * i + 1]
        scores[f"{name}/f1"] = ratio(2 * precision * recall, precision + recall)
        scores |= {f"{name}/precision": precision, f"{name}/recall": recall}
    return {"f1": np.mean([scores[f"{name}/f1"] for name in MEASURES], axis=0)} | scores


def ratio(above: Floats, below: Floats) -> Floats:
    return np.where(below > 0, above / np.where(below > 0, below, 1), 0.0)


def _best_pairing(similarity: Floats) -> float:
    if min(similarity.shape) < 2:
        return float(similarity.max(initial=0))
    from scipy.optimize import linear_sum_assignment

    return float(similarity[linear_sum_assignment(similarity, maximize=True)].sum())


@dataclass(frozen=True)
class Partitions(Evaluator):
    """A row is a document, and its answer a partition of its mentions."""

    keys: Sequence[Clusters]
    singletons: bool = True
    """Whether a response's singletons count."""

    def declarations(self) -> list[Metric]:
        names = self.from_totals(np.ones(self.tallies([None] * len(self.keys)).shape[1]))
        return [Metric(name, "higher") for name in names]

    def tallies(self, predictions: Predictions) -> Floats:
        pairs = zip(self.keys, self.responses(predictions), strict=True)
        return np.array([tally(key, response) for key, response in pairs])

    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        return measures(totals)

    def right(self, predictions: Predictions) -> NDArray[np.bool_]:
        return np.array(
            [a == b for a, b in zip(self.keys, self.responses(predictions), strict=True)]
        )

    def answers(self, labels: Sequence[str]) -> list[str]:
        return [_written(key) for key in self.keys]

    def written(self, predictions: Predictions, labels: Sequence[str]) -> list[str]:
        return [_written(response) for response in self.responses(predictions)]

    def content(self) -> bytes:
        return json.dumps(self.keys).encode()

    def responses(self, predictions: Predictions) -> list[Clusters]:
        clusters = [() if resolved is None else resolved.clusters for resolved in predictions]
        return clusters if self.singletons else [*map(linked, clusters)]


def _written(clusters: Clusters) -> str:
    return json.dumps(clusters, separators=(",", ":"))
