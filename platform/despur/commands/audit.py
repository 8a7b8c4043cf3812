"""`despur audit`: which shortcuts does a user's data hold?"""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Literal

from despur.analysis.audit import auditing
from despur.analysis.audit.findings import Audit
from despur.data.tables.guessing import guess_columns, roles_of, split_column
from despur.data.tables.reading import TableFile, TableSource
from despur.errors import InputError
from despur.tasks.base import Role
from despur.tasks.own_files.classes import USUAL_CUT, are_shares
from despur.tasks.own_files.columns import NO_LABEL, Columns
from despur.tasks.own_files.sources import SplitFile, SplitInMemory, read_splits
from despur.text.labels import plain_label

StrPath = str | os.PathLike[str]
Names = str | Sequence[str] | None
Paths = StrPath | Sequence[StrPath] | None


@dataclass(frozen=True)
class Named:
    """The files and columns that a user named, and what was guessed."""

    splits: Mapping[str, SplitFile]
    """The first with each role is named for it."""
    columns: Columns
    guesses: tuple[str, ...]
    positive: str | None = None
    threshold: float | None = None
    word_list: str | None = None
    """A shipped list's name, or a file."""
    label_is_optional: bool = False
    """The label column was guessed, and nothing that the user named needs one."""
    precision: Literal["mixed", "fp32", "bf16"] = "mixed"
    """In which a model is audited."""


def name_files(
    file: Path | TableSource,
    text: Names = None,
    label: Names = None,
    *,
    dev: Paths = None,
    test: Paths = None,
    aux: StrPath | None = None,
    cluster: str | None = None,
    group: str | None = None,
    attribute: Names = None,
    positive: object = None,
    threshold: float | None = None,
    words: Names = None,
    label_cut: float | None = None,
    encoding: str | None = None,
    word_list: StrPath | None = None,
    needs_label: bool = True,
) -> Named:
    """From the options of `audit`, `init` and `repair`. A workbook's path may end in #SHEET.

    Unless it `needs_label`, a file may have none. With a `word_list`, none is guessed either,
    except for groups, which need one.
    """
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"--threshold {threshold:g}: expected a probability between 0 and 1")
    text, labels, attributes = listed(text), listed(label), listed(attribute)
    words = tuple(word.strip() for given in listed(words) for word in given.split(","))
    cluster, group, positive = _as_text(cluster), _as_text(group), _as_text(positive)
    if NO_LABEL in labels:
        raise InputError("--label must name a column, and its name is empty")
    needs_label = needs_label or bool(group or attributes or words or label_cut)
    label = labels[0] if labels else None
    if label is None and word_list is not None and not needs_label:
        label = NO_LABEL
    is_optional = label is None and not needs_label

    whole = split_file("train", file, encoding)
    source = whole.source()
    others = [name for name in (cluster, group, *attributes, *labels[1:]) if name]
    divider = split_column(source, [*text, *filter(None, [label]), *others])
    taken = [*others, *filter(None, [divider])]
    text, label, guesses = _guessed(source, text, label, taken, needs_label=needs_label)
    if label and label_cut is None:
        values = source.read(labels or [label]).columns.values()
        label_cut = USUAL_CUT if any(map(are_shares, values)) else None
    try:
        columns = Columns(text, label, cluster, group, attributes, words or None, label_cut)
        columns = columns.with_labels(labels, positive)
    except ValueError as error:
        raise InputError(re.sub(r"`(?:attribute_)?(\w+)`", r"--\1", str(error))) from None

    splits = [("", whole)]
    if divider is not None:
        splits, notes = _divided(whole, divider, label)
        guesses += notes
    files: dict[Role, Paths] = {"aux": aux, "dev": dev, "test": test}
    for role, paths in files.items():
        for path in map(Path, listed(paths)):
            splits.append((path.name.partition(".")[0], split_file(role, path, encoding)))
    word_list = None if word_list is None else os.fspath(word_list)
    return Named(
        _with_names(splits), columns, tuple(guesses), positive, threshold, word_list, is_optional
    )


def listed(given: Paths) -> tuple[str, ...]:
    """One name or path, or several. A DataFrame's columns may be named by numbers."""
    if given is None:
        return ()
    names = [given] if isinstance(given, str | int | os.PathLike) else given
    return tuple(os.fspath(name) if isinstance(name, os.PathLike) else str(name) for name in names)


def _as_text(value: object) -> str | None:
    return None if value is None else str(value)


def _guessed(
    source: TableSource,
    text: tuple[str, ...],
    label: str | None,
    taken: Sequence[str],
    *,
    needs_label: bool,
) -> tuple[tuple[str, ...], str, list[str]]:
    """The text and label columns, and what to tell the user of those that weren't named."""
    if text and label is not None:
        return text, label, []
    its_text, its_label = guess_columns(source, text, label, taken, needs_label=needs_label)
    guesses = []
    if not text:
        guesses.append(f"Guessed where the text is: {' and '.join(map(repr, its_text))}.")
    if label is None and its_label:
        guesses.append(f"Guessed the label column: {its_label!r}.")
    return tuple(its_text), its_label, guesses


def audit(named: Named) -> Audit:
    if named.columns.several_labels and named.positive is None:
        raise InputError("a shortcut is about one of the label columns; name it with --positive")
    tables, classes = read_splits(named.splits, named.columns)
    return auditing.audit(tables, roles(named.splits), classes, named.columns)


def roles(splits: Mapping[str, SplitFile]) -> dict[str, Role]:
    return {name: split.role for name, split in splits.items()}


def split_file(role: Role, rows: Path | TableSource, encoding: str | None = None) -> SplitFile:
    source = TableFile.from_argument(rows, encoding) if isinstance(rows, Path) else rows
    if isinstance(source, TableFile):
        path = str(source.path)
        return SplitFile(role=role, path=path, sheet=source.sheet, encoding=source.encoding)
    return SplitInMemory(role=role, path=str(source), frame=source)


def _divided(
    whole: SplitFile, column: str, label: str
) -> tuple[list[tuple[str, SplitFile]], list[str]]:
    """The splits that a file's own column makes, each with its value, and what to tell the user."""
    table = whole.source().read([column, label] if label else [column]).with_class_names()
    spelt = {plain_label(value): value for value in reversed(dict.fromkeys(table.columns[column]))}
    plain = {value: spelt[plain_label(value)] for value in set(table.columns[column])}
    values = [plain[value] for value in table.columns[column]]
    sizes = Counter(values)
    known = roles_of(column, sizes)
    training = tuple(value for value, role in known.items() if role == "train")
    if len(sizes) == 1:
        return [("", whole)], []
    if not training:
        said = (
            f"The column {column!r} may divide the rows, but no value of it is 'train', so it "
            "isn't used. A job can use it with `where`."
        )
        return [("", whole)], [said]

    labels: dict[str, set[str]] = {value: set() for value in sizes}
    in_file = table.columns[label] if label else [NO_LABEL] * len(values)
    for value, spelling in set(zip(values, in_file, strict=True)):
        labels[value].add(plain_label(spelling))
    trained = set().union(*(labels[value] for value in training))
    # A benchmark may withhold its test rows' labels.
    held_out = [v for v in known if v not in training and labels[v] & trained]
    splits = [("", replace(whole, where={column: training if training[1:] else training[0]}))]
    for value in sorted(held_out, key=lambda value: (known[value], len(value), value)):
        splits.append((value, replace(whole, role=known[value], where={column: value})))

    def counted(chosen: Sequence[str]) -> str:
        return ", ".join(f"{value[:40]!r} ({sizes[value]:,} rows)" for value in chosen[:10])

    told = [f"The column {column!r} gives the splits: {counted([*training, *held_out])}."]
    if unused := [value for value in sizes if value not in (*training, *held_out)]:
        told.append(f"Left out, as they name no split or have no labels: {counted(unused)}.")
    return splits, told


def _with_names(hinted: Sequence[tuple[str, SplitFile]]) -> dict[str, SplitFile]:
    """A role's further splits are named for their file, or for their value of a column."""
    splits: dict[str, SplitFile] = {}
    for hint, split in hinted:
        role, word = split.role, re.sub(r"\W+", "_", hint).strip("_")[:40]
        hinted_name = word if word.startswith(role) else f"{role}_{word}".rstrip("_")
        free = [name for name in (role, hinted_name) if name not in splits]
        numbered = (name for n in count(2) if (name := f"{hinted_name}_{n}") not in splits)
        splits[free[0] if free else next(numbered)] = split
    return splits
