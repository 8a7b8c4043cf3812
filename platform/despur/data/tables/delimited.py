"""Reads CSV and TSV files, and refuses those in which rows would go missing."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from despur.data.tables.columns import Stream
from despur.data.tables.headers import SEARCHED, Header, find_header, named
from despur.data.tables.limits import MAX_FIELD, MAX_ROW, MAX_SEPARATORS, TOO_LONG, TOO_WIDE
from despur.data.tables.writing import is_predicted, unguarded
from despur.data.text import open_text
from despur.errors import InputError, how_many

_DELIMITERS = ",\t;|"
_REMEMBERED = 1000
_SPACE_AT_END = re.compile(r'([^",;|\t ]"(?:"")*) +$')
_ENCLOSE = "a text that holds the separator or a line break needs quotation marks around it"
_UNCLOSED = (
    'a field that opens with a quotation mark must end with one; inside it, write each twice ("")'
)

_Rows = Iterator[tuple[int, list[str]]]


class _MalformedError(InputError):
    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line = line


class DelimitedFile:
    """Opening it finds its header and its delimiter, with the help of the `wanted` names."""

    def __init__(self, path: Path, encoding: str, wanted: Sequence[str]) -> None:
        self._path, self._encoding, self._wanted = path, encoding, wanted
        csv.field_size_limit(MAX_FIELD)
        lines = self._first_lines()
        # The first reading wins a tie, as in a file of one column.
        delimiters = _DELIMITERS if ".csv" in path.name.lower() else "\t" + _DELIMITERS
        readings = [
            (self._rank(header, rows), header, delimiter)
            for delimiter in delimiters
            for rows in (_each_line(lines, delimiter), _each_record(lines, delimiter))
            if rows and (header := find_header(rows, wanted))
        ]
        _, self.header, self._delimiter = max(readings, key=lambda reading: reading[0])

    def stream(self) -> Stream:
        path, header = self._path, self.header
        positions = header.locate(self._wanted, str(path), "line")
        notes: list[str] = []
        if self._delimiter != "\t" or self._is_quoted(notes):
            rows = _unmerged(path, self._rows(quoted=True), self._delimiter, notes)
        else:
            rows = self._rows(quoted=False)
        body = header.body(rows, path.name, "line", notes)
        if is_predicted(header.names):
            body = ((line, [unguarded(str(text)) for text in row]) for line, row in body)
        return Stream(str(path), header.names, positions, body, notes=notes)

    def _first_lines(self) -> list[str]:
        lines = []
        with open_text(self._path, self._encoding) as file:
            for number, line in enumerate(islice(_lines(file), SEARCHED), 1):
                if len(line) > MAX_ROW + 1:
                    raise _MalformedError(self._path, number, TOO_LONG)
                lines.append(line[: MAX_FIELD // SEARCHED])
        first = next((number for number, line in enumerate(lines, 1) if _is_filled(line)), None)
        if first is None:
            raise InputError(f"{self._path}: the file is empty")
        if lines[first - 1].startswith("```"):
            raise _MalformedError(self._path, first, "remove Markdown's fences (```)")
        return lines

    def _rank(self, header: Header, rows: dict[int, list[str]]) -> tuple[int, float]:
        if count := named(header.names, self._wanted):
            return count, -header.place
        # Only the right delimiter cuts most rows into as many fields as the header has.
        alike = sum(len(row) == header.width for row in rows.values()) / len(rows)
        return 0, alike if header.width > 1 else 0.6 * alike

    def _is_quoted(self, notes: list[str]) -> bool:
        """Spreadsheets quote a TSV's fields, while corpora write quotation marks as they come.

        Read as quoted, a corpus could lose rows inside what looks like one long field.
        """
        lines, ends, quoted = 0, set(), self._rows(quoted=True)
        try:
            for _, fields in self._rows(quoted=False):
                lines += 1
                ends |= {(t[0] == '"', t[-1] == '"') for t in map(str.strip, fields) if '"' in t}
        except _MalformedError as first:
            try:
                return sum(1 for _ in quoted) > 0
            except _MalformedError as second:
                # The reading that got further is likelier to be the one that was meant.
                raise (second if second.line > first.line else first) from None
        # A program that quotes would have quoted every field that holds a quotation mark.
        if not ends or not all(map(any, ends)):
            return False
        try:
            rows = sum(1 for _ in quoted)
        except _MalformedError:
            return False
        if rows != lines:
            notes.append(
                f"{self._path.name}: each line is read as a row, with its quotation marks as text. "
                "If they enclose texts of several lines, save the file as CSV."
            )
        return rows == lines and all(opens for opens, _ in ends)

    def _rows(self, *, quoted: bool) -> _Rows:
        """Each row that isn't blank, and its first line."""
        width = len(self.header.names)
        for line, fields in self._records(quoted):
            # In a file of one column, "" is how an empty text differs from a blank line.
            if not any(map(str.strip, fields)) and (fields != [""] or width > 1):
                continue
            if len(fields) < width or any(map(str.strip, fields[width:])):
                row = f"the row {fields[0][:30]!r}..."
                cause = f"the header has {how_many(width, 'field')}, but {row} has {len(fields)}"
                if spilt := "".join(fields[width : self.header.width]).strip():
                    cause = f"the text {spilt[:30]!r} spills into columns that have no name"
                raise _MalformedError(self._path, line, f"{cause}; {_ENCLOSE}")
            yield line, fields[:width]

    def _records(self, quoted: bool) -> _Rows:
        """Those below the header. One that outgrows the limits is never held whole."""
        above = self.header.place + "".join(self.header.names).count("\n")
        line, characters, separators = above + 1, 0, 0

        def limited(file: IO[str]) -> Iterator[str]:
            nonlocal characters, separators
            for text in islice(_lines(file), above, None):
                characters += len(text)
                separators += text.count(self._delimiter)
                if separators > MAX_SEPARATORS:
                    raise _MalformedError(self._path, line, TOO_WIDE)
                if characters > MAX_ROW + 1:
                    raise _MalformedError(self._path, line, TOO_LONG)
                # The strict reader takes a space after a closing quotation mark for an error.
                yield _SPACE_AT_END.sub(r"\1", text) if text.endswith((" ", " \n")) else text

        with open_text(self._path, self._encoding) as file:
            reader = csv.reader(
                limited(file),
                delimiter=self._delimiter,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                skipinitialspace=True,
                strict=True,
            )
            try:
                for fields in reader:
                    yield line, fields
                    line, characters, separators = above + reader.line_num + 1, 0, 0
            except csv.Error:
                too_long = f"a field is longer than {MAX_FIELD:,} characters"
                cause = too_long if characters > MAX_FIELD else _UNCLOSED
                raise _MalformedError(self._path, line, cause) from None


def _lines(file: IO[str]) -> Iterator[str]:
    """A line that is too long is cut just past the limit."""
    return iter(partial(file.readline, MAX_ROW + 2), "")


def _is_filled(text: str) -> bool:
    return bool(text.strip(f'{_DELIMITERS}" \n'))


def _each_line(lines: Sequence[str], delimiter: str) -> dict[int, list[str]]:
    """A stray quotation mark, in a title or a corpus, then hides no other line."""
    return {
        number: next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        for number, line in enumerate(lines, 1)
        if _is_filled(line)
    }


def _each_record(lines: Sequence[str], delimiter: str) -> dict[int, list[str]]:
    """By its first line, since a quoted text may span several."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records, line = {}, 1
    for fields in reader:
        may_be_cut = reader.line_num == SEARCHED
        if _is_filled("".join(fields)) and not may_be_cut:
            records[line] = fields
        line = reader.line_num + 1
    return records


def _unmerged(path: Path, rows: _Rows, delimiter: str, notes: list[str]) -> _Rows:
    """Two stray quotation marks make valid CSV, with the rows between them as one text."""
    merged: dict[int, list[list[str]]] = {}
    known: dict[int, set[str]] = {0: set(), -1: set()}
    for line, fields in rows:
        if len(merged) < _REMEMBERED and any("\n" in field.strip() for field in fields):
            hidden = [text.split(delimiter) for text in delimiter.join(fields).split("\n")]
            if min(map(len, hidden)) >= len(fields) > 1:
                merged[line] = hidden[:_REMEMBERED]
        for end, values in known.items():
            if len(values) < _REMEMBERED and 0 < len(fields[end]) < 100:
                values.add(_shape(fields[end]))
        yield line, fields
    for line, hidden in merged.items():
        # The lines all open, or all end, as other rows do: with a label or an id.
        if any(all(_shape(row[end]) in known[end] for row in hidden) for end in known):
            raise _MalformedError(
                path,
                line,
                f"a quoted text swallows {how_many(len(hidden) - 1, 'more row')}, as two stray "
                "quotation marks would. Enclose a text that has a mark in marks, and write its "
                "own twice",
            )
    # In prose, a comma has a space or the end of a line after it.
    if odd := [n for n, hidden in merged.items() if all(r[-1][:1].strip() for r in hidden[:-1])]:
        notes.append(
            f"{path.name}: quoted text spans lines that each look like a row, from line {odd[0]}. "
            "Check them for a stray quotation mark."
        )


def _shape(value: str) -> str:
    return re.sub(r"\d+", "0", value.strip())
