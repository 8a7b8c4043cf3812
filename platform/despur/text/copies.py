"""Finds the rows that are copies of each other, or that are otherwise not independent."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from despur.data.tokens import Integers

Texts = Sequence[Sequence[str]]
"""One column, or two."""


class _WithoutMarks(dict[int, int | None]):
    """A table for `str.translate`. Symbols, emoji and accents stay, since they carry meaning."""

    def __missing__(self, code: int) -> int | None:
        character = chr(code)
        kind = unicodedata.category(character)
        is_mark = kind[0] == "P" or kind == "Cf" or character.isspace() or character in "`ʼ"
        self[code] = None if is_mark else code
        return self[code]


_WITHOUT_MARKS = _WithoutMarks()


def plain_rows(texts: Texts) -> list[str]:
    """Each row without its punctuation, quotes, letter case and spacing. Equal ones are copies."""
    return list(map(" ".join, zip(*(map(_plain, column) for column in texts), strict=True)))


def _plain(text: str) -> str:
    # NFKC would turn the acute accent, which people type for an apostrophe, into a combining one.
    text = unicodedata.normalize("NFKC", text.replace("´", "'")).casefold()
    # A text such as ":)" has nothing but its marks.
    return text.translate(_WITHOUT_MARKS) or "".join(text.split())


def codes(values: Sequence[str]) -> Integers:
    """Numbers equal values alike, in order of first appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


def families(first: Integers, second: Integers) -> Integers:
    """Numbers rows alike if any chain of equal keys joins them."""
    from scipy.sparse import coo_array, csgraph

    # Each row is an edge between its two keys.
    size = len(first)
    starts, ends = (np.unique(key, return_inverse=True)[1] for key in (first, second))
    graph = coo_array((np.ones(size), (starts, size + ends)), shape=(2 * size, 2 * size))
    component: Integers = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(component[starts], return_inverse=True)[1]
