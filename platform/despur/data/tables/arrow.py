"""Reads the sources that come as Arrow batches: Parquet files, and data sets of `datasets`."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from despur.data.tables.columns import Stream, locate
from despur.data.tables.limits import TOO_PACKED, too_packed
from despur.errors import InputError, describe

# One stored value can stand for a whole batch of long texts, so batches are small.
_BATCH = 128


def stream_parquet(path: Path, wanted: Sequence[str], *, whole: bool) -> Stream:
    with _parquet(path) as file:
        schema, facts = file.schema_arrow, file.metadata
        groups = map(facts.row_group, range(facts.num_row_groups))
        declared = sum(group.total_byte_size for group in groups) + 8 * facts.num_rows
    in_schema = locate(wanted, schema.names, str(path))
    kept = range(len(schema)) if whole else list(dict.fromkeys(in_schema.values()))
    header, stored = [schema.names[i] for i in kept], path.stat().st_size
    if too_packed(stored, declared):
        raise InputError(f"{path}: {TOO_PACKED}")

    def batches() -> Iterator[Any]:
        unpacked = 0
        with _parquet(path) as file:
            for batch in file.iter_batches(_BATCH, columns=None if whole else header):
                if too_packed(stored, unpacked := unpacked + batch.nbytes):
                    raise InputError(f"{path}: {TOO_PACKED}")
                yield [column.to_pylist() for column in batch.columns]

    positions = {name: kept.index(position) for name, position in in_schema.items()}
    types = [schema.types[i] for i in kept]
    rows = _rows(batches())
    return Stream(str(path), header, positions, rows, "row", [], types, _class_names(schema))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """`datasets` keeps each ClassLabel's names in the schema's metadata."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: list(feature["names"])
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        return {}


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({describe(error)})") from None


def stream_hub(
    name: str,
    split: str,
    wanted: Sequence[str],
    *,
    subset: str | None = None,
    revision: str | None = None,
    advice: str = "",
) -> Stream:
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    source = f"hub data set {name}, split {split}"
    # A bare name can be one of the library's builders, which would read the current folder.
    if "/" not in name:
        raise InputError(f"{source}: give its whole name, as OWNER/NAME")
    try:
        # The library refuses a data set that comes with a script.
        data = datasets.load_dataset(name, subset, split=split, revision=revision)
    except Exception as error:
        raise InputError(f"{source}: could not be loaded ({describe(error)}){advice}") from None
    return stream_dataset(data, source, wanted, whole=False)


def stream_dataset(data: Any, source: str, wanted: Sequence[str], *, whole: bool) -> Stream:
    header = data.column_names
    if not whole:
        header = [header[i] for i in dict.fromkeys(locate(wanted, header, source).values())]
    positions = locate(wanted, header, source)
    # Unlike the table beneath it, this follows a data set's `shuffle` and `filter`.
    batches = data.with_format("arrow").iter(_BATCH)
    rows = _rows([batch.column(name).to_pylist() for name in header] for batch in batches)
    class_names = _class_names(data.features.arrow_schema)
    return Stream(source, header, positions, rows, "row", class_names=class_names)


def _rows(batches: Iterable[list[list[object]]]) -> Iterator[tuple[int, Sequence[object]]]:
    return enumerate((row for columns in batches for row in zip(*columns, strict=True)), 1)
