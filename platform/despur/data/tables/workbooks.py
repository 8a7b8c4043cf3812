"""Reads a sheet of an Excel workbook. A formula gives the result that was saved with it."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from despur.data.tables import headers
from despur.data.tables.columns import Stream, cell, locate
from despur.data.tables.limits import TOO_PACKED, too_packed
from despur.errors import InputError, describe, suggest

_MAX_ROWS = 1_048_576
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')


@dataclass(frozen=True)
class _Header:
    sheet: str
    row: int
    names: list[str]
    skipped: int


def workbook_names(path: Path, likely: Sequence[str], sheet: str | None) -> list[str]:
    return _choose(path, likely, sheet).names


def stream_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Stream:
    header = _choose(path, wanted, sheet)
    source = f"{path}, sheet {header.sheet!r}"
    positions = locate(wanted, header.names, f"{source}, row {header.row}")
    notes = []
    if header.skipped:
        notes.append(
            f"{path.name}: {header.skipped} row(s) above the header, on row {header.row}, are "
            "skipped."
        )
    rows = _rows(path, source, header, list(positions.values()), notes)
    return Stream(source, header.names, positions, rows, "row", notes)


def _choose(path: Path, wanted: Sequence[str], sheet: str | None) -> _Header:
    """With no `sheet`, it is the one visible sheet that has the wanted columns."""
    with _workbook(path) as book:
        sheets = {found.title: found for found in book.worksheets}
        if sheet is not None and sheet not in sheets:
            raise InputError(f"{path}: no sheet {sheet!r}; {suggest(sheet, sheets)}")
        visible = [name for name, found in sheets.items() if found.sheet_state == "visible"]
        names = visible if sheet is None else [sheet]
        filled = [header for name in names if (header := _find_header(sheets[name], wanted))]
    if not filled:
        raise InputError(f"{path}: the {'workbook' if sheet is None else 'sheet'} is empty")

    def fit(header: _Header) -> int:
        return headers.named(header.names, wanted or headers.USUAL)

    header = max(filled, key=fit)
    rivals = [other.sheet for other in filled if fit(other) == fit(header)]
    if len(rivals) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, rivals[:10]))} could each be the table; name "
            f"one, as `sheet` in a job or as '{path.name}#{rivals[0]}' on the command line"
        )
    return header


@contextmanager
def _workbook(path: Path, *, formulas: bool = False) -> Iterator[Any]:
    import openpyxl

    # The library warns of each feature that it would lose in saving the workbook.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        with path.open("rb") as file:
            if not (opening := file.read(4)):
                raise InputError(f"{path}: the file is empty")
            if opening == b"\xd0\xcf\x11\xe0":
                raise InputError(
                    f"{path}: this is an old or encrypted Excel workbook; save it as .xlsx "
                    "without a password"
                )
            # A member is never read beyond the size that the archive declares for it.
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if too_packed(path.stat().st_size, unpacked):
                raise InputError(f"{path}: {TOO_PACKED}")
            book = openpyxl.load_workbook(
                file, read_only=True, data_only=not formulas, keep_links=False
            )
            for sheet in book.worksheets:
                # Some programs write a wrong size, which would cut rows off.
                sheet.reset_dimensions()
            yield book
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: not a readable workbook ({describe(error)})") from None


def _find_header(sheet: Any, wanted: Sequence[str]) -> _Header | None:
    top = islice(sheet.iter_rows(values_only=True), headers.SEARCHED)
    texts = [[cell(_value(value)) for value in row] for row in top]
    filled = [(number, row) for number, row in enumerate(texts, 1) if any(row)]
    if not filled:
        return None
    index = headers.find_header([row for _, row in filled], wanted)
    number, names = filled[index]
    while not names[-1]:
        names.pop()
    return _Header(sheet.title, number, names, index)


def _rows(
    path: Path, source: str, header: _Header, wanted: Sequence[int], notes: list[str]
) -> Iterator[tuple[int, list[object]]]:
    area = {"min_row": header.row + 1, "max_col": len(header.names)}
    repeats = 0
    with ExitStack() as stack:
        sheet = stack.enter_context(_workbook(path))[header.sheet]
        merged = _merged_down(sheet)
        held: dict[int, tuple[int, object]] = {}
        written = None
        for number, cells in enumerate(sheet.iter_rows(**area), header.row + 1):
            if number > _MAX_ROWS:
                raise InputError(f"{source}: more than the {_MAX_ROWS:,} rows that a sheet holds")
            values = [_value(one.value) for one in cells]
            for i in wanted:
                if cells[i].data_type == "e":
                    raise InputError(
                        f"{source}, cell {cells[i].coordinate}: {header.names[i]!r} holds the "
                        f"error {values[i]}; mend its formula, or type the text after an apostrophe"
                    )
                # Such a cell is blank but styled, or a formula that no program has worked out.
                if values[i] is None and cells[i].data_type == "n" and hasattr(cells[i], "row"):
                    if written is None:
                        book = stack.enter_context(_workbook(path, formulas=True))
                        written = (c for row in book[header.sheet].iter_rows(**area) for c in row)
                    place = cells[i].coordinate
                    twin = next((c for c in written if getattr(c, "coordinate", 0) == place), None)
                    if twin and twin.data_type == "f":
                        raise InputError(
                            f"{source}, cell {place}: a formula without its result; open the "
                            "workbook in a spreadsheet and save it, or store the cell as text"
                        )
            if not any(value is not None and str(value).strip() for value in values):
                continue
            for i, last in merged.get(number, {}).items():
                if i < len(values):
                    held[i] = last, values[i]
            for i, (last, value) in held.items():
                values[i] = value if number <= last else values[i]
            if [cell(value) for value in values] == header.names:
                repeats += 1
            else:
                yield number, values
    if repeats:
        notes.append(f"{path.name}: {repeats:,} row(s) that repeat the header are skipped.")


def _merged_down(sheet: Any) -> dict[int, dict[int, int]]:
    """The last row of each merged range, by its first row and column. Only that cell has a value.

    They are listed after the rows, and the library's streaming reader leaves them out.
    """
    from openpyxl.utils import column_index_from_string

    merged: dict[int, dict[int, int]] = {}
    with sheet._get_source() as xml:
        tail = b""
        for block in iter(partial(xml.read, 1 << 20), b""):
            for column, first, last in _MERGED.findall(tail + block):
                position = column_index_from_string(column.decode()) - 1
                merged.setdefault(int(first), {})[position] = int(last)
            tail = block[-50:]
    return merged


def _value(value: object) -> object:
    """As a spreadsheet shows it: with 15 digits, and with escapes such as _x000D_ undone."""
    if isinstance(value, float):
        return float(f"{value:.15g}")
    if isinstance(value, str) and "_x00" in value:
        return re.sub(r"_x(00[01][0-9A-F]|005F)_", lambda found: chr(int(found[1], 16)), value)
    return value
