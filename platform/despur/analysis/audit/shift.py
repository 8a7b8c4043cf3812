"""How far the unlabelled rows differ from the labelled ones."""

import math
from collections.abc import Sequence

import numpy as np

from despur.analysis.audit.findings import Difference, Rate
from despur.analysis.audit.sample import Folds, balanced_accuracy
from despur.analysis.audit.telling_words import strongest, telling_words
from despur.data.tokens import Integers
from despur.text.bags_of_words import Bag, naive_bayes


def rate(name: str, in_train: int, train_rows: int, in_aux: int, aux_rows: int) -> Rate:
    """It differs if by 4 standard errors, and by 10 points, or else twofold and by 2 points."""
    train, aux = float(in_train / train_rows), float(in_aux / aux_rows)
    pooled, gap = (in_train + in_aux) / (train_rows + aux_rows), abs(train - aux)
    error = math.sqrt(pooled * (1 - pooled) * (1 / train_rows + 1 / aux_rows))
    large = gap >= 0.1 or gap >= max(0.02, min(train, aux))
    return Rate(name, train, aux, large and gap > 4 * error)


def difference(
    column: str, train: Bag, aux: Bag, texts: Sequence[str], clusters: Integers | None
) -> Difference:
    """`texts` and `clusters` are the labelled rows' and then the unlabelled ones'."""
    both, in_aux = train.followed_by(aux), np.repeat([0, 1], [len(train), len(aux)])
    folds = Folds.of(texts, [f"{a}{text}" for a, text in zip(in_aux, texts, strict=True)], clusters)
    predictions = np.zeros(len(both), dtype=np.int64)
    for known, held in folds:
        predictions[held] = naive_bayes(both.take(known), in_aux[known], both.take(held))[1]
    telling = telling_words(
        both.take(folds.distinct), in_aux[folds.distinct], ("train", "aux"), column
    )
    train_v, aux_v = train.counts(), aux.counts()
    numbers = {word: train.vocabulary[word] for word in strongest(telling)}
    rates = [rate(repr(w), train_v[n], len(train), aux_v[n], len(aux)) for w, n in numbers.items()]
    return Difference(column, balanced_accuracy(predictions, in_aux), rates)
