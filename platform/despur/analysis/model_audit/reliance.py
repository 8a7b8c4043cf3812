"""Tests whether a model relies on some words, by removing them and predicting again.

Removing any word moves a prediction a little. So from the same rows as many other words are
removed, of like frequency in the file, and the two moves are compared row by row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from statistics import NormalDist
from typing import Protocol

import numpy as np

from despur.analysis.model_audit.findings import Reliance
from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.stats.intervals import LEVEL
from despur.stats.multiplicity import holm
from despur.streams import derive
from despur.text.bags_of_words import Bag, Vocabulary
from despur.text.copies import Texts
from despur.text.edits import Row, columns_of, has_word, reads, removed
from despur.text.words import tokens

_LEAST_ROWS, _MOST_ROWS = 8, 200
_SHARE = 0.12
"""Of the file's rows are tried for all the words, which bounds the cost."""


class Model(Protocol):
    @property
    def classes(self) -> Sequence[str]: ...

    def probabilities(self, texts: Texts) -> Floats: ...

    def read(self, texts: Texts) -> Sequence[object]:
        """Each row as the model gets it, once it is cut to length."""


@dataclass(frozen=True)
class Predicted:
    texts: Texts
    probabilities_nc: Floats
    labels_n: Integers
    decide: Callable[[Floats], Integers] = lambda probabilities_nc: probabilities_nc.argmax(1)
    """From probabilities to classes."""

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many rows have each word."""
        bag = Bag.of([" ".join(row) for row in zip(*self.texts, strict=True)], Vocabulary())
        return dict(zip(bag.vocabulary, bag.counts().tolist(), strict=True))

    def having(self, words: Sequence[str], model: Model, most: int) -> dict[int, Row]:
        """Distinct rows in which the model reads one of the words, whatever the file's order."""
        rows = enumerate(zip(*self.texts, strict=True))
        numbers = {row: number for number, row in rows if has_word(words, row)}
        tried = sorted(numbers, key=lambda row: derive(0, *row))[: 5 * most]
        seen = list(compress(tried, reads(words, tried, model.read)))
        return {numbers[row]: row for row in seen[:most]}


def reliance(word_sets: Sequence[Sequence[str]], rows: Predicted, model: Model) -> list[Reliance]:
    """A finding for each set, such as a word and its plural."""
    most = min(_MOST_ROWS, max(40, round(_SHARE * len(rows.labels_n) / max(1, len(word_sets)))))
    findings = [_measured(words, rows, model, most) for words in word_sets]
    corrected = iter(holm([one.p for one in findings if one.label is not None], 0))
    ps = [1.0 if one.label is None else next(corrected) for one in findings]
    return [replace(one, p=p, used=p < LEVEL) for one, p in zip(findings, ps, strict=True)]


def judged_on(shifted: Predicted, reliances: Sequence[Reliance], model: Model) -> list[Reliance]:
    """A word that the model uses is a shortcut if it does better there without it."""
    level = LEVEL / 2 / max(1, sum(one.used for one in reliances))

    def judged(one: Reliance) -> Reliance:
        rows = shifted.having(one.words, model, _MOST_ROWS)
        if len(rows) >= _LEAST_ROWS:
            changed = [removed(row, one.words) for row in rows.values()]
            after_mc = model.probabilities(columns_of(changed))
            changes_mc = after_mc - shifted.probabilities_nc[[*rows]]
            gains_m = changes_mc[np.arange(len(rows)), shifted.labels_n[[*rows]]]
            if min(_p_above_zero(gains_m), _p_above_zero(-gains_m)) < level:
                return replace(one, on_shifted="shortcut" if gains_m.sum() > 0 else "evidence")
        return replace(one, on_shifted="open")

    return [judged(one) if one.used else one for one in reliances]


def _measured(words: Sequence[str], rows: Predicted, model: Model, most: int) -> Reliance:
    having, classes = rows.having(words, model, most), model.classes
    others = {n: peers for n, row in having.items() if (peers := _peers(words, row, rows.counts))}
    if len(others) < _LEAST_ROWS:
        return Reliance(tuple(words), len(having))
    changed = [removed(having[n], words) for n in others]
    changed += [removed(having[n], peers) for n, peers in others.items()]
    before_mc = rows.probabilities_nc[[*others]]
    after_2mc = model.probabilities(columns_of(changed)).reshape(2, *before_mc.shape)
    falls_2mc = before_mc - after_2mc
    flips_2 = [np.mean(rows.decide(after_mc) != rows.decide(before_mc)) for after_mc in after_2mc]
    label = int(falls_2mc[0].mean(0).argmax())
    fall_m, usual_m = falls_2mc[..., label]
    # It must move the prediction, and further than its peers do. The label was chosen among all.
    p = min(1.0, len(classes) * max(_p_above_zero(fall_m), _p_above_zero(fall_m - usual_m)))
    fall, usual = falls_2mc.mean(1)[:, label].tolist()
    flips, usual_flips = map(float, flips_2)
    return Reliance(tuple(words), len(others), classes[label], fall, usual, flips, usual_flips, p)


def _peers(words: Sequence[str], row: Row, counts: dict[str, int]) -> list[str]:
    """For each of the words that the row has, its other word that is nearest in frequency."""
    listed = {token for word in words for token in tokens(word)}
    row_tokens = dict.fromkeys(tokens(" ".join(row)))
    free, peers = sorted(token for token in row_tokens if token not in listed), []
    for word in (token for token in row_tokens if token in listed):
        if free:
            gaps = [abs(math.log(counts[other] / counts[word])) for other in free]
            peers.append(free.pop(int(np.argmin(gaps))))
    return peers


def _p_above_zero(values_m: Floats) -> float:
    """Against each sign being a coin's toss, by the normal approximation."""
    size = float(np.linalg.norm(values_m))
    return NormalDist().cdf(-float(values_m.sum()) / size) if size > 1e-4 else 1.0
