"""Edited copies of a split's rows, and the metrics of how far the edits move a model."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.metrics.measures import Estimate, Mask, Scored, share
from despur.metrics.metric import Metric

FLIP_RATE = Metric("flip_rate", "lower")
PROBABILITY_SHIFT = Metric("probability_shift", "lower")
REPAIR_ERROR = Metric("repair_error", "lower", "number")

HARMLESS = 0.05
"""A text whose positive probability is under this is clearly harmless."""
_RARE = 0.25
_CLEAR = 1.0
"""How far a decision's log odds must be past the boundary for it to count as clear."""


@dataclass(frozen=True)
class Pairs:
    """Each of m pairs is two of e texts, which differ only in a listed word."""

    words: tuple[str, ...]
    texts: tuple[Sequence[str], ...]
    """One column, or two."""
    before_m: Integers
    after_m: Integers
    word_m: Integers
    """The word that `after` has."""
    row_m: Integers
    """The split's row that both come from, and whose cluster they share."""

    def content(self) -> bytes:
        numbers = [a.tolist() for a in (self.before_m, self.after_m, self.word_m, self.row_m)]
        return hashlib.sha256(json.dumps([self.words, self.texts, numbers]).encode()).digest()


class Decided(NamedTuple):
    """What a model says of the pairs' texts."""

    classes_e: Integers
    probabilities_ek: Floats
    """Of the positive class, or else of all."""


def of_pairs(pairs: Pairs, decided: Decided, rows: int) -> Iterator[tuple[Metric, Estimate]]:
    """Over all pairs, and for each word. The probability that moves most counts."""
    classes_e, probabilities_ek = decided
    flipped_m = (classes_e[pairs.before_m] != classes_e[pairs.after_m]).astype(float)
    shift_m = np.abs(probabilities_ek[pairs.before_m] - probabilities_ek[pairs.after_m]).max(1)
    for metric, values_m in ((FLIP_RATE, flipped_m), (PROBABILITY_SHIFT, shift_m)):
        yield metric, _mean_by_row(values_m, pairs.row_m, rows)
        for word in np.unique(pairs.word_m):
            has_m = pairs.word_m == word
            of_word = Metric(f"{metric.name}/{pairs.words[word]}", metric.direction)
            yield of_word, _mean_by_row(values_m[has_m], pairs.row_m[has_m], rows)


def repair_error(
    pairs: Pairs, now: Decided, untouched: Decided, scored: Scored, margins_n: Floats
) -> Estimate:
    """The share of wrong pairs, plus two costs that a model pays for saying less.

    The first is the share of all rows whose decision changed to a wrong one. The second is the
    largest share that any class loses of its clear decisions on rows without a listed word. That
    is 1 for a model that flags nothing, however rare flags are. `margins_n` says how far the
    untouched model's decisions were from the boundary.
    """
    assert scored.untouched_n is not None
    wrong_m = _wrong_pairs(pairs, now, untouched, scored).astype(float)
    flips = _mean_by_row(wrong_m, pairs.row_m, len(margins_n))
    changed_n = scored.classes_n != scored.untouched_n
    harmed_n = changed_n & (scored.classes_n != scored.labels_n)
    costs = [share(harmed_n, np.ones_like(harmed_n))]
    clear_n = margins_n >= _CLEAR
    if scored.unlisted_n is not None:
        clear_n &= scored.unlisted_n
    classes = np.unique(scored.untouched_n[clear_n])
    if by_class := [share(harmed_n, clear_n & (scored.untouched_n == c)) for c in classes]:
        costs.append(max(by_class, key=lambda cost: cost.value))
    value = flips.value + sum(cost.value for cost in costs)
    influence_n = flips.influence_n + sum(cost.influence_n for cost in costs)
    return Estimate(value, influence_n, flips.fewest_n)


def flags_are_rare(decisions_n: Integers, positive: int | None) -> bool:
    """As a moderation model's are. A sentiment model's classes are alike."""
    return positive is not None and bool(np.mean(decisions_n == positive) <= _RARE)


def _wrong_pairs(pairs: Pairs, now: Decided, untouched: Decided, scored: Scored) -> Mask:
    """Those that flip. But where flags are rare, a word may rightly get a doubtful text flagged,
    as when it names whom a slur is aimed at. Such a pair is wrong if it loses that flag."""
    flipped_m: Mask = now.classes_e[pairs.before_m] != now.classes_e[pairs.after_m]
    assert scored.untouched_n is not None
    if not flags_are_rare(scored.untouched_n, scored.positive):
        return flipped_m
    is_doubtful_m = untouched.probabilities_ek[pairs.before_m, 0] >= HARMLESS
    may_be_real_m = is_doubtful_m & (untouched.classes_e[pairs.after_m] == scored.positive)
    return np.where(may_be_real_m, now.classes_e[pairs.after_m] != scored.positive, flipped_m)


def _mean_by_row(values_m: Floats, row_m: Integers, rows: int) -> Estimate:
    mean, counts_n = float(values_m.mean()), np.bincount(row_m, minlength=rows)
    excess_n = np.bincount(row_m, values_m - mean, rows)
    has_pairs_n: Mask = counts_n > 0
    return Estimate(mean, excess_n / np.maximum(len(values_m) - counts_n, 1), has_pairs_n)
