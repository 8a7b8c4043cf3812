"""A linear stand-in for a model (the distribution difference paper, table 5).

The model's centred logits are regressed on which common tokens occur in each text of a row, and
the coefficients are clipped to ±5. With thousands of features, noise alone fits well in sample, so
R² is also cross-validated. Folds keep clusters whole, since rows that share a premise would
otherwise give each other away. Both R² are those of the clipped coefficients.

Unless a ridge is given, it is chosen by cross-validation too. For the cross-validated R², each fold
gets the ridge that the other folds choose among themselves, so it has no say in its own.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.stats.folds import folds
from despur.streams import stream
from despur.text.words import words

CLIP = 5.0
FOLDS = 5
RIDGES = (1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
# Plain least squares has many solutions where tokens occur only together. This picks the least.
_LEAST_RIDGE = 1e-6


@dataclass(frozen=True)
class Features:
    names: list[tuple[int, str]]
    """Each is a text's position in the row, and a token."""
    occurs_nf: Any


@dataclass(frozen=True)
class Surrogate:
    coefficients_fc: Floats
    r2: float
    r2_cross_validated: float
    ridge: float


def commonest(texts: Iterable[Iterable[str]], size: int) -> list[str]:
    """Ties go to the token that comes first in the alphabet."""
    counts = Counter(word for column in texts for text in column for word in words(text))
    return sorted(counts, key=lambda token: (-counts[token], token))[:size]


def features(texts: Sequence[Sequence[str]], vocabulary: Iterable[str]) -> Features:
    """Only those that occur, since nothing can be learnt of the others."""
    known = set(vocabulary)
    occurrences = [
        (row, (position, token))
        for position, column in enumerate(texts)
        for row, text in enumerate(column)
        for token in known.intersection(words(text))
    ]
    numbers = {name: i for i, name in enumerate(sorted({name for _, name in occurrences}))}
    places = ([row for row, _ in occurrences], [numbers[name] for _, name in occurrences])
    occurs_nf = sparse.csr_array((np.ones(len(occurrences)), places), (len(texts[0]), len(numbers)))
    return Features(list(numbers), occurs_nf)


def fit_surrogates(
    occurs_nf: Any, logits: Sequence[Floats], clusters_n: Integers, ridge: float | None
) -> list[Surrogate]:
    """One for each model's logits (n × c). They share a ridge, so their sizes can be compared."""
    targets_nk = np.hstack([one - one.mean(1, keepdims=True) for one in logits])
    folds_n = folds(None, clusters_n, FOLDS, stream(0, "surrogate"))

    def fit(rows: Integers) -> tuple[Floats, Floats, float]:
        inputs_mf, targets_mk = occurs_nf[rows], targets_nk[rows]
        chosen = best_ridge(inputs_mf, targets_mk, folds_n[rows]) if ridge is None else ridge
        weights_fk, offset_k = regress(inputs_mf, targets_mk, chosen)
        return weights_fk, offset_k, chosen

    coefficients_fk, intercept_k, used = fit(np.arange(len(targets_nk)))
    fitted_nk, held_out_nk = occurs_nf @ coefficients_fk + intercept_k, np.empty_like(targets_nk)
    for rest, held_out in _in_turn(folds_n):
        weights_fk, offset_k, _ = fit(rest)
        held_out_nk[held_out] = occurs_nf[held_out] @ weights_fk + offset_k
    return [
        Surrogate(
            coefficients_fk[:, columns],
            _r2(targets_nk[:, columns], fitted_nk[:, columns]),
            _r2(targets_nk[:, columns], held_out_nk[:, columns]),
            used,
        )
        for columns in np.split(np.arange(targets_nk.shape[1]), len(logits))
    ]


def regress(occurs_nf: Any, targets_nk: Floats, ridge: float) -> tuple[Floats, Floats]:
    """The clipped coefficients, and the intercept, which the ridge doesn't shrink.

    On sparse rows scikit-learn's `Ridge` only iterates, which is far slower for a ridge near 0.
    """
    n, shares_f, mean_k = len(targets_nk), occurs_nf.mean(0), targets_nk.mean(0)
    gram_ff = (occurs_nf.T @ occurs_nf).toarray()
    gram_ff -= np.outer(n * shares_f, shares_f)
    gram_ff[np.diag_indices_from(gram_ff)] += max(ridge, _LEAST_RIDGE)
    factor = linalg.cho_factor(gram_ff, overwrite_a=True, check_finite=False)
    coefficients_fk = linalg.cho_solve(factor, occurs_nf.T @ (targets_nk - mean_k))
    coefficients_fk = coefficients_fk.clip(-CLIP, CLIP)
    return coefficients_fk, mean_k - shares_f @ coefficients_fk


def best_ridge(occurs_nf: Any, targets_nk: Floats, folds_n: Integers) -> float:
    """Going down `RIDGES`, the last that lowers the error on held-out folds."""
    best, least = RIDGES[0], np.inf
    for ridge in RIDGES:
        error = 0.0
        for rest, held_out in _in_turn(folds_n):
            weights_fk, offset_k = regress_roughly(occurs_nf[rest], targets_nk[rest], ridge)
            fitted_mk = occurs_nf[held_out] @ weights_fk + offset_k
            error += np.square(fitted_mk - targets_nk[held_out]).sum()
        if error >= least:
            break
        best, least = ridge, error
    return best


def regress_roughly(occurs_nf: Any, targets_nk: Floats, ridge: float) -> tuple[Floats, Floats]:
    """As `regress`, by conjugate gradients: choosing a ridge takes over a hundred regressions."""
    shares_f, mean_k, occurs_fn = occurs_nf.mean(0), targets_nk.mean(0), occurs_nf.T.tocsr()
    sums_fk = occurs_fn @ (targets_nk - mean_k)

    def gram_times(flat: Floats) -> Any:
        weights_fk = flat.reshape(sums_fk.shape)
        centred_nk = occurs_nf @ weights_fk - shares_f @ weights_fk
        return (occurs_fn @ centred_nk + ridge * weights_fk).ravel()

    gram = LinearOperator((sums_fk.size, sums_fk.size), gram_times, dtype=float)
    diagonal = np.repeat(len(targets_nk) * shares_f * (1 - shares_f) + ridge, len(mean_k))
    flat, _ = cg(gram, sums_fk.ravel(), rtol=1e-4, M=sparse.diags_array(1 / diagonal))
    coefficients_fk = flat.reshape(sums_fk.shape).clip(-CLIP, CLIP)
    return coefficients_fk, mean_k - shares_f @ coefficients_fk


def _in_turn(folds_n: Integers) -> Iterator[tuple[Integers, Integers]]:
    """For each fold, the other rows and its own."""
    for fold in np.unique(folds_n):
        yield np.flatnonzero(folds_n != fold), np.flatnonzero(folds_n == fold)


def _r2(targets_nc: Floats, fitted_nc: Floats) -> float:
    """Over all classes together. NaN for a model whose logits never vary."""
    total = np.square(targets_nc - targets_nc.mean(0)).sum()
    return float(1 - np.square(targets_nc - fitted_nc).sum() / total) if total > 1e-12 else np.nan
