"""Labelled rows as bags of words, with the folds that cross-validate on them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from despur.data.tokens import Integers
from despur.text.bags_of_words import Bag
from despur.text.copies import codes, families, plain_rows

FOLDS = 5


@dataclass(frozen=True)
class Sample:
    bags: Sequence[Bag]
    """One for each text column."""
    labels: Integers

    def take(self, rows: Integers) -> "Sample":
        return Sample([bag.take(rows) for bag in self.bags], self.labels[rows])


@dataclass(frozen=True)
class Folds:
    """Rows with one text, or of one cluster, are in one fold, or memory would pass for a signal.

    Folds are drawn from the texts, since scikit-learn's grouped folds change with the rows' order.
    """

    fold: Integers
    distinct: Integers
    """One row for each distinct text. A repeated text is no further evidence."""

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        rows: Sequence[str],
        clusters: Integers | None,
        count: int = FOLDS,
    ) -> "Folds":
        """`rows` tells apart the rows that share a text. Neither result depends on their order."""
        plain = plain_rows([texts])
        same = codes(plain)
        family = same if clusters is None else families(same, clusters)
        if family.max() < FOLDS:
            family = same
        drawn = np.fromiter(map(_drawn, plain), np.uint64, len(plain))
        least = np.full(family.max() + 1, np.iinfo(np.uint64).max, dtype=np.uint64)
        np.minimum.at(least, family, drawn)
        # The first of each would favour one label in a file that is sorted by label.
        order = np.argsort(np.fromiter(map(_drawn, rows), np.uint64, len(rows)), kind="stable")
        distinct = order[np.unique(same[order], return_index=True)[1]]
        return cls((least.argsort().argsort() % count)[family], np.sort(distinct))

    def __iter__(self) -> Iterator[tuple[Integers, Integers]]:
        """The rows to learn from and the rows to predict, unless either is empty."""
        for number in range(FOLDS):
            if (held := self.fold == number).any() and not held.all():
                yield np.flatnonzero(~held), np.flatnonzero(held)


def balanced_accuracy(predictions: Integers, labels: Integers) -> float:
    sizes = np.bincount(labels)
    return float(np.mean(np.bincount(labels, predictions == labels)[sizes > 0] / sizes[sizes > 0]))


def _drawn(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
