"""Short parts of rows, in which one word weighs more than it does in the whole."""

from collections.abc import Sequence

import numpy as np

from despur.text.edits import Row
from despur.text.matching import pattern_of, sentences, word_starts

_FEWEST_WORDS, _MOST_WORDS, _LONG = 3, 10, 40
_SENTENCES = 0.2
"""The share of excerpts that are a whole sentence."""


def excerpt(row: Row, rng: np.random.Generator) -> Row:
    """A few adjacent words, or a sentence. The texts of a pair mean little unless whole."""
    if len(row) > 1:
        return opening(row)
    sentence = str(rng.choice(sentences(row[0]) or [""]))
    if rng.random() < _SENTENCES:
        return opening((sentence,))
    bounds, count = _bounds(sentence), int(rng.integers(_FEWEST_WORDS, _MOST_WORDS + 1))
    first = int(rng.integers(max(1, len(bounds) - count)))
    return (_between(sentence, bounds, first, first + count),)


def excerpt_around(words: Sequence[str], row: Row, rng: np.random.Generator) -> Row:
    """The same with one of the words, which the row must have."""
    if len(row) > 1:
        return opening(row)
    matches, bounds = list(pattern_of(words).finditer(row[0])), _bounds(row[0])
    match = matches[rng.integers(len(matches))]
    first = np.searchsorted(bounds, match.start(), "right") - 1 - rng.integers(_MOST_WORDS // 2 + 1)
    end = np.searchsorted(bounds, match.end()) + rng.integers(1, _MOST_WORDS // 2 + 2)
    return (_between(row[0], bounds, int(first), int(end)),)


def opening(row: Row) -> Row:
    """The first words of each text, which any model reads."""
    return tuple(_between(text, _bounds(text), 0, _LONG) for text in row)


def _bounds(text: str) -> list[int]:
    return [0, *word_starts(text), len(text)]


def _between(text: str, bounds: Sequence[int], first: int, end: int) -> str:
    return text[bounds[max(0, first)] : bounds[min(end, len(bounds) - 1)]].strip()
