"""Reads CSV and TSV files. The header is the first line that names the wanted columns."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from despur.data.tables import headers
from despur.data.tables.columns import Stream, locate
from despur.data.tables.limits import MAX_FIELD, MAX_ROW, MAX_SEPARATORS, TOO_LONG, TOO_WIDE
from despur.data.text import lines_of, open_text
from despur.errors import InputError

_DELIMITERS = ",\t;|"
_REMEMBERED = 1000

_Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]
    skipped: int
    """Lines above it that aren't blank."""


class _MalformedError(InputError):
    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line = line


def delimited_names(path: Path, likely: Sequence[str]) -> list[str]:
    return _find_header(path, likely).names


def stream_delimited(path: Path, wanted: Sequence[str]) -> Stream:
    header = _find_header(path, wanted)
    positions = locate(wanted, header.names, f"{path}, line {header.line}")
    notes: list[str] = []
    quoted = header.delimiter != "\t" or _is_quoted(path, header, notes)
    rows = _rows(path, header, notes, quoted=quoted)
    return Stream(str(path), header.names, positions, rows, notes=notes)


def _is_quoted(path: Path, header: _Header, notes: list[str]) -> bool:
    """Spreadsheets quote a TSV's fields, while corpora write quotation marks as they come.

    Read as quoted, a corpus could lose rows inside what looks like one long field.
    """
    lines, ends = 0, set()
    try:
        for _, fields in _rows(path, header, [], quoted=False):
            lines += 1
            ends |= {(t[0] == '"', t[-1] == '"') for t in map(str.strip, fields) if '"' in t}
    except _MalformedError as first:
        try:
            _count_quoted(path, header)
        except _MalformedError as second:
            # The reading that got further is likelier to be the one that was meant.
            raise (second if second.line > first.line else first) from None
        return True
    # A program that quotes would have quoted every field that holds a quotation mark.
    if not ends or not all(map(any, ends)):
        return False
    try:
        rows = _count_quoted(path, header)
    except _MalformedError:
        return False
    if rows != lines:
        notes.append(
            f"{path.name}: each line is read as a row, with its quotation marks as text. If "
            "they enclose texts of several lines, save the file as CSV."
        )
    return rows == lines and all(opens for opens, _ in ends)


def _count_quoted(path: Path, header: _Header) -> int:
    return sum(1 for _ in _rows(path, header, [], quoted=True))


def _find_header(path: Path, wanted: Sequence[str]) -> _Header:
    csv.field_size_limit(MAX_FIELD)
    with open_text(path) as file:
        lines = [line[:100_000] for line in islice(lines_of(path, file), headers.SEARCHED)]
    filled = [(n, line) for n, line in enumerate(lines, 1) if line.strip(f'{_DELIMITERS}" \n')]
    if not filled:
        raise InputError(f"{path}: the file is empty")
    if filled[0][1].startswith("```"):
        raise InputError(f"{path}, line {filled[0][0]}: remove Markdown's fences (```)")
    ranked = []
    # The first delimiter wins a tie, as in a file of one column.
    for delimiter in _DELIMITERS if ".csv" in path.name.lower() else "\t" + _DELIMITERS:
        rows = [_split(line, delimiter) for _, line in filled]
        index = headers.find_header(rows, wanted)
        names = rows[index]
        # Only the right delimiter cuts most lines into as many fields as the header has.
        alike = sum(len(row) == len(names) for row in rows[index:]) / len(rows)
        found = headers.named(names, wanted)
        rank = (found, -index) if found else (0, alike if len(names) > 1 else 0.6 * alike)
        while names and not names[-1].strip():
            names.pop()
        ranked.append((rank, _Header(filled[index][0], delimiter, names, index)))
    return max(ranked, key=lambda pair: pair[0])[1]


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _rows(path: Path, header: _Header, notes: list[str], *, quoted: bool) -> _Rows:
    width, names = len(header.names), list(map(_bare, header.names))
    repeats = first_repeat = 0
    merged: dict[int, list[list[str]]] = {}
    values: list[set[str]] = [set() for _ in names]
    for line, fields in _records(path, header, quoted=quoted):
        if len(fields) < width or any(map(str.strip, fields[width:])):
            raise _MalformedError(
                path,
                line,
                f"the header has {width} field(s), but the row {fields[0][:30]!r}... has "
                f"{len(fields)}; a text that holds {header.delimiter!r} or a line break needs "
                "quotation marks around it",
            )
        # Files that were joined end to end repeat their header.
        if _bare(fields[0]) == names[0] and list(map(_bare, fields[:width])) == names:
            repeats, first_repeat = repeats + 1, first_repeat or line
            continue
        if quoted and width > 1:
            if len(merged) < _REMEMBERED and (hidden := _hidden_rows(fields[:width], header)):
                merged[line] = hidden
            for known, value in zip(values, fields, strict=False):
                if len(known) < _REMEMBERED and len(value) < 100:
                    known.add(value.strip())
        yield line, fields[:width]

    for line, hidden in merged.items():
        if _share_values(hidden, values):
            raise _MalformedError(
                path,
                line,
                f"a quoted text swallows {len(hidden) - 1:,} more row(s), as two stray quotation "
                "marks would. Enclose a text that has a mark in marks, and write its own twice",
            )
    if header.skipped:
        notes.append(
            f"{path.name}: {header.skipped} line(s) above the header, on line {header.line}, "
            "are skipped."
        )
    if repeats:
        notes.append(
            f"{path.name}: {repeats:,} line(s) that repeat the header are skipped, from "
            f"line {first_repeat}."
        )
    if merged:
        notes.append(
            f"{path.name}: quoted text spans lines that each look like a row, "
            f"from line {min(merged)}. Check them for a stray quotation mark."
        )


def _records(path: Path, header: _Header, *, quoted: bool) -> _Rows:
    """Each row that isn't blank, and its first line."""
    line, characters, separators, marks = header.line + 1, 0, 0, 0

    def measured(lines: Iterator[str]) -> Iterator[str]:
        nonlocal characters, separators, marks
        for text in lines:
            characters += len(text)
            separators += text.count(header.delimiter)
            if characters > MAX_ROW + 1 or separators > MAX_SEPARATORS:
                cause = TOO_WIDE if separators > MAX_SEPARATORS else TOO_LONG
                raise _MalformedError(path, line, cause)
            # The strict reader takes a space after a closing quotation mark for an error.
            marks += text.count('"')
            yield text if marks % 2 else text.rstrip(" \n") + "\n"

    with open_text(path) as file:
        reader = csv.reader(
            measured(islice(lines_of(path, file), header.line, None)),
            delimiter=header.delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for fields in reader:
                # In a file of one column, "" is how an empty text differs from a blank line.
                if any(map(str.strip, fields)) or (fields == [""] and len(header.names) == 1):
                    yield line, fields
                line, characters, separators, marks = header.line + reader.line_num + 1, 0, 0, 0
        except csv.Error as error:
            if "field limit" in str(error):
                cause = f"a field is longer than {MAX_FIELD:,} characters"
            else:
                cause = (
                    "a field that opens with a quotation mark must end with one; inside it, "
                    'write each twice ("")'
                )
            raise _MalformedError(path, line, cause) from None


def _bare(name: str) -> str:
    return name.strip('\ufeff" ')


def _hidden_rows(fields: Sequence[str], header: _Header) -> list[list[str]]:
    """Two stray quotation marks make valid CSV, with the rows between them as one text."""
    if not any("\n" in field.strip() for field in fields):
        return []
    rows = [line.split(header.delimiter) for line in header.delimiter.join(fields).split("\n")]
    return rows[:_REMEMBERED] if all(len(row) >= len(fields) for row in rows) else []


def _share_values(rows: Sequence[Sequence[str]], values: Sequence[set[str]]) -> bool:
    """Whether the lines all open, or all end, with a value that the column has, such as a label."""
    return any(all(row[end].strip() in values[end] - {""} for row in rows) for end in (0, -1))
