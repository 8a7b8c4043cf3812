"""Reads a user's splits: each from a file, from the hub, or as a share of the training rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from despur.data.tables.arrow import stream_hub
from despur.data.tables.columns import Table, cell, plain_name
from despur.data.tables.reading import TableFile, TableSource
from despur.data.tokens import Integers
from despur.errors import InputError, how_many, suggest
from despur.settings import Settings, required, setting
from despur.streams import derive
from despur.tasks.base import Role
from despur.tasks.own_files import attributes, label_columns
from despur.tasks.own_files.classes import Classes, with_labels_cut
from despur.tasks.own_files.columns import Columns
from despur.text.carving import group_split
from despur.text.labels import plain_label

Cell = str | int | float | bool


@dataclass(frozen=True, kw_only=True)
class SplitFile(Settings):
    role: Role = required("What the split is for.")
    path: str | None = setting(None, "A file, relative to the job file.")
    sheet: str | None = setting(None, "A workbook's sheet, if several have the columns.")
    encoding: str | None = setting(None, "A text file's encoding; detected by default.")
    hub: str | None = setting(None, "A data set on the Hugging Face hub, as OWNER/NAME.")
    subset: str | None = setting(None, "The hub data set's subset, if it has several.")
    split: str | None = setting(None, "The hub data set's split; this split's name by default.")
    revision: str | None = setting(None, "The hub data set's branch, tag or commit.")
    where: dict[str, Cell | tuple[Cell, ...]] | None = setting(
        None, "Takes only the rows in which each of these columns has the value, or one of them."
    )
    share: float | None = setting(None, "Takes this share of `train`'s rows.", gt=0, lt=1)
    sample: int | None = setting(None, "Takes at most this many rows, at random.", ge=1)

    def __post_init__(self) -> None:
        if [self.path, self.hub, self.share].count(None) != 2:
            raise ValueError("a split needs exactly one of `path`, `hub` and `share`")
        if self.path is None and (self.sheet, self.encoding) != (None, None):
            raise ValueError("`sheet` and `encoding` go with `path`")
        if self.hub is None and (self.subset, self.split, self.revision) != (None, None, None):
            raise ValueError("`subset`, `split` and `revision` go with `hub`")
        if self.where is not None and self.share is not None:
            raise ValueError("`where` goes with `path` or `hub`")
        if self.share is not None and self.role not in ("dev", "test"):
            raise ValueError("only a split with role dev or test can be a `share` of train")

    def source(self) -> TableSource:
        """Of a split with a `path`."""
        return TableFile(Path(str(self.path)), self.sheet, self.encoding)


@dataclass(frozen=True, kw_only=True)
class SplitInMemory(SplitFile):
    """A frame that was given in Python. No job holds one, and its `path` is only its name."""

    frame: TableSource

    def source(self) -> TableSource:
        return self.frame


def read_splits(
    splits: Mapping[str, SplitFile], columns: Columns
) -> tuple[dict[str, Table], Classes]:
    """Each split's rows, and the classes of the one with role train."""
    tables, train = _read_sources(splits, columns)
    classes = Classes(whole := tables[train], columns.label)
    _check_no_summary(whole, columns)
    for column in columns.attributes:
        if not any(column in table.columns for table in tables.values()):
            # Asking for it gives the reader's message, which lists the file's columns.
            splits[train].source().read([column])
    return _dealt(tables, train, splits, columns, classes.number(whole)), classes


def read_unlabelled(splits: Mapping[str, SplitFile], columns: Columns) -> dict[str, Table]:
    tables, train = _read_sources(splits, columns)
    return _dealt(tables, train, splits, columns, np.zeros(len(tables[train]), np.int64))


def notes_on(tables: Mapping[str, Table]) -> list[str]:
    return [note for table in tables.values() for note in table.notes]


def _read_sources(
    splits: Mapping[str, SplitFile], columns: Columns
) -> tuple[dict[str, Table], str]:
    """The splits that aren't shares, and the name of the one with role train."""
    is_carved = any(split.share for split in splits.values())
    tables = {
        name: read_split(name, split, columns, scored=split.role != "train" or is_carved)
        for name, split in splits.items()
        if split.share is None
    }
    return tables, next(name for name, split in splits.items() if split.role == "train")


def _dealt(
    tables: dict[str, Table],
    train: str,
    splits: Mapping[str, SplitFile],
    columns: Columns,
    labels: Integers,
) -> dict[str, Table]:
    """Every split's rows, once the shares are carved from train's and each is sampled."""
    whole = tables[train]
    if shares := {name: split.share for name, split in splits.items() if split.share is not None}:
        texts, plain = columns.texts(whole), columns.plain_rows(whole)
        clusters = columns.clusters(whole)
        of_whole = attributes.stated({train: whole}, columns).get(train, ())
        parts = group_split(texts, plain, labels, clusters, [*shares.values()], of_whole)
        for part, name in enumerate([train, *shares]):
            tables[name] = whole.take(np.flatnonzero(parts == part).tolist())
            if not len(tables[name]):
                raise InputError(
                    f"{whole.source}: too few independent rows to give {name} a share of them. "
                    "Duplicates stay together, and so do the rows of a cluster"
                )
        sizes = ", ".join(f"{name} {len(tables[name]):,}" for name in [train, *shares])
        together = f"duplicates and each {columns.cluster!r}" if columns.cluster else "duplicates"
        carved = f"The {len(whole):,} rows are carved into {sizes}, keeping {together} together."
        tables[train].notes = [*whole.notes, carved]
    return {name: _sampled(tables[name], name, splits[name].sample, columns) for name in splits}


def _sampled(table: Table, name: str, most: int | None, columns: Columns) -> Table:
    """The rows' texts decide which are taken, and their order in the file doesn't."""
    if most is None or len(table) <= most:
        return table
    lots = [derive(0, "sample", *row) for row in zip(*columns.texts(table), strict=True)]
    rows = sorted(sorted(range(len(table)), key=lots.__getitem__)[:most])
    note = f"{name}: {most:,} of its {len(table):,} rows are sampled."
    return replace(table.take(rows), notes=[*table.notes, note])


def read_split(name: str, split: SplitFile, columns: Columns, *, scored: bool) -> Table:
    remedies = {} if split.role == "aux" else _remedies(columns, scored=scored)
    wanted = list(dict.fromkeys([*columns.text, *remedies, *(split.where or ())]))
    if split.role != "aux":
        wanted += [column for column in _group_columns(split, columns) if column not in wanted]
    table = _chosen(_read(name, split, wanted).with_class_names(), name, split)
    # Nobody can mend the hub's files, and `datasets` marks rows as unlabelled on purpose.
    if split.role != "aux" and columns.labels and (split.hub or columns.label in table.class_names):
        table = _labelled(table, name, columns.label)
    _check_filled(table, columns.text, remedies)
    if split.role == "aux":
        return table
    if columns.label_cut is not None:
        for column in columns.labels:
            table = with_labels_cut(table, column, columns.label_cut)
    return label_columns.as_zero_or_one(table, columns.several_labels)


def _remedies(columns: Columns, *, scored: bool) -> dict[str, str]:
    """For each column that needs a value in every labelled row, what to do about an empty one."""
    remedy = "label the row, remove it, or move it to a split with role aux"
    remedies = dict.fromkeys(columns.labels, remedy)
    if columns.cluster and columns.cluster not in columns.text:
        remedies.setdefault(columns.cluster, "a row that stands alone needs a value of its own")
    if columns.group and scored:
        remedies.setdefault(columns.group, "name a group for such rows, such as 'other'")
    return remedies


def _check_filled(table: Table, text: Sequence[str], remedies: Mapping[str, str]) -> None:
    if not len(table):
        raise InputError(f"{table.source}: no rows")
    for column in text:
        if not any(table.columns[column]):
            raise InputError(f"{table.source}: the column {column!r} is empty in every row")
    for column, remedy in remedies.items():
        if empty := (values := table.columns[column]).count(""):
            others = f" (and in {empty - 1:,} more)" if empty > 1 else ""
            raise InputError(
                f"{table.where(values.index(''))}: {column!r} is empty{others}; {remedy}"
            )


def _read(name: str, split: SplitFile, wanted: Sequence[str]) -> Table:
    if split.path is not None:
        return split.source().read(wanted)
    return stream_hub(
        str(split.hub), split.split or name, wanted, subset=split.subset, revision=split.revision
    ).table()


def _group_columns(split: SplitFile, columns: Columns) -> list[str]:
    """Some methods need groups only in dev, so the training file may lack their column."""
    if split.role != "train" or not columns.grouping:
        return list(columns.grouping)
    if split.path is None:
        return list(columns.attributes)
    header = split.source().column_names([*columns.text, columns.label])
    return [name for name in columns.grouping if plain_name(name) in map(plain_name, header)]


def _chosen(table: Table, name: str, split: SplitFile) -> Table:
    """The rows that `where` asks for. Values match as labels do."""
    for column, given in (split.where or {}).items():
        plain = {value: plain_label(value) for value in dict.fromkeys(table.columns[column])}
        wanted = [plain_label(cell(v)) for v in (given if isinstance(given, tuple) else [given])]
        if absent := [value for value in wanted if value not in plain.values()]:
            raise InputError(
                f"{table.source}: no row for the split {name!r} has {absent[0]!r} in {column!r}; "
                + suggest(absent[0], [value[:60] for value in plain][:30])
            )
        rows = [row for row, value in enumerate(table.columns[column]) if plain[value] in wanted]
        table = replace(table.take(rows), notes=table.notes)
    return table


def _check_no_summary(train: Table, columns: Columns) -> None:
    """A spreadsheet's row of totals or units would become a class."""
    labels = train.columns[columns.label]
    counts = Counter(labels)
    for row, (label, *texts) in enumerate(zip(labels, *columns.texts(train), strict=True)):
        if counts[label] == 1 and not any(texts):
            raise InputError(
                f"{train.where(row)}: it has no text, and no other row has its label "
                f"{label[:60]!r}; if it holds totals or units, remove it"
            )


def _labelled(table: Table, name: str, label: str) -> Table:
    rows = [row for row, text in enumerate(table.columns[label]) if text]
    if len(rows) == len(table):
        return table
    if not rows:
        raise InputError(
            f"{table.source}: its labels are withheld; use it with role aux, or not at all"
        )
    count = len(table) - len(rows)
    unlabelled = how_many(count, "row without a label is", "rows without a label are")
    note = f"{name}: {unlabelled} left out."
    return replace(table.take(rows), notes=[*table.notes, note])
