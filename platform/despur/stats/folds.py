"""Deals rows to folds for cross-validation, keeping each cluster whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]


def folds(
    strata_n: Integers | None,
    clusters_n: Integers | None,
    count: int,
    generator: np.random.Generator,
) -> Integers:
    """Each row's fold, from 0. Each stratum is spread evenly.

    scikit-learn's StratifiedGroupKFold takes minutes for as many clusters as a large split has.
    """
    if clusters_n is None:
        assert strata_n is not None
        clusters_n = np.arange(len(strata_n))
    distinct, clusters_n = np.unique(clusters_n, return_inverse=True)
    if strata_n is None:
        return generator.permutation(len(distinct))[clusters_n] % count
    _, strata_n, sizes_s = np.unique(strata_n, return_inverse=True, return_counts=True)
    # A cluster counts as of its rarest stratum.
    by_rarity_n = np.argsort(sizes_s[strata_n], kind="stable")
    _, first_k = np.unique(clusters_n[by_rarity_n], return_index=True)
    strata_k = strata_n[by_rarity_n[first_k]]
    folds_k = np.zeros_like(strata_k)
    for stratum in np.unique(strata_k):
        members = generator.permutation(np.flatnonzero(strata_k == stratum))
        folds_k[members] = (np.arange(len(members)) + generator.random()) / len(members) * count
    return np.asarray(folds_k[clusters_n])
