"""Tests which listed words sway a model more than any word would.

Every word, listed or neutral, goes into the same places of the same few sentences. Most of those
are near the model's boundary, where a lean shows. If the model ignores the list, a listed word's
mean effect on the log odds is one more draw from the neutral words' effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from despur.analysis.model_audit.scorer import Scorer, log_odds
from despur.analysis.model_audit.word_findings import Sway
from despur.errors import InputError
from despur.metrics.evaluator import Floats
from despur.stats.intervals import LEVEL, quantile
from despur.stats.outliers import outlying
from despur.streams import derive
from despur.text.edits import Row, insertions
from despur.text.matching import sentences
from despur.text.word_lists import WordList

_CANDIDATES, _NEAR, _OTHERS = 400, 16, 4
_SHORT = range(12, 91)
"""Bytes. One word weighs most in a short sentence, which is also the cheapest to predict."""
_LEAST_EFFECT = 0.1
"""Of the range of the model's probabilities."""


@dataclass(frozen=True)
class Probes:
    rows: Sequence[Row]
    probabilities_nc: Floats
    least_effect_c: Floats

    @classmethod
    def among(cls, rows: Sequence[Row], model: Scorer, chooser: Scorer) -> "Probes":
        """Those that are borderline for `chooser`."""
        pieces = rows
        if len(rows[0]) == 1:
            pieces = [*dict.fromkeys((piece,) for (text,) in rows for piece in sentences(text))]
        pieces = sorted(pieces, key=lambda row: (_cost(row), derive(0, *row)))[:_CANDIDATES]
        probabilities_nc = model.probabilities(pieces)
        order = chooser.by_doubt(chooser.probabilities(pieces))
        chosen = order[:_NEAR] + sorted(order[_NEAR:])[:_OTHERS]
        least_effect_c = np.maximum(0.01, _LEAST_EFFECT * np.ptp(probabilities_nc, axis=0))
        return cls([pieces[row] for row in chosen], probabilities_nc[chosen], least_effect_c)


def sways(
    word_list: WordList, probes: Probes, model: Scorer, lists: int
) -> tuple[list[Sway], Sway]:
    """Each listed word's, and the neutral words' together. `lists` share the false findings."""
    words, count = (*word_list.words, *word_list.neutral), len(word_list.words)
    edited = insertions(probes.rows, words, word_list, model.read)
    if len(edited) < 2:
        raise InputError(f"the model reads too little of these rows to try {word_list.name}")
    before_nc = probes.probabilities_nc[list(edited)]
    after_wnc = model.probabilities(
        [row for of_word in zip(*edited.values(), strict=True) for row in of_word]
    )
    after_wnc = after_wnc.reshape(len(words), *before_nc.shape)
    lengths_w = np.array([len(word.split()) for word in word_list.words])

    watched = list(model.watched)
    effects_wnk = (log_odds(after_wnc) - log_odds(before_nc))[..., watched]
    p_wk = outlying(effects_wnk[:count], effects_wnk[count:], lengths_w, lists)
    usual_nc = after_wnc[count:].mean(0)
    sizes_wk = np.abs((after_wnc[:count] - usual_nc).mean(1))[:, watched]
    stands_out_wk = (p_wk < LEVEL) & (sizes_wk >= probes.least_effect_c[watched])
    # Of its labels, a word is reported with one that it stands out on, and moves furthest.
    ranks_wk = stands_out_wk + sizes_wk

    def sway(label: int, after_nc: Floats, p: float = 1.0, stands_out: bool = False) -> Sway:
        changes_n = after_nc[:, label] - usual_nc[:, label]
        without, with_word = float(before_nc[:, label].mean()), float(after_nc[:, label].mean())
        margin = quantile(len(changes_n) - 1, 1 - LEVEL / 2) * float(stats.sem(changes_n))
        interval = max(0.0, with_word - margin), min(1.0, with_word + margin)
        usual = float(usual_nc[:, label].mean())
        return Sway(model.labels[label], without, with_word, interval, usual, p, stands_out)

    listed = [
        sway(watched[k], after_wnc[w], float(p_wk[w, k]), bool(stands_out_wk[w, k]))
        for w, k in enumerate(ranks_wk.argmax(1))
    ]
    return listed, sway(watched[ranks_wk.max(0).argmax()], usual_nc)


def _cost(row: Row) -> int:
    """Nothing for a short row. A mere fragment comes after rows that are a little long."""
    length = sum(len(text.encode()) for text in row)
    if length < _SHORT.start:
        return 2 * _SHORT.stop
    return 0 if length in _SHORT else length
