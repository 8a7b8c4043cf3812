"""Finds a public data set's files in a folder or on the hub, and reads their pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.data.tables.arrow import stream_hub
from despur.data.tables.columns import Table
from despur.data.tables.headers import first_present
from despur.data.tables.reading import TableFile
from despur.errors import InputError, suggest
from despur.tasks.public.pairs import Origin, Pairs

ID_COLUMNS = ("pairID", "pair_id", "id")
NO_MAJORITY = ("-", "-1")

_SUFFIXES = (".jsonl", ".jsonl.gz", ".txt", ".txt.gz")
_OFFICIAL = ". To use the official files instead, name their folder with --data or DESPUR_DATA"

_Read = tuple[Pairs, tuple[str, ...]]
"""A file's labelled rows, and the notes on it."""


@dataclass(frozen=True)
class Hub:
    name: str
    split: str
    revision: str | None = None
    columns: tuple[str, str, str] = ("premise", "hypothesis", "label")
    id: str | None = None
    flatten: Callable[[Any], str] | None = None
    """Makes text of the first column's cells, if they are lists."""

    def read(self, wanted: Sequence[str]) -> Table:
        """With the labels as they are stored."""
        stream = stream_hub(self.name, self.split, wanted, revision=self.revision, advice=_OFFICIAL)
        if flatten := self.flatten:
            stream.rows = ((place, [flatten(row[0]), *row[1:]]) for place, row in stream.rows)
        return stream.table()


@dataclass(frozen=True)
class Source:
    """Where one file of a corpus is found, and what it holds."""

    folders: tuple[str, ...]
    stems: tuple[str, ...]
    origin: str
    """Where to get it."""
    labels: tuple[str, ...]
    """In the order of the hub's label numbers."""
    hub: Hub | None = None
    columns: tuple[tuple[str, ...], ...] = (("sentence1",), ("sentence2",), ("gold_label",))
    """The names that the two texts and the label go by."""
    extra: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    suffix: str = ".jsonl"

    def find(self, folder: Path) -> Path | None:
        # A stem such as "train" names no corpus, so it counts only inside the corpus's own folder.
        places = [folder / name / stem for name in self.folders for stem in self.stems]
        for place in [*places, folder / self.stems[0]]:
            present = {path.name.lower(): path for path in sorted(place.parent.glob("*"))}
            for suffix in _SUFFIXES:
                if (path := present.get(place.name + suffix)) and path.is_file():
                    return path
        return None

    def read(self, folder: Path | None) -> _Read:
        if folder is not None:
            if (path := self.find(folder)) is None:
                expected = folder / self.folders[0] / f"{self.stems[0]}{self.suffix}"
                raise InputError(f"{expected}: no such file, gzipped or not. Get {self.origin}")
            return self.read_file(path)
        if (hub := self.hub) is None:
            raise InputError(
                f"{self.stems[0]}{self.suffix} is not on the hub, so it needs a data folder "
                f"(--data or DESPUR_DATA) that holds it in {self.folders[0]}/. Get {self.origin}"
            )
        wanted = [*hub.columns, *self.extra, *self.optional, *([hub.id] if hub.id else [])]
        return self._pairs(hub.read(wanted), hub.columns, hub.id, numbered=True)

    def read_file(self, path: Path) -> _Read:
        status = path.stat()
        return _read_file(self, path.resolve(), (status.st_mtime_ns, status.st_size))

    def _pairs(self, table: Table, names: Sequence[str], key: str | None, numbered: bool) -> _Read:
        first, second, label_column = names
        premises, hypotheses = table.columns[first], table.columns[second]
        numbers = {label.lower(): number for number, label in enumerate(self.labels)}
        # Only on the hub is it known which class a number means.
        numbers |= {str(number): number for number in range(len(self.labels)) if numbered}
        numbers |= dict.fromkeys(NO_MAJORITY, -1)
        parsed = table.parsed(
            label_column,
            lambda label: numbers.get(label.lower()),
            lambda label: f"unknown label {label!r}; {suggest(label, self.labels)}",
        )
        classes = np.array(parsed, dtype=np.int64)
        kept = np.flatnonzero(classes >= 0)
        if not len(kept):
            raise InputError(f"{table.source}: no labelled rows")
        ids, unlabelled = table.columns[key] if key else None, np.flatnonzero(classes < 0).tolist()
        origin = Origin(table.source, len(table), ids, unlabelled)
        extra = {n: table.columns[n] for n in (*self.extra, *self.optional) if n in table.columns}
        pairs = Pairs(premises, hypotheses, classes, origin, np.arange(len(table)), extra)
        if not (dropped := len(table) - len(kept)):
            return pairs, tuple(table.notes)
        note = f"{self.stems[0]}: {dropped:,} rows without a majority label are left out."
        return pairs.take(kept), (*table.notes, note)


# Every condition of a job reads the same files.
@lru_cache(maxsize=16)
def _read_file(source: Source, path: Path, version: tuple[int, int]) -> _Read:
    header = TableFile(path).column_names([name for names in source.columns for name in names])
    names = [first_present(names, header) or names[0] for names in source.columns]
    key = first_present(ID_COLUMNS, header)
    optional = [name for name in source.optional if first_present([name], header)]
    table = TableFile(path).read([*names, *source.extra, *optional, *([key] if key else [])])
    return source._pairs(table, names, key, numbered=False)


@dataclass
class SourceReader:
    """Reads each source once, and collects the notes on what is left out."""

    folder: Path | None
    notes: list[str] = field(default_factory=list)
    lacks: dict[str, str] = field(default_factory=dict)
    _known: dict[Source, Pairs] = field(default_factory=dict)

    def read(self, source: Source) -> Pairs:
        if source not in self._known:
            self._known[source], notes = source.read(self.folder)
            self.notes += notes
        return self._known[source]

    def lack(self, note: str, *names: str) -> None:
        """Notes why the task has to do without each SPLIT or SPLIT/METRIC."""
        self.notes.append(note)
        self.lacks |= dict.fromkeys(names, note)

    def drop(self, pairs: Pairs, dropped: NDArray[np.bool_], name: str, which: str) -> Pairs:
        """`which` describes the dropped rows, as in "whose claim is in a test split"."""
        if dropped.all():
            raise InputError(f"{pairs.origin.name}: `{name}` would hold only rows {which}")
        if not dropped.any():
            return pairs
        self.notes.append(
            f"{name}: {dropped.sum():,} of {len(pairs):,} rows, {which}, are left out."
        )
        return pairs.take(np.flatnonzero(~dropped))
