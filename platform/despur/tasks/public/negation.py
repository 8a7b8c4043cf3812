"""Negation words in a hypothesis: finding them, and the rows that have them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.text.words import words

PAPER_WORDS = ("never", "no", "nothing", "any", "none")
STRESS = " and false is not true"

_CLOSING = re.compile(r"[.!?\s]*\Z")


def pmi(
    texts: Sequence[str], labels: Integers, toward: int, *, smoothing: float, least_count: int
) -> dict[str, float]:
    """log p(label | word) / p(label) for each word in enough rows, from the highest down.

    Without smoothing, the top is words that were seen a few times, all with that label. So every
    word is credited with `smoothing` more rows in each class.
    """
    every: Counter[str] = Counter()
    with_label: Counter[str] = Counter()
    for text, label in zip(texts, labels.tolist(), strict=True):
        present = set(words(text))
        every.update(present)
        if label == toward:
            with_label.update(present)
    prior, classes = float(np.mean(labels == toward)), len(np.unique(labels))
    scores = {
        word: math.log((count + smoothing) / (every[word] + classes * smoothing) / prior)
        for word, count in with_label.items()
        if every[word] >= least_count
    }
    return dict(sorted(scores.items(), key=lambda entry: (-entry[1], entry[0])))


def negated(texts: Sequence[str], negations: Collection[str]) -> NDArray[np.bool_]:
    known = set(negations)
    return np.array([not known.isdisjoint(words(text)) for text in texts], dtype=bool)


def stressed(hypothesis: str) -> str:
    """With STRESS's tautology, which its authors put before the full stop."""
    return _CLOSING.sub(lambda closing: STRESS + closing[0].strip(), hypothesis, count=1)
