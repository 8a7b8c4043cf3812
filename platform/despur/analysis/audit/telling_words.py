"""Finds the words that favour a label more than chance explains.

A word w favours a label y by its pointwise mutual information, log2 p(y | w) / p(y). Here p(y | w)
is smoothed by `_SMOOTHING` rows that have the labels' overall shares. A word is listed if

- `LEAST_ROWS` rows have it,
- Fisher's exact test passes at 1%, after Bonferroni's correction for all words and labels, and
- the label's share doubles, or gains `_LEAST_GAIN` of the way to 1: big files make trifles certain.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr
from scipy.stats import hypergeom

from despur.analysis.audit.findings import Word
from despur.data.tokens import Integers
from despur.text.bags_of_words import Bag

LEAST_ROWS = 10
_SMOOTHING = 50
_LEAST_GAIN = 0.15
_ALPHA = 0.01
_MOST_IN_A_SHORTCUT = 10


def telling_words(
    bag: Bag, labels: Integers, names: Sequence[str], column: str, columns: int = 1
) -> list[Word]:
    """By falling PMI. The rows must be independent, and `columns` share the chance of an error."""
    counts, words, telling = bag.counts(), list(bag.vocabulary), []
    ids = np.flatnonzero(counts >= LEAST_ROWS)
    having, level = counts[ids], _ALPHA / max(1, len(ids) * len(names) * columns)
    for label in np.unique(labels):
        size, both = int((labels == label).sum()), bag.counts(labels == label)[ids]
        prior, share = size / len(bag), both / having
        strong = np.flatnonzero(share >= min(2 * prior, prior + _LEAST_GAIN * (1 - prior)))
        # The chance of exactly this count is far quicker to work out, and bounds the tail's.
        strong = strong[
            hypergeom.logpmf(both[strong], len(bag), size, having[strong]) < np.log(level)
        ]
        chances = hypergeom.sf(both[strong] - 1, len(bag), size, having[strong])
        pmi = np.log2((both + _SMOOTHING * prior) / (having + _SMOOTHING) / prior)
        evidence = having * (rel_entr(share, prior) + rel_entr(1 - share, 1 - prior))
        for i in strong[chances < level]:
            figures = float(share[i]), float(pmi[i]), float(evidence[i])
            telling.append(Word(column, words[ids[i]], names[label], int(having[i]), *figures))
    return sorted(telling, key=lambda word: (-word.pmi, word.word))


def strongest(words: Sequence[Word]) -> tuple[str, ...]:
    """The few that make a shortcut: those with a tenth or more of the greatest evidence."""
    ranked = sorted(words, key=lambda word: (-word.evidence, word.word))
    kept = (word.word for word in ranked if word.evidence >= ranked[0].evidence / 10)
    return tuple(dict.fromkeys(kept))[:_MOST_IN_A_SHORTCUT]
