"""What every table reader returns, and how it matches column names and reads cells."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from typing import Any, TypeVar

from despur.data.tables.limits import MAX_FIELD
from despur.errors import InputError

T = TypeVar("T")

_INVISIBLE = "\ufeff\u200b\x00"


@dataclass
class Table:
    """The wanted columns as text, with each row's place in its source for error messages."""

    source: str
    columns: dict[str, list[str]]
    unit: str = "line"
    places: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was skipped, or might have been meant otherwise."""
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Of the columns in which `datasets` numbers the classes, with -1 for none."""

    def __len__(self) -> int:
        return len(self.places)

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.places[row]}"

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {name: [column[i] for i in rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, places=[self.places[i] for i in rows], notes=[])

    def parsed(
        self, column: str, parse: Callable[[str], T | None], fault: Callable[[str], str]
    ) -> list[T]:
        """What each cell means. Where `parse` gives None, `fault` says what is wrong with it."""
        cells, meanings = self.columns[column], {}
        for text in dict.fromkeys(cells):
            if (meaning := parse(text)) is None:
                raise InputError(f"{self.where(cells.index(text))}: {fault(text[:60])}")
            meanings[text] = meaning
        return [meanings[text] for text in cells]

    def with_class_names(self) -> "Table":
        """A class's number becomes its name, and -1 an empty text."""
        columns = dict(self.columns)
        for column, names in self.class_names.items():
            by_number = {str(number): cell(name) for number, name in enumerate(names)} | {"-1": ""}
            columns[column] = [by_number.get(text, text) for text in columns[column]]
        return replace(self, columns=columns)


@dataclass
class Stream:
    """One pass over a table, which holds one row at a time."""

    source: str
    header: list[str]
    wanted: dict[str, int]
    """Each wanted column's position in the header."""
    rows: Iterator[tuple[int, Sequence[object]]]
    """Each row's place, and its values as they were stored."""
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    """Complete once the last row has been read."""
    types: Sequence[Any] | None = None
    """Each column's Arrow type, in a format that has types."""
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """As in `Table`, by the header's names."""

    def texts(self, place: int, values: Sequence[object]) -> list[str]:
        """A row's wanted values, as text."""
        texts = []
        for name, position in self.wanted.items():
            if isinstance(value := values[position], list | dict):
                raise self._error(
                    place,
                    f"{name!r} holds a list or object, not text; each row must be a flat record, "
                    'as from pandas with orient="records"',
                )
            try:
                texts.append(cell(value))
            except UnicodeError:
                raise self._error(place, f"{name!r} is not valid Unicode text") from None
            if len(texts[-1]) > MAX_FIELD:
                raise self._error(place, f"{name!r} is longer than {MAX_FIELD:,} characters")
        return texts

    def chunks(
        self, most_rows: int, most_characters: int
    ) -> Iterator[tuple[list[Sequence[object]], list[list[str]]]]:
        """Some rows' values at a time, and their texts."""
        rows, texts, characters = [], [], 0
        for place, values in self.rows:
            rows.append(values)
            texts.append(self.texts(place, values))
            characters += sum(len(v) for v in values if isinstance(v, str | bytes | list))
            if len(rows) == most_rows or characters >= most_characters:
                yield rows, texts
                rows, texts, characters = [], [], 0
        if rows:
            yield rows, texts

    def table(self) -> Table:
        columns: dict[str, list[str]] = {name: [] for name in self.wanted}
        class_names = {
            name: self.class_names[self.header[position]]
            for name, position in self.wanted.items()
            if self.header[position] in self.class_names
        }
        table = Table(self.source, columns, self.unit, [], self.notes, class_names)
        for place, values in self.rows:
            table.places.append(place)
            for column, text in zip(table.columns.values(), self.texts(place, values), strict=True):
                column.append(text)
        return table

    def _error(self, place: int, cause: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {place}: {cause}")


def cell(value: object) -> str:
    """A value as the text that a CSV of it would hold. Words such as "NA" stay words."""
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str):
        if not value.isascii():
            value.encode()  # JSON can spell half a surrogate pair, which no tokenizer accepts.
            value = unicodedata.normalize("NFC", value)
        if "\r" in value:
            value = value.replace("\r\n", "\n").replace("\r", "\n")
        return value.strip().strip(_INVISIBLE).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.timetz() == time():
        return str(value.date())
    return str(value)


def plain_name(name: str) -> str:
    """A column name without regard to case, or to the spaces and underscores between words."""
    return (
        re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).strip(_INVISIBLE))
        .strip()
        .casefold()
    )


def locate(wanted: Sequence[str], header: Sequence[str], where: str) -> dict[str, int]:
    """The position of each wanted column in a header."""
    plain = [plain_name(name) for name in header]
    positions = {}
    for name in wanted:
        matches = [i for i, other in enumerate(plain) if other == plain_name(name)]
        if len(matches) > 1:
            matches = [i for i in matches if header[i] == name] or matches
        if not matches:
            known = [other[:40] for other in header[:30]]
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {known}"
            raise InputError(f"{where}: no column {name!r}; {hint}")
        if len(matches) > 1:
            raise InputError(f"{where}: {len(matches)} columns are named {name!r}; rename one")
        positions[name] = matches[0]
    return positions
