"""Finds a table's header among its first rows, and knows the names that columns often have."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from despur.data.tables.columns import cell, locate, plain_name
from despur.errors import how_many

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

Rows = Iterator[tuple[int, Sequence[object]]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    width: int
    """With the unnamed columns at its end."""
    place: int
    """Its line or row. In a table without a header, the one before the first row."""
    skipped: int
    """Rows above it that aren't blank."""
    numbered: bool
    """The table has no header, so its columns are named 1, 2 and so on."""

    def locate(self, wanted: Sequence[str], source: str, unit: str) -> dict[str, int]:
        place = "which has no header" if self.numbered else f"{unit} {self.place}"
        return locate(wanted, self.names, f"{source}, {place}")

    def body(
        self, rows: Iterable[tuple[int, Sequence[object]]], file: str, unit: str, notes: list[str]
    ) -> Rows:
        """The rows, less the headers that files repeat when they are joined end to end."""
        if self.numbered:
            notes.append(f"{file} has no header, so its columns are named 1 to {self.width}.")
        if self.skipped:
            above = "the table" if self.numbered else f"the header, on {unit} {self.place}"
            notes.append(f"{file}: skipped {how_many(self.skipped, unit)} above {above}.")
        names, repeats, first = list(map(_bare, self.names)), 0, 0
        for place, row in rows:
            if not self.numbered and _bare(row[0]) == names[0] and list(map(_bare, row)) == names:
                repeats, first = repeats + 1, first or place
            else:
                yield place, row
        if repeats:
            notes.append(
                f"{file}: skipped {how_many(repeats, unit)} repeating the header, "
                f"from {unit} {first}."
            )


def find_header(filled: dict[int, list[str]], wanted: Sequence[str]) -> Header:
    """The first row that names the most wanted columns, or else the first that isn't a title."""
    places, rows = list(filled), list(filled.values())
    counts, sizes = [named(row, wanted) for row in rows], list(map(_filled, rows))
    index = counts.index(max(counts))
    if not max(counts):
        usual = max(Counter(sizes).items(), key=lambda pair: pair[::-1])[0]
        # pandas leaves the name of its index column empty.
        wide = [i for i, row in enumerate(rows) if sizes[i] + (not row[0] and usual > 2) >= usual]
        # A title with a comma can be as wide as a narrow table.
        index = next((i for i in wide[:4] if named(rows[i], USUAL)), wide[0])
        if _is_data(rows[index], rows[index + 1 :]):
            index = next(i for i, size in enumerate(sizes) if size >= min(2, usual))
            numbers = [str(number) for number, _ in enumerate(rows[index], 1)]
            return Header(numbers, len(numbers), places[index] - 1, index, numbered=True)
    names = list(rows[index])
    while names and not names[-1].strip():
        names.pop()
    return Header(names, len(rows[index]), places[index], index, numbered=False)


def named(row: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted columns a row names. A number could as well be a label."""
    names = {plain_name(name) for name in wanted if not name.isdigit()}
    return len(names & {plain_name(name) for name in row if len(name) < 999})


def first_present(names: Sequence[str], header: Sequence[str]) -> str | None:
    present = set(map(plain_name, header))
    return next((name for name in names if plain_name(name) in present), None)


def _is_data(row: list[str], below: Sequence[list[str]]) -> bool:
    """Whether more of a row's cells are like those below them than unlike."""
    # pandas writes 0, 1 and so on above columns that have no names.
    if len(row) > 1 and all(text == str(i) for i, text in enumerate(row[not row[0] :])):
        return False
    votes = 0
    for i, text in enumerate(map(str.strip, row[:SEARCHED])):
        column = [other[i].strip() for other in below if other != row and i < len(other)]
        if text and column:
            kind, kinds = _kind(text), set(map(_kind, column))
            if text in column or kind in kinds - {"name"}:
                votes += 1
            elif kind not in kinds or len(set(column)) <= len(column) / 2:
                votes -= 1
    return votes > 0


def _kind(text: str) -> str:
    if re.fullmatch(r"[-+]?\d[\d.,]*", text):
        return "number"
    return "prose" if len(text.split()) > 3 or len(text.encode()) > len(text) + 16 else "name"


def _filled(row: Sequence[str]) -> int:
    return sum(bool(text.strip()) for text in row)


def _bare(value: object) -> str:
    return cell(value).strip('"')
