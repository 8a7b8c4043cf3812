"""Reads a sheet of an Excel workbook. A formula gives the result that was saved with it.

This calls openpyxl. pandas and python-calamine hold the whole sheet, and read an error and a
formula without its result as empty cells.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers import expat

from despur.data.tables.columns import Stream, cell
from despur.data.tables.headers import SEARCHED, USUAL, Header, Rows, find_header, named
from despur.data.tables.limits import TOO_PACKED, too_packed
from despur.errors import InputError, describe, suggest

_MAX_ROWS = 1_048_576


def stream_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Stream:
    sheet, header = choose_sheet(path, wanted, sheet)
    source = f"{path}, sheet {sheet!r}"
    positions = header.locate(wanted, source, "row")
    notes: list[str] = []
    rows = header.body(_rows(path, sheet, source, header, positions), path.name, "row", notes)
    return Stream(source, header.names, positions, rows, "row", notes)


def choose_sheet(path: Path, wanted: Sequence[str], sheet: str | None) -> tuple[str, Header]:
    """With no `sheet`, it is the one visible sheet that has the wanted columns."""
    headers = {}
    with _workbook(path) as book:
        sheets = {one.title: one for one in book.worksheets}
        if sheet is not None and sheet not in sheets:
            raise InputError(f"{path}: no sheet {sheet!r}; {suggest(sheet, sheets)}")
        for name in [sheet] if sheet else [n for n in sheets if sheets[n].sheet_state == "visible"]:
            top = enumerate(islice(sheets[name].iter_rows(values_only=True), SEARCHED), 1)
            texts = {number: [cell(_value(value)) for value in row] for number, row in top}
            width = max(map(len, texts.values()), default=0)
            if filled := {n: r + [""] * (width - len(r)) for n, r in texts.items() if any(r)}:
                headers[name] = find_header(filled, wanted)
    if not headers:
        raise InputError(f"{path}: the {'workbook' if sheet is None else 'sheet'} is empty")
    fits = {name: named(header.names, wanted or USUAL) for name, header in headers.items()}
    best = [name for name in fits if fits[name] == max(fits.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(map(repr, best[:10]))} could each be the table; name "
            f"one, as `sheet` in a job or as '{path.name}#{best[0]}' on the command line"
        )
    return best[0], headers[best[0]]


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


def _rows(path: Path, name: str, source: str, header: Header, wanted: dict[str, int]) -> Rows:
    area = {"min_row": header.place + 1, "max_col": len(header.names)}
    with _workbook(path) as book, _workbook(path, formulas=True) as written:
        merged, held = _merged_down(path, name), dict[int, tuple[int, object]]()
        # The library gives a cell's formula or its result, so it takes both to miss a result.
        twins = (
            one for row in written[name].iter_rows(**area) for one in row if hasattr(one, "row")
        )
        for number, cells in enumerate(book[name].iter_rows(**area), header.place + 1):
            if number > _MAX_ROWS:
                raise InputError(f"{source}: more than the {_MAX_ROWS:,} rows that a sheet holds")
            for one in (cells[i] for i in sorted(set(wanted.values()))):
                if one.data_type == "e":
                    raise InputError(
                        f"{source}, cell {one.coordinate}: {header.names[one.column - 1]!r} holds "
                        f"the error {one.value}; mend its formula, or type it after an apostrophe"
                    )
                blank = one.value is None and one.data_type == "n" and hasattr(one, "row")
                if blank and next(t for t in twins if t.coordinate == one.coordinate).value:
                    raise InputError(
                        f"{source}, cell {one.coordinate}: a formula without its result; open the "
                        "workbook in a spreadsheet and save it, or store the cell as text"
                    )
            if any(map(cell, values := [_value(one.value) for one in cells])):
                starts = merged.get(number, {}).items()
                held |= {i: (last, values[i]) for i, last in starts if i < len(values)}
                shared = {i: value for i, (last, value) in held.items() if number <= last}
                yield number, [shared.get(i, value) for i, value in enumerate(values)]


def _merged_down(path: Path, name: str) -> dict[int, dict[int, int]]:
    """The last row of each merged range, by its first row and column. Only that cell has a value.

    The library lists merged ranges only if it holds the whole sheet.
    """
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.worksheet.cell_range import CellRange

    merged: dict[int, dict[int, int]] = {}

    def note_range(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            cells = CellRange(attributes["ref"])
            merged.setdefault(cells.min_row, {})[cells.min_col - 1] = cells.max_row

    parser = expat.ParserCreate()
    parser.StartElementHandler = note_range
    with path.open("rb") as file:
        reader = ExcelReader(file, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        members = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        parser.ParseFile(reader.archive.open(members[name]))
    return merged


def _value(value: object) -> object:
    """As a spreadsheet shows it: with 15 digits, and with escapes such as _x000D_ undone."""
    if isinstance(value, float):
        return float(f"{value:.15g}")
    if isinstance(value, str) and "_x00" in value:
        return re.sub(r"_x(00[01][0-9A-F]|005F)_", lambda match: chr(int(match[1], 16)), value)
    return value
