"""Tests whether a model relies on some words, by removing them and predicting again.

Removing any word moves a prediction a little. So from the same rows as many other words are
removed, of like frequency in the file, and the two moves are compared row by row.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from despur.analysis.model_audit.findings import Reliance
from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.stats.intervals import LEVEL
from despur.stats.multiplicity import holm
from despur.streams import derive
from despur.tasks.own_files.bags_of_words import Bag, Vocabulary, tokens
from despur.tasks.own_files.copies import Texts

Predict = Callable[[Texts], Floats]
Row = tuple[str, ...]

_LEAST_ROWS, _MOST_ROWS = 8, 200
_SHARE = 0.12
"""Of the file's rows are tried for one set of words, which bounds the cost."""


@dataclass(frozen=True)
class Predicted:
    texts: Texts
    probabilities_nc: Floats
    labels_n: Integers

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many rows have each word."""
        bag = Bag.of([" ".join(row) for row in zip(*self.texts, strict=True)], Vocabulary())
        return dict(zip(bag.vocabulary, bag.counts().tolist(), strict=True))

    def having(self, words: Sequence[str]) -> dict[int, Row]:
        """A sample of the distinct rows with one of the words, whatever the file's order."""
        pattern, rows = _pattern(words), zip(*self.texts, strict=True)
        found = {row: number for number, row in enumerate(rows) if any(map(pattern.search, row))}
        most = min(_MOST_ROWS, max(40, round(_SHARE * len(self.labels_n))))
        return {found[row]: row for row in sorted(found, key=lambda r: derive(0, *r))[:most]}


def reliance(
    word_sets: Sequence[Sequence[str]], rows: Predicted, predict: Predict, classes: Sequence[str]
) -> list[Reliance]:
    """A set that too few rows have is left out."""
    found = [one for words in word_sets if (one := _measured(words, rows, predict, classes))]
    corrected = holm([one.p for one in found], 0)
    return [replace(one, p=p, used=p < LEVEL) for one, p in zip(found, corrected, strict=True)]


def judged_on(shifted: Predicted, found: Sequence[Reliance], predict: Predict) -> list[Reliance]:
    """A word that the model uses is a shortcut if it does better there without it."""
    judged, level = [], LEVEL / 2 / max(1, sum(one.used for one in found))
    for one in found:
        if one.used:
            one, rows = replace(one, on_shifted="open"), shifted.having(one.words)
            if len(rows) >= _LEAST_ROWS:
                after_mc = _predicted(predict, [without(one.words, row) for row in rows.values()])
                changes_mc = after_mc - shifted.probabilities_nc[[*rows]]
                gains_m = changes_mc[np.arange(len(rows)), shifted.labels_n[[*rows]]]
                if min(_p_above_zero(gains_m), _p_above_zero(-gains_m)) < level:
                    one = replace(one, on_shifted="shortcut" if gains_m.sum() > 0 else "evidence")
        judged.append(one)
    return judged


def without(words: Sequence[str], row: Row) -> Row:
    return tuple(_pattern(words).sub("", text).strip() for text in row)


def _measured(
    words: Sequence[str], rows: Predicted, predict: Predict, classes: Sequence[str]
) -> Reliance | None:
    having = rows.having(words)
    others = {n: own for n, row in having.items() if (own := _peers(words, row, rows.counts))}
    if len(others) < _LEAST_ROWS:
        return None
    changed = [without(words, having[n]) for n in others]
    changed += [without(own, having[n]) for n, own in others.items()]
    before_mc = rows.probabilities_nc[[*others]]
    after_2mc = _predicted(predict, changed).reshape(2, *before_mc.shape)
    falls_2mc = before_mc - after_2mc
    flips_2 = (after_2mc.argmax(2) != before_mc.argmax(1)).mean(1)
    label = int(falls_2mc[0].mean(0).argmax())
    own_m, usual_m = falls_2mc[..., label]
    # It must move the prediction, and further than its peers do. The label was chosen among all.
    p = min(1.0, len(classes) * max(_p_above_zero(own_m), _p_above_zero(own_m - usual_m)))
    fall, usual_fall, flips, usual_flips = map(float, [*falls_2mc.mean(1)[:, label], *flips_2])
    figures = (fall, usual_fall, flips, usual_flips)
    return Reliance(tuple(words), len(others), classes[label], *figures, p, used=False)


def _peers(words: Sequence[str], row: Row, counts: dict[str, int]) -> list[str]:
    """For each of the words that the row has, its other word that is nearest in frequency."""
    listed = {token for word in words for token in tokens(word)}
    own = dict.fromkeys(tokens(" ".join(row)))
    free, peers = sorted(token for token in own if token not in listed), []
    for word in (token for token in own if token in listed):
        if free:
            gaps = [abs(math.log(counts[other] / counts[word])) for other in free]
            peers.append(free.pop(int(np.argmin(gaps))))
    return peers


def _predicted(predict: Predict, rows: Sequence[Row]) -> Floats:
    return predict([list(column) for column in zip(*rows, strict=True)])


def _p_above_zero(values_m: Floats) -> float:
    """Against each sign being a coin's toss, by the normal approximation."""
    size = float(np.linalg.norm(values_m))
    return NormalDist().cdf(-float(values_m.sum()) / size) if size > 1e-4 else 1.0


def _pattern(words: Sequence[str]) -> re.Pattern[str]:
    """Matches each word or phrase where `tokens` would find it, with the spaces before it."""
    choices = []
    for parts in sorted(map(tokens, words), key=len, reverse=True):
        body = r"\s*".join(map(re.escape, parts)).replace("'", "['’]")
        opens = parts[0] != "n't" and tokens(f"a{parts[0]}") == [f"a{parts[0]}"]
        closes = parts[-1] == "n't" or tokens(f"{parts[-1]}a") == [f"{parts[-1]}a"]
        choices.append(r"(?<!\w)" * opens + body + r"(?:(?!\w)|(?=n['’]t\b))" * closes)
    return re.compile(rf" ?(?:{'|'.join(choices)})", re.IGNORECASE)
