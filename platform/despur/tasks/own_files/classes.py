"""The classes in a user's label column, however each was spelt."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.errors import InputError, how_many, suggest
from despur.text.labels import POLARITIES, plain_label

MAX_CLASSES = 10_000
USUAL_CUT = 0.5
# A scale from 0 to 1 in tenths.
_MOST_GRADES = 11
_CUT_THEM = f"to make two classes of them, set `label_cut: {USUAL_CUT}` in the job's task"

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_MISSING = re.compile(r"nan|n/?a|<na>|null|-?inf(inity)?|#[a-z/0]+[!?]?")
# Among words, these are often classes that were meant.
_NO_NUMBER = re.compile(r"none|nil|nat|n\.a|\\n|missing|undefined|unlabell?ed")
# The comma in "2,5" is likelier to be a decimal one.
_BETWEEN_LABELS = re.compile(r"[|;]|,(?![05]0*$)")


class Classes:
    """The train split's labels, in the order of their plain forms."""

    def __init__(self, train: Table, column: str) -> None:
        self._train, self._column = train, column
        self._spellings: dict[str, Counter[str]] = {}
        for spelling, count in Counter(train.columns[column]).items():
            self._spellings.setdefault(plain_label(spelling), Counter())[spelling] = count
        if not 2 <= len(self._spellings) <= MAX_CLASSES:
            raise InputError(
                f"{train.source}: {column!r} has "
                f"{how_many(len(self._spellings), 'distinct value')}; "
                f"training needs from 2 to {MAX_CLASSES:,} classes"
            )
        if are_shares(self._spellings) and len(self._spellings) > _MOST_GRADES:
            raise InputError(f"{train.source}: {column!r} holds shares from 0 to 1; {_CUT_THEM}")
        self._check_none_missing()
        self._check_one_notation()
        self._check_one_label_each()
        self._numbers = {plain: number for number, plain in enumerate(sorted(self._spellings))}
        self.names = tuple(self._name(plain) for plain in self._numbers)

    def number(self, table: Table) -> Integers:
        numbers = table.parsed(
            self._column,
            lambda label: self._numbers.get(plain_label(label)),
            lambda label: (
                f"the label {label!r} is not in the train split; {suggest(label, self.names[:30])}"
            ),
        )
        return np.array(numbers, dtype=np.int64)

    def notes(self) -> Iterator[str]:
        if merged := [list(forms) for forms in self._spellings.values() if len(forms) > 1]:
            listed = "; ".join(" = ".join(map(repr, forms[:5])) for forms in merged[:5])
            yield f"Labels that differ only in how they are written are one class: {listed}."
        if are_shares(self._spellings):
            yield f"Each value of {self._column!r} is a class; {_CUT_THEM}."
        counts = {self._name(plain): forms.total() for plain, forms in self._spellings.items()}
        joined = [plain for plain in self._spellings if "|" in plain or ";" in plain]
        if joined := [plain for plain in joined if self._spellings.keys() & _parts(plain)]:
            yield f"{self._name(joined[0])[:60]!r} looks like several labels, but is one class."
        yield from doubtful_classes(counts, "training rows")

    def _name(self, plain: str) -> str:
        return plain if _NUMBER.fullmatch(plain) else self._spellings[plain].most_common(1)[0][0]

    def _check_none_missing(self) -> None:
        """Among words, "NA" may be a class. Among numbers, it is a label that went missing."""
        words = [p for p in self._spellings if not _NUMBER.fullmatch(p)]
        words = [p for p in words if p not in ("true", "false")]
        missing = [p for p in words if _MISSING.fullmatch(p) or _NO_NUMBER.fullmatch(p)]
        if 0 < len(words) == len(missing) < len(self._spellings):
            raise self._error(
                missing[0],
                "where other rows have a number, True or False; label the row, remove it, or give "
                "its class another name",
            )

    def _check_one_notation(self) -> None:
        """Files that were joined may write one class as 1, +1 and True."""
        seen: dict[str | bool, str] = {}
        unsigned = {plain: re.sub(r"^\+(?=\d)|^-(?=0$)", "", plain) for plain in self._spellings}
        binary = set(unsigned.values()) <= {*POLARITIES, "-1"}
        for plain, bare in unsigned.items():
            first = seen.setdefault(POLARITIES.get(bare, bare) if binary else bare, plain)
            if first != plain:
                raise self._error(
                    plain, f"where other rows have {self._name(first)!r}; write a class one way"
                )

    def _check_one_label_each(self) -> None:
        """Each combination of labels would become a class of its own."""
        known = {next(iter(parts)) for p in self._spellings if len(parts := _parts(p)) == 1}
        for plain in self._spellings:
            if len(parts := _parts(plain)) > 1 and parts <= known:
                raise self._error(
                    plain,
                    "and looks like several labels, but a row can have only one; keep one, give "
                    "the combination a name of its own, or make a column for each label",
                )

    def _error(self, plain: str, cause: str) -> InputError:
        label = next(iter(self._spellings[plain]))
        where = self._train.where(self._train.columns[self._column].index(label))
        return InputError(f"{where}: {self._column!r} is {label[:60]!r} {cause}")


def are_shares(labels: Iterable[str]) -> bool:
    """Such as the share of annotators who chose a label. 0, 0.5 and 1 may be three classes."""
    numbers = {number for number in map(as_number, set(labels)) if number is not None}
    return len(numbers) > 3 and min(numbers) >= 0 and max(numbers) <= 1


def with_labels_cut(table: Table, column: str, cut: float) -> Table:
    """A label becomes 1 if it is at least `cut`, and 0 otherwise."""
    numbers = table.parsed(
        column,
        as_number,
        lambda label: (
            f"{column!r} is {label!r}, which can't be cut at {cut:g}; give the row a number, or "
            "remove it"
        ),
    )
    labels = ["1" if number >= cut else "0" for number in numbers]
    note = (
        f"{column!r} is cut at {cut:g}: that or more is the class 1, and less is 0. Move the cut "
        "with --label-cut, or `label_cut` in a job or in Python."
    )
    return replace(table, columns=table.columns | {column: labels}, notes=[*table.notes, note])


def as_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _parts(label: str) -> set[str]:
    """Of `a|b`, `a, b` or `['a', 'b']`."""
    return {part.strip("[](){}'\" ") for part in _BETWEEN_LABELS.split(label)}


def doubtful_classes(counts: Mapping[str, int], counted: str) -> Iterator[str]:
    """Notes on the classes that may not have been meant as classes."""
    for name in counts:
        if name in ("-", "?") or _MISSING.fullmatch(plain_label(name)):
            yield f"{name!r} is read as a class. If it marks rows without a label, remove them."
    # A slip of the keyboard makes a class too.
    least = max(2, max(counts.values()) / 100)
    if rare := sorted((name for name in counts if counts[name] < least), key=counts.__getitem__):
        listed = ", ".join(f"{name[:60]!r} ({counts[name]:,})" for name in rare[:5])
        yield f"{len(rare):,} class(es) have few {counted}, and may be slips: {listed}."
