"""Turns a pandas DataFrame or a `datasets.Dataset` into a Parquet file of text, for the readers."""

from collections.abc import Sequence
from typing import Any

from despur.data.tables.columns import cell, plain_name
from despur.errors import InputError


def is_frame(value: object) -> bool:
    """Judged without importing either library."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    return bool(kinds & {("pandas", "DataFrame"), ("datasets", "Dataset")})


def as_pandas(frame: Any) -> Any:
    """A Dataset's ClassLabel columns get their names, and its -1 becomes missing."""
    if not hasattr(frame, "features") or hasattr(frame, "iloc"):
        return frame
    found = frame.with_format(None).to_pandas()
    for column, feature in frame.features.items():
        if type(feature).__name__ == "ClassLabel":
            found[column] = found[column].map(dict(enumerate(feature.names)))
    return found


def as_parquet(frame: Any, source: str, wanted: Sequence[str] | None = None) -> bytes:
    """With `wanted`, other columns are left out, since they may hold what a study shouldn't."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    frame, names, columns = as_pandas(frame), [], []
    for name, values in frame.items():
        if wanted is not None and plain_name(str(name)) not in map(plain_name, wanted):
            continue
        cells = values.astype(object).where(values.notna(), None).tolist()
        if any(isinstance(value, list | dict) or getattr(value, "ndim", 0) for value in cells):
            if wanted is None:
                continue
            raise InputError(f"{source}: the column {name!r} holds lists or objects, not text")
        try:
            columns.append(pa.array([*map(cell, cells)], pa.string()))
        except UnicodeError:
            raise InputError(f"{source}: the column {name!r} is not valid Unicode text") from None
        names.append(str(name))
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, names), sink)
    return bytes(sink.getvalue())
