"""A task on public data with a natural shortcut, which is judged by its worst group."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.groups import Groups
from despur.metrics.metric import WORST
from despur.settings import setting
from despur.streams import stream
from despur.tasks.base import Role, Split, Task, TaskData

ROLES: tuple[Role, ...] = ("train", "dev", "test")


@dataclass(frozen=True)
class Rows:
    """All of a data set's rows."""

    source: str
    texts: tuple[Sequence[str], ...]
    labels_n: Integers
    attribute: Attribute
    splits_n: Integers
    """Each row's place in `ROLES`."""
    clusters_n: Integers | None = None
    notes: tuple[str, ...] = ()

    def texts_of(self, numbers: Integers) -> tuple[Sequence[str], ...]:
        return tuple([column[row] for row in numbers.tolist()] for column in self.texts)


@dataclass(frozen=True, kw_only=True)
class GroupTask(Task):
    train_rows: int | None = setting(None, "At most this many rows in `train`.", ge=2)
    eval_rows: int | None = setting(None, "At most this many rows in each other split.", ge=2)
    attribute_in_train: bool = setting(True, "False hides it, as if only dev and test had it.")
    aux: bool = setting(False, "Add an `aux` of train's rows with its commonest attribute value.")
    seed: int = setting(0, "Decides the samples, for every run.", ge=0)

    classes: ClassVar[tuple[str, ...]]
    positive: ClassVar[int | None] = 1
    keeps_rows = True

    def __post_init__(self) -> None:
        if self.aux and not self.attribute_in_train:
            raise ValueError("`aux` is chosen by train's attribute, so needs `attribute_in_train`")

    @abstractmethod
    def read(self, folder: Path | None) -> Rows: ...

    def load(self, folder: Path | None) -> TaskData:
        rows = self.read(folder)
        splits: dict[str, Split] = {role: self._split(rows, role) for role in ROLES}
        if self.aux:
            splits["aux"] = self._aux(rows)
        return TaskData(self.classes, splits, f"dev/{WORST}", rows.notes, f"test/{WORST}")

    def _aux(self, rows: Rows) -> Split:
        training = stream(self.seed, "aux").permutation(self._numbers(rows, "train"))
        labels_n, values_n = rows.labels_n[training], rows.attribute.values_n[training]
        values, counts = np.unique(values_n, return_counts=True)
        chosen = aux_rows(labels_n, values_n == values[counts.argmax()], rows.source)
        return Split("aux", rows.texts_of(np.sort(training[chosen])), None)

    def _numbers(self, rows: Rows, role: Role) -> Integers:
        if not len(numbers := np.flatnonzero(rows.splits_n == ROLES.index(role))):
            raise InputError(f"{rows.source}: it has no rows for {role}")
        most = self.train_rows if role == "train" else self.eval_rows
        return np.sort(stream(self.seed, role).permutation(numbers)[:most])

    def _split(self, rows: Rows, role: Role) -> Split:
        numbers = self._numbers(rows, role)
        gold = Labels(rows.labels_n[numbers], positive=self.positive)
        if role != "train" or self.attribute_in_train:
            groups = Groups.of(
                [rows.attribute.take(numbers)], gold.labels, self.classes, self.positive
            )
            gold = replace(gold, groups=groups, covered=groups.content())
        texts = rows.texts_of(numbers)
        clusters = None if rows.clusters_n is None else rows.clusters_n[numbers]
        return Split(role, texts, gold, clusters)


def aux_rows(labels_n: Integers, is_plain_n: NDArray[np.bool_], source: str) -> Integers:
    """The first plain rows of each class, in the classes' shares of all the rows.

    A critic can then tell them from all the rows only by the attribute, and not by the label.
    """
    classes, sizes_c = np.unique(labels_n, return_counts=True)
    plain = [np.flatnonzero((labels_n == c) & is_plain_n) for c in classes]
    if not (share := min(len(members) / n for members, n in zip(plain, sizes_c, strict=True))):
        raise InputError(f"{source}: a class has no row for aux; raise task.train_rows")
    parts = [members[: round(share * n)] for members, n in zip(plain, sizes_c, strict=True)]
    return np.concatenate(parts)


def numbered(table: Table, column: str, values: Sequence[str]) -> Integers:
    """Each cell's place among the values that the makers use."""
    numbers, known = {value: number for number, value in enumerate(values)}, ", ".join(values)
    parsed = table.parsed(
        column, numbers.get, lambda cell: f"{column!r} is {cell!r}, and not one of {known}"
    )
    return np.array(parsed, dtype=np.int64)
