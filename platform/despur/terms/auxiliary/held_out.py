"""What a term gets if it refits the head's last layer once training is over."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats


def _likeliest(logits_nc: Floats) -> Integers:
    return np.asarray(logits_nc.argmax(1))


@dataclass(frozen=True)
class LastLayer:
    weight_ch: Floats
    bias_c: Floats

    def logits(self, inputs_nh: Floats) -> Floats:
        return inputs_nh @ self.weight_ch.T + self.bias_c


@dataclass(frozen=True)
class HeldOut:
    """Rows that the encoder didn't train on."""

    inputs_nh: Floats
    """What the last layer reads."""
    labels_n: Integers
    groups_n: Integers | None = None
    score: Callable[[Integers], float] | None = None
    """Of each row's predicted class, by the job's `select`. More is better."""
    decide: Callable[[Floats], Integers] = _likeliest
    """Each row's class, from a layer's logits."""
    positive: int | None = None


def folds(
    strata_n: Integers, clusters_n: Integers | None, count: int, generator: np.random.Generator
) -> Integers:
    """Each row's fold, from 0. Clusters stay whole, and each stratum is spread evenly.

    scikit-learn's StratifiedGroupKFold takes minutes for as many clusters as a large split has.
    """
    clusters_n = np.arange(len(strata_n)) if clusters_n is None else clusters_n
    _, strata_n, sizes_s = np.unique(strata_n, False, True, True)
    # A cluster counts as of its rarest stratum.
    by_rarity_n = np.argsort(sizes_s[strata_n], kind="stable")
    _, first_k = np.unique(clusters_n[by_rarity_n], return_index=True)
    strata_k = strata_n[by_rarity_n[first_k]]
    folds_k = np.zeros_like(strata_k)
    for stratum in np.unique(strata_k):
        members = generator.permutation(np.flatnonzero(strata_k == stratum))
        folds_k[members] = (np.arange(len(members)) + generator.random()) / len(members) * count
    return np.asarray(folds_k[np.unique(clusters_n, return_inverse=True)[1]])
