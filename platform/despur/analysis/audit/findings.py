"""What an audit finds. `despur audit --format json` prints these fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from despur.data.tokens import Integers
from despur.text.shortcuts import Kind


@dataclass(frozen=True)
class Word:
    column: str
    word: str
    label: str
    rows: int
    """The distinct texts that have the word."""
    share: float
    """The share of them that has the label."""
    pmi: float
    """In bits, smoothed toward 0."""
    evidence: float
    """How much better the word's own share explains its rows than the label's does, in nats."""


@dataclass(frozen=True)
class Band:
    name: str
    rows: int
    shares: dict[str, float]
    """Of each label."""

    @classmethod
    def of(cls, name: str, labels_n: Integers, classes: Sequence[str]) -> "Band":
        shares_c = np.bincount(labels_n, minlength=len(classes)) / len(labels_n)
        return cls(name, len(labels_n), dict(zip(classes, shares_c.tolist(), strict=True)))


@dataclass(frozen=True)
class Rate:
    """How common something is in the labelled and in the unlabelled rows."""

    name: str
    train: float
    aux: float
    differs: bool


@dataclass(frozen=True)
class Signal:
    """How well something that shouldn't decide the label predicts it, cross-validated."""

    name: str
    kind: Kind
    column: str | None
    words: tuple[str, ...]
    accuracy: float
    balanced_accuracy: float
    found: bool
    bands: list[Band]
    dev_balanced_accuracy: float | None
    aux: list[Rate]

    @property
    def moves_in_aux(self) -> bool:
        return any(rate.differs for rate in self.aux)


@dataclass(frozen=True)
class Duplicates:
    split: str
    rows: int
    repeats: int
    """Rows that equal an earlier one, but for punctuation, letter case and spacing."""
    conflicts: int
    """Texts that are given more than one label."""
    example: list[str]
    """The places of one such text's rows."""


@dataclass(frozen=True)
class Leak:
    split: str
    also_in: str
    rows: int


@dataclass(frozen=True)
class Difference:
    """How far one column of the unlabelled rows is from the labelled ones'."""

    column: str
    balanced_accuracy: float
    """Of telling the two apart by their words. At 0.5 they can't be."""
    words: list[Rate]


@dataclass(frozen=True)
class Grouping:
    """How the attribute that the user named goes with the label."""

    attribute: str
    bands: list[Band]
    """Its values in train."""
    unknown: int
    """The training rows that have none."""
    smallest: dict[str, int]
    """For each dev split that has the attribute, the rows of its smallest group."""


@dataclass(frozen=True)
class Advice:
    methods: tuple[str, ...]
    fits: bool
    reason: str
    bias_model: dict[str, str] = field(default_factory=dict)
    """The settings that aim these methods' biased model at the shortcut, if it needs any."""
    each: bool = False
    """Whether to try each of them. Otherwise they are alike, and the first stands for all."""


@dataclass(frozen=True)
class Audit:
    text: tuple[str, ...]
    labels: dict[str, int]
    """Each label's training rows."""
    majority_accuracy: float
    chance_balanced_accuracy: float
    words: list[Word]
    signals: list[Signal]
    shortcut: Signal | None
    """The one to select against: the strongest, or a plainer one that is nearly as strong."""
    dev_is_shifted: bool
    duplicates: list[Duplicates]
    leaks: list[Leak]
    differences: list[Difference]
    advice: list[Advice]
    notes: list[str]
    grouping: Grouping | None = None
