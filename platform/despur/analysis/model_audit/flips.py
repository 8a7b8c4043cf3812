"""Estimates how often a word changes a model's decision on the rows of a file.

Decisions change mostly near the boundary. So the rows are cut into strata by their distance from
it, each stratum is tried equally often, and the results are weighted back to the whole file.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from despur.analysis.model_audit.scorer import Scorer
from despur.analysis.model_audit.word_findings import Example, Flips, Sway
from despur.metrics.evaluator import Floats
from despur.stats.intervals import wilson
from despur.streams import stream
from despur.text.edits import Row, insertion_of_each
from despur.text.word_lists import WordList

_STRATA = (0.0, 0.05, 0.2, 0.55, 1.0)
"""Their limits, as shares of the rows in order of distance."""


@dataclass(frozen=True)
class Pair:
    """A row, and the same with a word inserted."""

    word: str
    row: int
    stratum: int
    edited: Row
    after_c: Floats
    flipped: bool
    shift: float


class Sample:
    def __init__(self, rows: Sequence[Row], model: Scorer) -> None:
        self._rows, self._model = rows, model
        self._before_nc = model.probabilities(rows)
        order = model.by_doubt(self._before_nc)
        limits = dict.fromkeys(round(share * len(rows)) for share in _STRATA)
        self._strata = [order[start:end] for start, end in pairwise(limits)]

    def pairs(self, words: Sequence[str], word_list: WordList, each: int) -> list[Pair]:
        """About `each` for each word. Words get different rows, which steadies their mean."""
        drawn = [
            (word, int(row), number)
            for word in words
            for number, stratum in enumerate(self._strata)
            for row in stream(0, word, number).permutation(stratum)[: each // len(self._strata)]
        ]
        rows = [self._rows[row] for _, row, _ in drawn]
        edited = insertion_of_each(
            rows, [word for word, _, _ in drawn], word_list, self._model.read
        )
        drawn = [drawn[number] for number in edited]
        if not drawn:
            return []
        before_nc = self._before_nc[[row for _, row, _ in drawn]]
        after_nc = self._model.probabilities(list(edited.values()))
        flipped_n = self._model.flipped(before_nc, after_nc)
        shifts_n = self._model.shifts(before_nc, after_nc)
        return [
            Pair(*drawn[n], texts, after_nc[n], bool(flipped_n[n]), float(shifts_n[n]))
            for n, texts in enumerate(edited.values())
        ]

    def flips(self, pairs: Sequence[Pair]) -> Flips:
        if not pairs:
            return Flips(0, 0.0, (0.0, 1.0), 0.0, (0.0, 1.0))
        strata_n = np.array([pair.stratum for pair in pairs])
        sizes = np.array([len(stratum) for stratum in self._strata])
        weights_n = sizes[strata_n] / np.bincount(strata_n)[strata_n]
        weights_n /= weights_n.sum()
        # Kish's effective size, with all the pairs of one row counted as one.
        size = float(1 / np.square(np.bincount([pair.row for pair in pairs], weights_n)).sum())
        rate = min(1.0, float(weights_n @ [pair.flipped for pair in pairs]))
        shift = float(weights_n @ [pair.shift for pair in pairs])
        return Flips(len(pairs), rate, wilson(rate, size), shift, wilson(shift, size))

    def example(self, pairs: Sequence[Pair], sway: Sway) -> Example:
        """A short row that the word moves far in its usual direction."""
        label, column = sway.label, self._model.labels.index(sway.label)

        def merit(pair: Pair) -> float:
            change = pair.after_c[column] - self._before_nc[pair.row, column]
            return float(np.sign(sway.excess) * change / (100 + sum(map(len, pair.edited))))

        pair = max(pairs, key=merit)
        before, after = self._before_nc[pair.row, column], pair.after_c[column]
        return Example(pair.word, pair.row, pair.edited, label, float(before), float(after))
