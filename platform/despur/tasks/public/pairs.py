"""Labelled pairs of texts from a public file, and where in that file each lies."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.streams import stream
from despur.tasks.base import Role, Split
from despur.text.copies import codes

_LEAST_BENCHMARK_CELL = 20
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())


@dataclass(frozen=True)
class Origin:
    """A whole file, with the rows that a task leaves out. Predictions are often made for all."""

    name: str
    size: int
    ids: Sequence[str] | None = None
    unlabelled: Sequence[int] = ()
    """The rows without a majority label, in order. GLUE's and the hub's MNLI lack them."""

    @cached_property
    def has_keys(self) -> bool:
        """MNLI's mismatched set and FEVER's own files give several rows one id."""
        return self.ids is not None and len(set(self.ids) - {""}) == self.size


@dataclass(frozen=True, kw_only=True)
class FileSplit(Split):
    origin: Origin
    rows: Integers
    """Each row's number in its origin."""


@dataclass(frozen=True)
class Pairs:
    premises: Sequence[str]
    """Or FEVER's evidence."""
    hypotheses: Sequence[str]
    """Or FEVER's claims."""
    labels: Integers
    origin: Origin
    rows: Integers
    extra: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> "Pairs":
        return replace(
            self,
            premises=[self.premises[i] for i in rows],
            hypotheses=[self.hypotheses[i] for i in rows],
            labels=self.labels[rows],
            rows=self.rows[rows],
            extra={name: [column[i] for i in rows] for name, column in self.extra.items()},
        )

    def sample(self, size: int | None, seed: int, name: str) -> "Pairs":
        """A random sample that doesn't depend on the labels; all rows if `size` is None."""
        if size is None or size >= len(self):
            return self
        return self.take(np.sort(stream(seed, "sample", name).permutation(len(self))[:size]))

    def within(self, whole: "Pairs") -> "Pairs":
        """The same pairs as rows of the file that they were chosen from, if it has them all."""
        # Ids tell apart the rows of a pair that the file repeats.
        by_id = self.origin.ids is not None and whole.origin.ids is not None

        def named(pairs: Pairs) -> list[tuple[str, str]]:
            ids = pairs.origin.ids if by_id else None
            rows = zip(pairs.rows, pairs.bare_rows(), strict=True)
            return [(ids[row] if ids else "", texts) for row, texts in rows]

        places = dict(zip(named(whole), whole.rows.tolist(), strict=True))
        rows = np.array([places.get(name, -1) for name in named(self)], dtype=np.int64)
        return self if (rows < 0).any() else replace(self, origin=whole.origin, rows=rows)

    def bare_rows(self) -> list[str]:
        return [f"{bare(p)} {bare(h)}" for p, h in zip(self.premises, self.hypotheses, strict=True)]

    def carve(self, groups: Sequence[str], seed: int) -> tuple["Pairs", "Pairs"]:
        """The rows of nine tenths of the groups, and those of the other tenth."""
        group = codes(groups)
        if group.max() == 0:
            raise InputError(f"{self.origin.name}: too few rows to carve `dev` from")
        order = stream(seed, "dev").permutation(group.max() + 1)
        in_dev = np.isin(group, order[: max(1, len(order) // 10)])
        return self.take(np.flatnonzero(~in_dev)), self.take(np.flatnonzero(in_dev))

    def split(
        self, role: Role, gold: Labels | None = None, clusters: Sequence[str] | None = None
    ) -> FileSplit:
        """Rows that share a premise are one cluster, unless `clusters` groups them otherwise."""
        ids = self.origin.ids if role in ("dev", "test") and self.origin.has_keys else None
        return FileSplit(
            role,
            (self.premises, self.hypotheses),
            None if role == "aux" else gold or Labels(self.labels),
            codes(self.premises if clusters is None else clusters),
            None if ids is None else [ids[i] for i in self.rows],
            origin=self.origin,
            rows=self.rows,
        )

    def shifted(self, shortcut: NDArray[np.generic], classes: int) -> Labels:
        """Labels with `shifted_accuracy`, the mean over the cells of shortcut × label.

        A value of the shortcut counts only if every label has enough rows with it, so that it says
        nothing about the label. Scoring only the rows that defy it would reward its reverse.
        """
        cells: list[Integers] = []
        for value in np.unique(shortcut):
            rows = [
                np.flatnonzero((shortcut == value) & (self.labels == y)) for y in range(classes)
            ]
            if min(map(len, rows)) >= _LEAST_BENCHMARK_CELL:
                cells += rows
        return Labels(self.labels, balanced={"shifted_accuracy": cells} if cells else {})


def bare(text: str) -> str:
    """Letters and digits alone, so that a text equals its tokenised copy."""
    if text.isascii():
        return text.lower().encode().translate(None, _ASCII_MARKS).decode()
    return re.sub(r"[\W_]+", "", text.lower())


def among(values: Sequence[str], known: Collection[str]) -> NDArray[np.bool_]:
    return np.array([value in known for value in values], dtype=bool)
