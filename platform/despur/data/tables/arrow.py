"""Reads the two sources that come as Arrow batches: Parquet files and hub data sets."""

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
    found = locate(wanted, schema.names, str(path))
    kept = range(len(schema)) if whole else list(dict.fromkeys(found.values()))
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

    positions = {name: kept.index(position) for name, position in found.items()}
    types = [schema.types[i] for i in kept]
    return Stream(str(path), header, positions, _rows(batches()), "row", types=types)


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
    class_names: bool = False,
    advice: str = "",
) -> Stream:
    """With `class_names`, a ClassLabel's number becomes its name, and -1 an empty text."""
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
    header = [data.column_names[i] for i in locate(wanted, data.column_names, source).values()]

    def values(batch: Any, column: str) -> list[object]:
        stored, feature = batch.column(column).to_pylist(), data.features[column]
        if class_names and isinstance(feature, datasets.ClassLabel):
            return list(map(dict(enumerate(feature.names)).get, stored))
        return list(stored)

    batches = ([values(batch, column) for column in header] for batch in data.data.to_batches())
    return Stream(source, header, {name: i for i, name in enumerate(wanted)}, _rows(batches), "row")


def _rows(batches: Iterable[list[list[object]]]) -> Iterator[tuple[int, Sequence[object]]]:
    return enumerate((row for columns in batches for row in zip(*columns, strict=True)), 1)
