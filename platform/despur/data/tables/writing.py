"""Writes a table in batches, as CSV, JSON Lines or Parquet. A file appears whole or not at all."""

import csv
import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from despur.errors import InputError

Batch = Sequence[Sequence[object]]
_Writer = Callable[[Path, Sequence[str], Sequence[Any], Iterable[Batch]], None]

_FORMULA = re.compile(r"'*(?:\s*[-=+@＝＋－＠]|[\t\r])")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if guarded(text[1:]) == text != text[1:] else text


def check_target(path: Path, *, table: bool = True) -> None:
    if table and path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: expected a name that ends in {', '.join(_WRITERS)}")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path}: {'this is a' if path.is_dir() else 'no such'} folder")


def write_table(
    path: Path | None, header: Sequence[str], types: Sequence[Any], batches: Iterable[Batch]
) -> None:
    """With no path, CSV goes to standard output. `types` are for Parquet: Arrow types or names."""
    if path is None:
        _write_csv(_standard_output(), header, batches)
        return
    check_target(path)
    with _replacing(path) as partial:
        _WRITERS[path.suffix.lower()](partial, header, types, batches)


def write_text(path: Path | None, parts: Iterable[str]) -> None:
    """With no path, it goes to standard output."""
    if path is None:
        for part in parts:
            print(part, end="", file=_standard_output(), flush=True)
        return
    with _replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(parts)


def _standard_output() -> IO[str]:
    # The locale's encoding might not hold the texts.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return sys.stdout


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


def _csv(path: Path, header: Sequence[str], types: object, batches: Iterable[Batch]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        _write_csv(file, header, batches)


def _write_csv(file: IO[str], header: Sequence[str], batches: Iterable[Batch]) -> None:
    # Where a spreadsheet splits at semicolons or tabs, a text without quotation marks would too.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(guarded(_encodable(name)) for name in header)
    file.flush()
    for batch in batches:
        writer.writerows(
            [v if type(v) in (int, float) else guarded(_text(v) or "") for v in row]
            for row in batch
        )
        file.flush()


def _json_lines(path: Path, header: Sequence[str], types: object, batches: Iterable[Batch]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for batch in batches:
            file.writelines(_json(dict(zip(header, row, strict=True))) + "\n" for row in batch)


def _parquet(
    path: Path, header: Sequence[str], types: Sequence[Any], batches: Iterable[Batch]
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(zip(map(_encodable, header), types, strict=True))
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            columns = [
                list(map(_text, column)) if kind == pa.string() else column
                for column, kind in zip(zip(*batch, strict=True), schema.types, strict=True)
            ]
            writer.write_table(pa.table(columns, schema=schema))


def _text(value: object) -> str | None:
    if isinstance(value, list | tuple | dict):
        return _json(value)
    # Some programs store Parquet's texts as plain bytes.
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else _encodable(str(value))


def _json(value: object) -> str:
    return _encodable(json.dumps(_finite(value), ensure_ascii=False, default=_text))


def _finite(value: object) -> object:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _encodable(text: str) -> str:
    """Half a surrogate pair, which a JSON file can hold, stays as its escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


_WRITERS: dict[str, _Writer] = {".csv": _csv, ".jsonl": _json_lines, ".parquet": _parquet}
