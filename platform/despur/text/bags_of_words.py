"""Texts as bags of words, and the naive Bayes classifier that reads one column of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.text.words import tokens


class Vocabulary(dict[str, int]):
    """Numbers each token when it is first looked up."""

    def __missing__(self, token: str) -> int:
        self[token] = len(self)
        return self[token]


@dataclass(frozen=True)
class Bag:
    """Which tokens each row of a column has: one entry for each distinct pair of the two."""

    vocabulary: Vocabulary
    rows: Integers
    ids: Integers
    lengths: Integers
    """Each row's tokens, repeats included."""

    @classmethod
    def of(cls, texts: Sequence[str], vocabulary: Vocabulary) -> "Bag":
        lengths, distinct = [], []
        for text in texts:
            text_tokens = tokens(text)
            lengths.append(len(text_tokens))
            distinct.append(tuple(map(vocabulary.__getitem__, dict.fromkeys(text_tokens))))
        rows = np.repeat(np.arange(len(texts)), list(map(len, distinct)))
        ids = np.fromiter(chain.from_iterable(distinct), np.int64, len(rows))
        return cls(vocabulary, rows, ids, np.array(lengths, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, kept: Integers) -> "Bag":
        """These rows, which must be in ascending order."""
        renumbered = np.full(len(self), -1)
        renumbered[kept] = np.arange(len(kept))
        entries = (rows := renumbered[self.rows]) >= 0
        return Bag(self.vocabulary, rows[entries], self.ids[entries], self.lengths[kept])

    def followed_by(self, other: "Bag") -> "Bag":
        rows, ids = np.append(self.rows, other.rows + len(self)), np.append(self.ids, other.ids)
        return Bag(self.vocabulary, rows, ids, np.append(self.lengths, other.lengths))

    def counts(self, selected: NDArray[np.bool_] | None = None) -> Integers:
        """How many rows have each token, among all the rows or those that a mask selects."""
        entries = slice(None) if selected is None else selected[self.rows]
        return np.bincount(self.ids[entries], minlength=len(self.vocabulary))


def overlap(first: Bag, second: Bag) -> Floats:
    """The share of the second text's distinct words that the first has too. Marks don't count."""
    size = len(second.vocabulary)
    is_word = np.array([token[0].isalnum() for token in second.vocabulary], dtype=bool)[second.ids]
    rows, ids = second.rows[is_word], second.ids[is_word]
    shared = np.isin(rows * size + ids, first.rows * size + first.ids, assume_unique=True)
    words = np.bincount(rows, minlength=len(second))
    return np.bincount(rows, shared, len(second)) / np.maximum(words, 1)


def naive_bayes(train: Bag, labels: Integers, rows: Bag) -> tuple[Integers, Integers]:
    """Each row's likeliest label: with the labels as common as in `train`, and equally common.

    It is multinomial naive Bayes on whether a token occurs, for the tokens in two rows or more.
    scikit-learn's rounds its logarithms otherwise, and so breaks the ties of templated texts
    otherwise. That would change stored studies' fingerprints, which hold these labels.
    """
    known = train.counts() >= 2
    best, chosen = np.full((2, len(rows)), -np.inf), np.zeros((2, len(rows)), dtype=np.int64)
    # Smoothing toward the pooled frequencies keeps rare tokens from favouring rare labels.
    pooled = np.where(known, train.counts(), 0)
    prior_tokens = known.sum() * pooled / max(pooled.sum(), 1)
    for label in np.unique(labels):
        counts = np.where(known, train.counts(labels == label) + prior_tokens, 0)
        weights = np.log(counts / max(counts.sum(), 1), out=np.zeros(len(counts)), where=known)
        evidence = np.bincount(rows.rows, weights[rows.ids], len(rows))
        scores = np.stack([evidence + np.log(np.mean(labels == label)), evidence])
        chosen[scores > best] = label
        best = np.maximum(best, scores)
    return chosen[0], chosen[1]
