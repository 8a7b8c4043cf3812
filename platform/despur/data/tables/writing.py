"""Writes a table in batches, as CSV, JSON Lines or Parquet. A file appears whole or not at all."""

import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import is_not
from pathlib import Path
from typing import Any

from despur.errors import InputError

Batch = Sequence[Sequence[object]]

_SUFFIXES = (".csv", ".jsonl", ".parquet")
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def check_target(path: Path, *, table: bool = True) -> None:
    if table and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: expected a name that ends in {', '.join(_SUFFIXES)}")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: {'this is a' if path.is_dir() else 'no such'} folder")


def write_table(
    path: Path | None, header: Sequence[str], types: Sequence[Any], batches: Iterable[Batch]
) -> int:
    """With no path, CSV goes to standard output. `types` are for Parquet: Arrow types or names.

    Returns how many texts were guarded against running as formulas.
    """
    guards: list[int] = []
    suffix = path.suffix.lower() if path else ".csv"
    if path and suffix == ".parquet":
        with _replacing(path) as partial:
            _parquet(partial, header, types, batches)
    elif suffix == ".jsonl":
        rows = (dict(zip(header, row, strict=True)) for batch in batches for row in batch)
        write_text(path, (_json(row) + "\n" for row in rows))
    else:
        write_text(path, (_csv(batch, guards) for batch in chain([[header]], batches)))
    return sum(guards)


def write_text(path: Path | None, parts: Iterable[str]) -> None:
    """With no path, it goes to standard output."""
    if path is not None:
        with _replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(parts)
        return
    # The locale's encoding might not hold the texts.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for part in parts:
        print(part, end="", flush=True)


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    bare = text.lstrip("'")
    return bare if guarded(bare) != bare else text


def is_predicted(header: Sequence[str]) -> bool:
    """Whether `despur predict` wrote the file, and so guarded its texts."""
    return "prediction" in header and any(name.startswith("probability_") for name in header)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if all goes well."""
    # Through a link, it is the file linked to that is replaced.
    path = path.resolve()
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _csv(batch: Batch, guards: list[int]) -> str:
    rows = [list(map(_csv_cell, row)) for row in batch]
    safe = [[guarded(v) if isinstance(v, str) else v for v in row] for row in rows]
    guards.append(sum(map(is_not, chain(*rows), chain(*safe))))
    # Where a spreadsheet splits at semicolons or tabs, a text without quotation marks would too.
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(safe)
    return written.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return value if type(value) in (int, float) else _text(value) or ""


def _parquet(
    path: Path, header: Sequence[str], types: Sequence[Any], batches: Iterable[Batch]
) -> None:
    import pyarrow.parquet as pq

    reader = as_arrow(header, types, batches)
    with pq.ParquetWriter(path, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)


def as_arrow(header: Sequence[str], types: Sequence[Any], batches: Iterable[Batch]) -> Any:
    """A `pyarrow.RecordBatchReader`."""
    import pyarrow as pa

    schema = pa.schema(zip(map(_encodable, header), types, strict=True))

    def converted(batch: Batch) -> Any:
        columns = [
            list(map(_text, column)) if kind == pa.string() else column
            for column, kind in zip(zip(*batch, strict=True), schema.types, strict=True)
        ]
        return pa.record_batch(columns, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, map(converted, batches))


def _text(value: object) -> str | None:
    if isinstance(value, list | tuple | dict):
        return _json(value)
    # Some programs store Parquet's texts as plain bytes.
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else _encodable(str(value))


def _json(value: object) -> str:
    # JSON has no NaN.
    finite = json.loads(json.dumps(value, default=_text), parse_constant=lambda _: None)
    return _encodable(json.dumps(finite, ensure_ascii=False))


def _encodable(text: str) -> str:
    """Half a surrogate pair, which a JSON file can hold, stays as its escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
