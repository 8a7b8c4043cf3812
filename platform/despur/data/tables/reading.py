"""Reads the wanted columns of a file in any supported format, or of a hub data set."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from despur.data.paths import no_such_file
from despur.data.tables.arrow import stream_hub, stream_parquet
from despur.data.tables.columns import Stream, Table
from despur.data.tables.delimited import delimited_header, stream_delimited
from despur.data.tables.json_rows import json_names, stream_json
from despur.data.tables.workbooks import choose_sheet, stream_workbook
from despur.errors import InputError

_FORMATS = {
    "delimited": (".csv", ".tsv", ".txt"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet",),
    "workbook": (".xlsx", ".xlsm", ".xls"),
}


def read_table(path: Path, wanted: Sequence[str], sheet: str | None = None) -> Table:
    return stream_table(path, wanted, sheet).table()


def stream_table(
    path: Path, wanted: Sequence[str], sheet: str | None = None, *, whole: bool = False
) -> Stream:
    """With `whole`, rows have every column of the file. Otherwise they may have only the wanted."""
    wanted = list(dict.fromkeys(wanted))
    match _format(path, sheet):
        case "delimited":
            return stream_delimited(path, wanted)
        case "json":
            return stream_json(path, wanted, whole=whole)
        case "parquet":
            return stream_parquet(path, wanted, whole=whole)
    return stream_workbook(path, wanted, sheet)


def column_names(path: Path, likely: Sequence[str] = (), sheet: str | None = None) -> list[str]:
    """A file's header. Names that it is likely to hold help to tell it from a title."""
    match _format(path, sheet):
        case "delimited":
            return delimited_header(path, likely)[0].names
        case "json":
            return json_names(path, likely)
        case "parquet":
            return stream_parquet(path, (), whole=True).header
    return choose_sheet(path, likely, sheet)[1].names


def read_hub(
    name: str,
    split: str,
    wanted: Sequence[str],
    revision: str | None = None,
    flatten: Mapping[str, Callable[[Any], str]] | None = None,
) -> Table:
    """A shipped task's data, with labels as stored. `flatten` turns a column's values into text."""
    advice = ". To use the official files instead, name their folder with --data or DESPUR_DATA"
    stream = stream_hub(name, split, wanted, revision=revision, advice=advice)
    if flatten:
        changes = [flatten.get(column) for column in wanted]
        stream.rows = (
            (place, [change(v) if change else v for change, v in zip(changes, values, strict=True)])
            for place, values in stream.rows
        )
    return stream.table()


def is_named_as_table(path: Path) -> bool:
    """A .txt file can be read as one, but may as well be prose."""
    suffix = _suffix(path)
    return suffix != ".txt" and any(suffix in suffixes for suffixes in _FORMATS.values())


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _format(path: Path, sheet: str | None) -> str:
    if not path.exists():
        raise no_such_file(path)
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name one file")
    suffix = _suffix(path)
    found = next((name for name, suffixes in _FORMATS.items() if suffix in suffixes), None)
    if found is None:
        raise InputError(
            f"{path}: expected a .csv, .tsv, .txt, .json, .jsonl, .parquet or .xlsx file"
        )
    if sheet is not None and found != "workbook":
        raise InputError(f"{path}: only a workbook has sheets, so {sheet!r} names nothing")
    return found
