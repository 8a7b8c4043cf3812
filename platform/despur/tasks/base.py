"""What a task is: splits with roles, and the metrics of each split."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np

from despur.data.coref.documents import Document
from despur.data.tokens import Integers
from despur.metrics.classification import labels_of
from despur.metrics.evaluator import Evaluator
from despur.metrics.unlabelled import Unlabelled
from despur.settings import Settings
from despur.targets.base import Target
from despur.targets.one_class import OneClass

Role = Literal["train", "aux", "dev", "test"]


@dataclass(frozen=True)
class Split:
    role: Role
    texts: tuple[Sequence[str], ...]
    """One column, or two."""
    gold: Evaluator | None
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
    special_target: Target | None = None
    """What the model is to predict, if not one of the labels."""
    output: str | None = None
    """The model's output that two labels are about, or without labels its positive one."""
    swapped: Split | None = None
    """`train` row for row with the genders swapped, or with another edit, if the task has that."""
    lacks: Mapping[str, str] = field(default_factory=dict)
    """Why a SPLIT or SPLIT/METRIC that the task usually has is missing."""
    copies: Mapping[str, int] | None = None
    """By split, the rows left out as copies of an earlier split's. None if none were sought."""
    plain_rows: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The form in which rows were then compared, for the splits that were."""

    @property
    def target(self) -> Target:
        return self.special_target or OneClass(self.labels)

    @property
    def positive(self) -> int | None:
        """The class that counts as a positive, if one does."""
        train = self.with_role("train")
        labels = labels_of(train.gold) if train else None
        return labels.positive if labels else None

    @property
    def is_unlabelled(self) -> bool:
        train = self.with_role("train")
        return train is not None and isinstance(train.gold, Unlabelled)

    def for_trained_start(self) -> "TaskData":
        """It declares the metrics that compare with an untouched model, but can't score them."""
        splits = {
            name: replace(split, gold=split.gold.with_untouched(np.zeros(len(split), int)))
            for name, split in self.splits.items()
            if split.gold and split.role != "train"
        }
        return replace(self, splits={**self.splits, **splits})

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
    def score_files(
        cls, predictions: Path, gold: Path, encoding: str | None = None
    ) -> dict[str, float] | None:
        """Scores one file against another, if the task's answers have a format of their own."""
        return None


def document_split(
    role: Role, documents: Sequence[Document], gold: Evaluator, clusters: Integers | None = None
) -> Split:
    texts, names = [d.text() for d in documents], [d.name for d in documents]
    return Split(role, (texts,), gold, clusters, names, documents)
