"""What a task is: splits with roles, and the metrics of each split."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.documents import Document
from despur.data.tokens import Integers
from despur.metrics import Metric
from despur.settings import Settings
from despur.tasks.collapse import Collapse
from despur.tasks.span_ranking import SpanRanking

Role = Literal["train", "aux", "dev", "test"]
Floats = NDArray[np.float64]

_ROUNDING = 1e-14


class Gold(ABC):
    """A split's right answers, and the metrics that are computed from them.

    Every metric is a function of sums over rows. So its value without some rows follows from their
    tallies alone, which is what an interval over the rows' sampling noise needs.
    """

    @abstractmethod
    def declarations(self) -> list[Metric]:
        """Every metric that `from_totals` gives, the main one first."""

    def metrics(self) -> list[str]:
        return [metric.name for metric in self.declarations()]

    @abstractmethod
    def tallies(self, predictions: Any) -> NDArray[Any]:
        """What each row adds to each sum (rows × k)."""

    @abstractmethod
    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        """Each metric, for sums along the last axis. NaN where it has no rows."""

    @abstractmethod
    def right(self, predictions: Any) -> NDArray[np.bool_]:
        """Whether each row is wholly right."""

    @abstractmethod
    def answers(self, labels: Sequence[str]) -> list[str]:
        """Each row's right answer as text, given the task's labels."""

    @abstractmethod
    def written(self, predictions: Any, labels: Sequence[str]) -> list[str]:
        """Each row's prediction as text."""

    @abstractmethod
    def content(self) -> bytes:
        """The answers, for the split's fingerprint."""

    def strata(self) -> Integers | None:
        """Each row's group, if the split's design fixes how many rows each group has."""
        return None

    def collapse(self, predictions: Any) -> Collapse | None:
        """How the predictions show that the model learnt nothing. None if this split can't tell."""
        return None

    def score(self, predictions: Any) -> dict[str, float]:
        totals = self.tallies(predictions).sum(0, dtype=np.float64)
        return {name: float(value) for name, value in self.from_totals(totals).items()}

    def influence(self, predictions: Any, clusters: Integers | None) -> dict[str, Floats]:
        """For each cluster, in order of number: each metric less its value without that cluster.

        The rest of a stratum makes up for the rows that it loses, since its size is no chance.
        """
        tallies, strata = self.tallies(predictions), self.strata()
        with np.errstate(divide="ignore", invalid="ignore"):
            if strata is None:
                rests = _without_each(tallies, clusters)
            else:
                rests = np.add.reduce(
                    [
                        _without_each(tallies * own, clusters)
                        * (own.sum() / _without_each(own, clusters))
                        for own in (strata[:, None] == group for group in np.unique(strata))
                    ]
                )
            whole = self.from_totals(tallies.sum(0, dtype=np.float64))
            changes = {name: whole[name] - rest for name, rest in self.from_totals(rests).items()}
        # A metric rests on the clusters that change it, and rounding must not add to those.
        return {name: np.where(abs(c) < _ROUNDING, 0, c) for name, c in changes.items()}


def _without_each(tallies: NDArray[Any], clusters: Integers | None) -> Floats:
    """The sums over the rows, with each cluster left out in turn (clusters × k)."""
    if clusters is not None:
        order = np.argsort(clusters, kind="stable")
        starts = np.unique(clusters[order], return_index=True)[1]
        tallies = np.add.reduceat(tallies[order], starts, dtype=np.float64)
    return np.asarray(tallies.sum(0, dtype=np.float64) - tallies)


@dataclass(frozen=True)
class Split:
    role: Role
    texts: tuple[Sequence[str], ...]
    """One column, or two."""
    gold: Gold | None
    """None for `aux`, whose labels are never read."""
    clusters: Integers | None = None
    """Rows with the same number aren't independent of each other."""
    ids: Sequence[str] | None = None
    """The rows' names in the official file, by which predictions made elsewhere are matched."""
    documents: Sequence[Document] | None = None
    """The rows word by word, if the task's answers are spans of them."""

    def __len__(self) -> int:
        return len(self.texts[0])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the texts and labels, whatever file they came from."""
        hasher = hashlib.sha256()
        for column in self.texts:
            for start in range(0, len(column), 10_000):
                hasher.update(json.dumps(list(column[start : start + 10_000])).encode())
        for document in self.documents or ():
            hasher.update(json.dumps(document.speakers).encode())
        if self.gold is not None:
            hasher.update(self.gold.content())
        return hasher.hexdigest()[:16]


@dataclass(frozen=True)
class TaskData:
    labels: tuple[str, ...]
    splits: Mapping[str, Split]
    select: str | None
    """The default SPLIT/METRIC for choosing among configs."""
    notes: tuple[str, ...] = ()
    """What a reader of the results should know: rows dropped, data generated."""
    headline: str | None = None
    """The default SPLIT/METRIC, on a test split, by which the study's answer is judged."""
    head: SpanRanking | None = None
    """The head that the model needs, if it isn't a classifier of the labels."""
    swapped: Split | None = None
    """`train` row for row with the genders swapped, if the task offers that."""
    lacks: Mapping[str, str] = field(default_factory=dict)
    """Why a SPLIT or SPLIT/METRIC that the task usually has is missing."""
    copies: Mapping[str, int] | None = None
    """By split, the rows left out as copies of an earlier split's. None if none were sought."""

    def with_role(self, role: Role) -> Split | None:
        return next((split for split in self.splits.values() if split.role == role), None)


@dataclass(frozen=True, kw_only=True)
class Task(Settings, ABC):
    """A task's fields are its settings."""

    name: str

    keeps_rows: ClassVar[bool] = False
    """Whether dev and test rows count even if an earlier split has them, as a benchmark's do."""

    @abstractmethod
    def load(self, folder: Path | None) -> TaskData:
        """Reads the splits from a folder of official files, or from the hub if there is none."""

    def anchored(self, folder: Path) -> Self:
        """The task with its paths made absolute, given the job file's folder."""
        return self

    def files(self) -> list[Path]:
        """The user's own files that the task reads."""
        return []

    @classmethod
    def score_files(cls, predictions: Path, gold: Path) -> dict[str, float] | None:
        """Scores one file against another, if the task's answers have a format of their own."""
        return None


def codes(values: Sequence[str]) -> Integers:
    """Numbers equal values alike, in order of first appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)
