"""Finds a table's header among its first rows, and knows the names that columns often have."""

from collections import Counter
from collections.abc import Sequence

from despur.data.tables.columns import plain_name

SEARCHED = 100
"""A header must be within this many rows of the top."""

USUAL_LABELS = ("label", "gold label", "labels", "class", "target", "category", "sentiment")
USUAL_PAIRS = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("sentence 1", "sentence 2"),
    ("question1", "question2"),
    ("evidence", "claim"),
    ("text a", "text b"),
    ("text1", "text2"),
    ("text", "text pair"),
)
USUAL_TEXTS = ("text", "sentence", "review", "comment", "tweet")
USUAL = (*USUAL_LABELS, *USUAL_TEXTS, *(name for pair in USUAL_PAIRS for name in pair), "id")


def named(row: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted columns a row names."""
    return len(set(map(plain_name, wanted)) & {plain_name(name) for name in row if len(name) < 999})


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of filled cells in a row; of two as common, the greater."""
    widths = Counter(map(_filled, rows))
    return max(widths, key=lambda width: (widths[width], width))


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """The first row that names the most wanted columns, or else the first that isn't a title."""
    counts = [named(row, wanted) for row in rows]
    if max(counts):
        return counts.index(max(counts))
    # pandas leaves the name of its index column empty.
    width = usual_width(rows)
    wide = [i for i, row in enumerate(rows) if _filled(row) + (not row[0] and width > 2) >= width]
    # A title with a comma can be as wide as a narrow table.
    return next((i for i in wide[:4] if named(rows[i], USUAL)), wide[0])


def _filled(row: Sequence[str]) -> int:
    return sum(bool(text.strip()) for text in row)


def first_present(names: Sequence[str], header: Sequence[str]) -> str | None:
    present = set(map(plain_name, header))
    return next((name for name in names if plain_name(name) in present), None)
