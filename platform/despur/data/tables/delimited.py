"""Reads CSV and TSV files with pandas, and refuses those in which rows would go missing."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from despur.data.tables.columns import Stream
from despur.data.tables.formulas import is_predicted, unguarded
from despur.data.tables.headers import SEARCHED, Header, find_header, named
from despur.data.tables.limits import MAX_FIELD, MAX_ROW, MAX_SEPARATORS, TOO_LONG, TOO_WIDE
from despur.data.text import open_text
from despur.errors import InputError

_DELIMITERS = ",\t;|"
_CHUNK = 200
_REMEMBERED = 1000
_SPACE_AT_END = re.compile(r'([^",;|\t ]"(?:"")*) +$')
_ENCLOSE = "a text that holds the separator or a line break needs quotation marks around it"
_CAUSES = {
    "field limit": f"a field is longer than {MAX_FIELD:,} characters",
    "fields in line": f"the row has more fields than the header; {_ENCLOSE}",
    "expected": "a field that opens with a quotation mark must end with one; inside it, write "
    'each twice ("")',
}

_Rows = Iterator[tuple[int, list[str]]]


class _MalformedError(InputError):
    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}")
        self.line = line


def stream_delimited(path: Path, wanted: Sequence[str]) -> Stream:
    header, delimiter = delimited_header(path, wanted)
    positions = header.locate(wanted, str(path), "line")
    notes: list[str] = []
    if delimiter != "\t" or _is_quoted(path, header, notes):
        rows = _unmerged(path, _rows(path, header, delimiter, quoted=True), delimiter, notes)
    else:
        rows = _rows(path, header, delimiter, quoted=False)
    body = header.body(rows, path.name, "line", notes)
    if is_predicted(header.names):
        body = ((line, [unguarded(str(text)) for text in row]) for line, row in body)
    with open_text(path) as file:
        if file.encoding == "cp1252":
            notes.append(f"{path.name} is not UTF-8, so it is read as Windows-1252.")
    return Stream(str(path), header.names, positions, body, notes=notes)


def delimited_header(path: Path, wanted: Sequence[str]) -> tuple[Header, str]:
    """The header, and the delimiter that it uses."""
    csv.field_size_limit(MAX_FIELD)
    with open_text(path) as file:
        lines = [_start_of_line(path, file, number) for number in range(1, SEARCHED + 1)]
    filled = {n: line for n, line in enumerate(lines, 1) if line.strip(f'{_DELIMITERS}" \n')}
    if not filled:
        raise InputError(f"{path}: the file is empty")
    if filled[min(filled)].startswith("```"):
        raise InputError(f"{path}, line {min(filled)}: remove Markdown's fences (```)")
    ranked = []
    # The first delimiter wins a tie, as in a file of one column.
    for delimiter in _DELIMITERS if ".csv" in path.name.lower() else "\t" + _DELIMITERS:
        split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
        rows = {number: next(split([line])) for number, line in filled.items()}
        header = find_header(rows, wanted)
        # Only the right delimiter cuts most lines into as many fields as the header has.
        alike = sum(len(row) == header.width for row in rows.values()) / len(rows)
        found = named(header.names, wanted)
        rank = (found, -header.place) if found else (0, alike if header.width > 1 else 0.6 * alike)
        ranked.append((rank, (header, delimiter)))
    return max(ranked, key=lambda pair: pair[0])[1]


def _start_of_line(path: Path, file: IO[str], number: int) -> str:
    if len(line := file.readline(MAX_ROW + 2)) > MAX_ROW + 1:
        raise _MalformedError(path, number, TOO_LONG)
    return line[:100_000]


def _is_quoted(path: Path, header: Header, notes: list[str]) -> bool:
    """Spreadsheets quote a TSV's fields, while corpora write quotation marks as they come.

    Read as quoted, a corpus could lose rows inside what looks like one long field.
    """
    lines, ends, quoted = 0, set(), _rows(path, header, "\t", quoted=True)
    try:
        for _, fields in _rows(path, header, "\t", quoted=False):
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
            f"{path.name}: each line is read as a row, with its quotation marks as text. If "
            "they enclose texts of several lines, save the file as CSV."
        )
    return rows == lines and all(opens for opens, _ in ends)


def _rows(path: Path, header: Header, delimiter: str, *, quoted: bool) -> _Rows:
    """Each row that isn't blank, and its first line."""
    width = len(header.names)
    for line, fields in _records(path, header.place + 1, header.width, delimiter, quoted):
        # In a file of one column, "" is how an empty text differs from a blank line.
        if not any(map(str.strip, fields)) and (fields != [""] or width > 1):
            continue
        if len(fields) < width or any(map(str.strip, fields[width:])):
            row = f"the row {fields[0][:30]!r}..."
            cause = f"the header has {width} field(s), but {row} has {len(fields)}"
            if spilt := "".join(fields[width : header.width]).strip():
                cause = f"the text {spilt[:30]!r} spills into columns that have no name"
            raise _MalformedError(path, line, f"{cause}; {_ENCLOSE}")
        yield line, fields[:width]


def _records(
    path: Path, line: int, width: int, delimiter: str, quoted: bool, chunk: int = _CHUNK
) -> _Rows:
    import pandas as pd

    # pandas reads two rows before it starts, so it gets blank ones that can't be at fault.
    first, line = line, line - 2
    try:
        with open_text(path) as file:
            lines = _Lines(file, first, delimiter)
            for frame in pd.read_csv(
                lines,
                # The other engines, and Arrow, let an unclosed quotation mark swallow rows.
                engine="python",
                sep=delimiter,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
                skipinitialspace=True,
                skip_blank_lines=False,
                # One more, for a separator at the end of each row.
                names=range(width + 1),
                dtype=object,
                na_filter=False,
                chunksize=chunk,
            ):
                lines.held = lines.separators = 0
                for row in frame.to_numpy().tolist():
                    yield line, (fields := [field for field in row if field is not None])
                    line += 1 + "".join(fields).count("\n")
    except (pd.errors.ParserError, csv.Error) as error:
        if chunk == 1:
            cause = next((own for sign, own in _CAUSES.items() if sign in str(error)), str(error))
            raise _MalformedError(path, line, cause) from None
    else:
        return
    # pandas doesn't say which row of the chunk is at fault, so they are read again one by one.
    yield from _records(path, max(first, line), width, delimiter, quoted, chunk=1)


class _Lines(io.TextIOBase):
    """A file's lines from `first` on. A chunk that outgrows the limits is never held whole."""

    def __init__(self, file: IO[str], first: int, delimiter: str) -> None:
        self._lines = islice(iter(partial(file.readline, MAX_ROW + 2), ""), first - 1, None)
        self._delimiter = delimiter
        self.held = self.separators = 0

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        yield from "\n\n"
        for text in self._lines:
            self.held += len(text)
            self.separators += text.count(self._delimiter)
            if self.held > MAX_ROW + 1 or self.separators > MAX_SEPARATORS:
                raise csv.Error(TOO_WIDE if self.separators > MAX_SEPARATORS else TOO_LONG)
            # The strict reader takes a space after a closing quotation mark for an error.
            yield _SPACE_AT_END.sub(r"\1", text) if text.endswith((" ", " \n")) else text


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
                f"a quoted text swallows {len(hidden) - 1:,} more row(s), as two stray quotation "
                "marks would. Enclose a text that has a mark in marks, and write its own twice",
            )
    # In prose, a comma has a space or the end of a line after it.
    if odd := [n for n, hidden in merged.items() if all(r[-1][:1].strip() for r in hidden[:-1])]:
        notes.append(
            f"{path.name}: quoted text spans lines that each look like a row, from line {odd[0]}. "
            "Check them for a stray quotation mark."
        )


def _shape(value: str) -> str:
    return re.sub(r"\d+", "0", value.strip())
