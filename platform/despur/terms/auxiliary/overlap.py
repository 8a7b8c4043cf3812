"""The biased model for HANS: logistic regression on how much of the second text the first holds.

The features follow Clark et al. (2019). Theirs count words and compare fastText vectors; ours count
the encoder's tokens and compare its pretrained embeddings, so nothing more need be downloaded.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.batches import Batch, by_length
from despur.data.parts import second_starts
from despur.data.tokens import Integers, Tokens
from despur.models.pretrained import Pretrained
from despur.models.stored_precision import fp32_copy
from despur.terms.auxiliary.calibration import logistic_regression
from despur.terms.auxiliary.recipes import Logits, Mask

_BUDGET = 8192


def overlap_logits(
    tokens: Tokens, labels_n: Integers, classes: int, seen_n: Mask, pretrained: Pretrained
) -> Logits:
    size = pretrained.config["vocab_size"]
    table = next(w for w in pretrained.weights.values() if w.ndim == 2 and len(w) == size)
    x_nf = overlap_features(tokens, fp32_copy(table))
    y_n = torch.tensor(labels_n, dtype=torch.int64)
    return logistic_regression(x_nf, y_n, torch.tensor(seen_n), classes).numpy()


def overlap_features(tokens: Tokens, embeddings_vd: Tensor) -> Tensor:
    unit_vd, starts_n = F.normalize(embeddings_vd, dim=1), second_starts(tokens)
    x_nf = torch.empty(len(tokens), 6)
    for batch in by_length(tokens, _BUDGET, torch.device("cpu")):
        x_nf[batch.rows_n] = _features(batch, starts_n[batch.rows_n], unit_vd)
    return x_nf


def _features(batch: Batch, starts_n: Integers, unit_vd: Tensor) -> Tensor:
    ids_nl = batch.ids_t[batch.token_nl]
    n, length = ids_nl.shape
    words_nl = batch.real_nl & ~np.isin(ids_nl, batch.special_ids)
    second_nl = words_nl & (np.arange(length) >= starts_n[:, None])
    first_nl = words_nl & ~second_nl
    size_n = second_nl.sum(1).clip(1)

    pairs_nll = second_nl[:, :, None] & first_nl[:, None]
    same_nll = pairs_nll & (ids_nl[:, :, None] == ids_nl[:, None])
    share_n = same_nll.any(2).sum(1) / size_n
    # The second text is a subsequence if all of it matches at one and the same distance.
    row, later, earlier = np.nonzero(same_nll)
    matches_nl = np.bincount(row * length + later - earlier, minlength=n * length).reshape(n, -1)

    vectors_nld = F.embedding(batch.send(ids_nl), unit_vd)
    cosines_nll = (vectors_nld @ vectors_nld.mT).numpy()
    nearest_nl = cosines_nll.max(2, where=pairs_nll, initial=-1.0)
    columns = [
        matches_nl.max(1) == size_n,
        share_n == 1,
        share_n,
        np.log((first_nl.sum(1) - second_nl.sum(1)).clip(1)),
        nearest_nl.sum(1, where=second_nl) / size_n,
        nearest_nl.min(1, where=second_nl, initial=1.0),
    ]
    return torch.tensor(np.stack(columns, axis=1), dtype=torch.float32)
