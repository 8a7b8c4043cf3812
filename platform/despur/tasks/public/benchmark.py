"""A task on public data, whose splits can each be read alone."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from despur.errors import InputError, suggest
from despur.tasks.base import Task, TaskData
from despur.tasks.public.pairs import FileSplit
from despur.tasks.public.sources import SourceReader

Makers = Mapping[str, Callable[[], FileSplit]]
Noted = tuple[FileSplit, tuple[str, ...]]
"""A split, and the notes on it."""


@dataclass(frozen=True, kw_only=True)
class Benchmark(Task):
    selects: ClassVar[tuple[str, ...]]
    """The first of these that the data has is the default `select`."""
    headline: ClassVar[str | None] = None
    keeps_rows = True

    @abstractmethod
    def labels(self) -> tuple[str, ...]: ...

    @abstractmethod
    def splits(self, reader: SourceReader) -> Makers:
        """A function for each split. Nothing is read until one is called."""

    def load(self, folder: Path | None) -> TaskData:
        reader = SourceReader(folder)
        splits = {name: make() for name, make in self.splits(reader).items()}
        metrics = {f"{n}/{m}" for n, s in splits.items() if s.gold for m in s.gold.metrics()}
        return TaskData(
            self.labels(),
            splits,
            next(select for select in self.selects if select in metrics),
            tuple(dict.fromkeys(reader.notes)),
            headline=self.headline if self.headline in metrics else None,
            lacks=reader.lacks,
        )

    def load_split(self, folder: Path | None, name: str) -> Noted:
        """For scoring predictions made elsewhere."""
        reader = SourceReader(folder)
        makers = self.splits(reader)
        if name not in makers:
            why = (
                f". {reader.lacks[name]}" if name in reader.lacks else f"; {suggest(name, makers)}"
            )
            raise InputError(f"--split: task {self.name} has no split {name!r}{why}")
        reader.notes = []  # So far they are about the other splits.
        return makers[name](), tuple(dict.fromkeys(reader.notes))

    def recognise(self, path: Path) -> Noted | None:
        """A file of answers as a split with metrics of its own, if it is such a split's file."""
        return None
