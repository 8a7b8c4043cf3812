"""Reads any file of right answers as a split, to score predictions against."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from despur.data.tables.columns import Table
from despur.data.tables.headers import first_present
from despur.data.tables.reading import TableFile
from despur.data.tables.writing import unguarded
from despur.data.tokens import Integers
from despur.errors import InputError, suggest
from despur.metrics.classification import Labels
from despur.tasks.own_files.classes import MAX_CLASSES, doubtful_classes
from despur.tasks.public.pairs import FileSplit, Origin
from despur.tasks.public.sources import ID_COLUMNS, NO_MAJORITY
from despur.tasks.scoring.matching import TEXT_COLUMNS, id_columns
from despur.tasks.scoring.prediction_file import LABEL_COLUMNS
from despur.text.labels import plain_label

# Per-class tallies take memory in proportion to rows × classes.
_MAX_TALLIES = 100_000_000


def read_gold(
    file: TableFile, column: str | None, classes: Sequence[str] = ()
) -> tuple[FileSplit, tuple[str, ...], list[str]]:
    """The split, its classes and notes. The classes are the file's own, unless they are given."""
    header = file.column_names([column] if column else [*LABEL_COLUMNS, *ID_COLUMNS])
    if not header:
        raise InputError(f"{file}: no rows")
    if (column := column or first_present(LABEL_COLUMNS, header)) is None:
        raise InputError(
            f"{file}: no column 'label' or 'gold_label' among "
            f"{[name[:40] for name in header[:30]]}; name the answers' column with --label"
        )
    key = next(iter(id_columns(header)), None)
    texts = [first_present(names, header) for names in TEXT_COLUMNS]
    table = file.read([column, *filter(None, [key, *texts])])
    # What `despur predict` writes for labelled rows holds their answers too.
    table.columns = {name: list(map(unguarded, cells)) for name, cells in table.columns.items()}
    labels, answers = _numbered(file, table, column, classes)
    rows = np.flatnonzero(answers >= 0)
    if not len(rows):
        raise InputError(f"{file}: no labelled rows")

    notes = table.notes
    if dropped := len(table) - len(rows):
        notes.append(f"{file.path.name}: {dropped:,} rows without a majority label are left out.")
    if not classes:
        counts = np.bincount(answers).tolist()
        notes += doubtful_classes(dict(zip(labels, counts, strict=True)), "answers")
    per_class = labels if 4 * len(labels) * len(rows) <= _MAX_TALLIES else ()
    if not per_class:
        notes.append("There are too many rows and classes for each class's figures.")
    split = FileSplit(
        "test",
        tuple([table.columns[name][i] if name else "" for i in rows] for name in texts),
        Labels(answers[rows], per_class=per_class),
        origin=Origin(table.source, len(table), table.columns[key] if key else None),
        rows=rows,
    )
    return split, labels, notes


def _numbered(
    file: TableFile, table: Table, column: str, classes: Sequence[str]
) -> tuple[tuple[str, ...], Integers]:
    """The classes, and each row's among them, or -1 for a row without a majority label."""
    written = table.columns[column]
    if "" in written:
        raise InputError(f"{table.where(written.index(''))}: {column!r} is empty")

    # A class goes by its commonest spelling.
    spellings = [label for label, _ in reversed(Counter(written).most_common())]
    names = {plain_label(name): name for name in classes or spellings}
    if not classes:
        names = dict(sorted(names.items()))
    if len(names) > MAX_CLASSES:
        raise InputError(f"{file}: {column!r} has {len(names):,} values, too many for classes")
    numbers = dict.fromkeys(NO_MAJORITY, -1) | {name: i for i, name in enumerate(names)}
    answers = table.parsed(
        column,
        lambda label: numbers.get(plain_label(label)),
        lambda label: f"unknown label {label!r}; {suggest(label, classes)}",
    )
    return tuple(names.values()), np.array(answers, dtype=np.int64)
