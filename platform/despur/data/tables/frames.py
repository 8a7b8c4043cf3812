"""Reads a pandas DataFrame or a `datasets.Dataset` as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from despur.data.tables.arrow import stream_dataset
from despur.data.tables.columns import Stream, locate
from despur.data.tables.reading import TableSource

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Frame(TableSource):
    rows: Any
    name: str = "the rows"

    def __str__(self) -> str:
        return self.name

    def stream(self, wanted: Sequence[str], *, whole: bool = False) -> Stream:
        if is_dataset(self.rows):
            return stream_dataset(self.rows, self.name, wanted, whole=whole)
        names = list(map(str, self.rows.columns))
        kept = range(len(names)) if whole else sorted({*locate(wanted, names, self.name).values()})
        header = [names[i] for i in kept]
        rows = enumerate(_values(self.rows.iloc[:, list(kept)]), 1)
        return Stream(self.name, header, locate(wanted, header, self.name), rows, "row")


def is_frame(value: object) -> bool:
    return _is_a(value, "pandas", "DataFrame") or is_dataset(value)


def is_dataset(value: object) -> bool:
    return _is_a(value, "datasets", "Dataset")


def as_pandas(frame: Any) -> Any:
    """A Dataset's ClassLabel columns get their names, and its -1 becomes missing."""
    if not is_dataset(frame):
        return frame
    converted = frame.with_format(None).to_pandas()
    for column, feature in frame.features.items():
        if _is_a(feature, "datasets", "ClassLabel"):
            converted[column] = converted[column].map(dict(enumerate(feature.names)))
    return converted


def _is_a(value: object, library: str, name: str) -> bool:
    """Judged without importing the library."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    return (library, name) in kinds


def _values(frame: Any) -> Iterator[Sequence[object]]:
    for start in range(0, len(frame), _CHUNK):
        chunk = frame.iloc[start : start + _CHUNK].astype(object)
        for row in chunk.where(chunk.notna(), None).to_numpy().tolist():
            yield [value.tolist() if isinstance(value, np.ndarray) else value for value in row]
