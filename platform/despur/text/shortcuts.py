"""A shortcut sorts rows into bands by their text alone, from what it learns on the train split.

Accuracy that is balanced over the cells of band × label gains nothing from following the bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from despur.data.tokens import Integers
from despur.text.bags_of_words import Bag, naive_bayes, overlap

Kind = Literal["words", "partial_input", "overlap", "length"]

OVERLAP_BANDS = (0.25, 0.5, 0.75)
LEAST_CELL = 10


@dataclass(frozen=True)
class Shortcut:
    kind: Kind
    column: int = 0
    """Which text it reads. Overlap reads both."""
    words: tuple[str, ...] = ()

    def bands(self, train: Sequence[Bag], labels: Integers, rows: Sequence[Bag]) -> Integers:
        """Each row's band, from 0. `train` and `rows` have a bag for each text column."""
        known, bag = train[self.column], rows[self.column]
        if self.kind == "overlap":
            return np.digitize(overlap(*rows), OVERLAP_BANDS)
        if self.kind == "length":
            return np.digitize(bag.lengths, length_bands(known), right=True)
        if self.kind == "partial_input":
            return naive_bayes(known, labels, bag)[1]
        # Band 0 has none of the words. The rest go by the label that their first listed favours.
        bands, sizes = np.zeros(len(bag), dtype=np.int64), np.bincount(labels)
        for word in reversed(self.words):
            number = known.vocabulary.get(word, -1)
            having = np.bincount(labels[known.rows[known.ids == number]], minlength=len(sizes))
            excess = having - having.sum() * sizes / sizes.sum()
            bands[bag.rows[bag.ids == number]] = 1 + excess.argmax()
        return bands

    def band_names(self, train: Sequence[Bag], classes: Sequence[str]) -> tuple[str, ...]:
        if self.kind == "partial_input":
            return tuple(f"suggests {name}" for name in classes)
        if self.kind == "words":
            return ("none", *(f"suggests {name}" for name in classes))
        if self.kind == "overlap":
            return (*(f"under {edge:.0%}" for edge in OVERLAP_BANDS), f"{OVERLAP_BANDS[-1]:.0%} up")
        edges = length_bands(train[self.column])
        return (*(f"up to {edge} words" for edge in edges), f"over {edges[-1]} words")


def length_bands(bag: Bag) -> Integers:
    """The longest length in each quarter of the rows but the last."""
    return np.unique(np.quantile(bag.lengths, (0.25, 0.5, 0.75), method="lower"))


def cells(bands: Integers, labels: Integers) -> list[Integers]:
    """The rows of each band × label, among bands and labels whose every cell has enough.

    The band or label with the greatest share of thin cells is left out until none is thin. With
    under two labels left, there are no cells.
    """
    (_, band), (_, label) = (np.unique(values, return_inverse=True) for values in (bands, labels))
    counts = np.zeros((band.max() + 1, label.max() + 1), dtype=np.int64)
    np.add.at(counts, (band, label), 1)
    # Without two full cells, a band can't count. Without one, nor can a label.
    full = counts >= LEAST_CELL
    kept = [np.flatnonzero(full.sum(1) >= 2)]
    kept.append(np.flatnonzero(full[kept[0]].any(0)))
    while (thin := ~full[np.ix_(*kept)]).any():
        shares = thin.mean(1), thin.mean(0)
        axis = int(shares[1].max() > shares[0].max())
        kept[axis] = np.delete(kept[axis], shares[axis].argmax())
    if len(kept[1]) < 2:
        return []
    return [np.flatnonzero((band == b) & (label == y)) for b in kept[0] for y in kept[1]]
