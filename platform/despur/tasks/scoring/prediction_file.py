"""Reads a file of predicted classes, and puts them in the order of a split's rows."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from despur.data.tables.columns import Table, cell, plain_name
from despur.data.tables.headers import first_present
from despur.data.tables.reading import TableFile
from despur.data.tables.writing import unguarded
from despur.data.text import open_text
from despur.data.tokens import Integers
from despur.errors import InputError, how_many, suggest
from despur.metrics.classification import Labels
from despur.tasks.public.pairs import FileSplit
from despur.tasks.public.sources import ID_COLUMNS
from despur.tasks.scoring.matching import TEXT_COLUMNS, id_columns, match
from despur.text.labels import plain_label

LABEL_COLUMNS = ("gold_label", "label")

_PREDICTION = ("prediction", "predictions", "predicted", "predicted_label", "pred")
_ROW_NUMBER = re.compile(r"|index|idx|unnamed: \d+")
_NUMBER = re.compile(r"[-+]?\d[-+.,\de]*")
_JOINER = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W\d_])")


class _Classes:
    """The model's classes by name. A label of the split's own is a class that counts as it."""

    def __init__(self, split: FileSplit, labels: Sequence[str]) -> None:
        numbers = {label: number for number, label in enumerate(labels)}
        if isinstance(gold := split.gold, Labels) and gold.label_of_class is not None:
            for number, counts_as in enumerate(gold.label_of_class):
                numbers.setdefault(gold.names[counts_as], number)
        self._names = list(numbers)[:30]
        self._numbers = {_spaced(name): number for name, number in numbers.items()}
        self._numbers |= {plain_label(name): number for name, number in numbers.items()}

    def find(self, label: str) -> int | None:
        return self._numbers.get(plain_label(label), self._numbers.get(_spaced(label)))

    def number(self, label: str, where: str) -> int:
        if (number := self.find(label)) is not None:
            return number
        if not label:
            raise InputError(f"{where}: the prediction is empty")
        hint = suggest(label[:60], self._names)
        if _NUMBER.fullmatch(label) and not any(map(_NUMBER.fullmatch, self._names)):
            names = ", ".join(self._names)
            hint = f"data sets number their classes in different orders, so write one of: {names}"
        raise InputError(f"{where}: unknown label {label[:60]!r}; {hint}")


def read_predictions(
    file: TableFile, split: FileSplit, labels: Sequence[str], *, complete: bool = True
) -> tuple[Integers, list[str]]:
    """A class for each of the split's rows, and notes on the file.

    Unless `labels` are `complete`, the model may have further classes, which give -1.
    """
    classes = _Classes(split, labels)
    table, column, keys = _read(file, classes)
    if not len(table):
        raise InputError(f"{file}: no rows")
    table.columns = {name: list(map(unguarded, cells)) for name, cells in table.columns.items()}
    rows, written = match(table, keys, split), table.columns[column]
    counts, class_numbers = Counter(written[row] for row in rows), dict[str, int]()
    others = [label for label in counts if label and classes.find(label) is None]
    # If no prediction is among the labels, the two files name their classes differently.
    if not complete and 0 < len(others) < len(counts):
        class_numbers = dict.fromkeys(others, -1)
        wrong = sum(counts[label] for label in others)
        table.notes.append(
            f"{how_many(wrong, 'prediction counts', 'predictions count')} as wrong, for a class "
            f"that no answer has: {', '.join(repr(label[:60]) for label in others[:5])}."
        )
    for row in rows:
        if written[row] not in class_numbers:
            class_numbers[written[row]] = classes.number(written[row], table.where(row))
    return np.array([class_numbers[written[row]] for row in rows], dtype=np.int64), table.notes


def _spaced(label: str) -> str:
    """So that non_entailment is non-entailment."""
    return plain_label(_JOINER.sub(" ", label))


def _read(file: TableFile, classes: _Classes) -> tuple[Table, str, list[str]]:
    """The table, its column of predictions, and those that may hold ids."""
    header = file.column_names([*_PREDICTION, *ID_COLUMNS, *LABEL_COLUMNS])
    if not header:
        raise InputError(f"{file}: no rows")
    keys = id_columns(header)
    if (column := first_present(_PREDICTION, header)) is None:
        named = [name for name in header if not _ROW_NUMBER.fullmatch(plain_name(name))]
        others = [name for name in named if not first_present(keys, [name])]
        if len(others) != 1 or plain_name(others[0]).startswith("probability"):
            # Beside other columns, `label` may well hold the answers, which would score 100%.
            raise InputError(
                f"{file}: no column 'prediction' among {[name[:40] for name in named[:30]]}; give "
                "the predictions' column that name in a header, or leave only it and the ids"
            )
        column = others[0]
        if not keys and (classes.find(column) is not None or _NUMBER.fullmatch(column)):
            return _read_list(file), _PREDICTION[0], keys
    texts = filter(None, (first_present(names, header) for names in TEXT_COLUMNS))
    wanted = [column, *keys, *(name for name in texts if not first_present([name], [column]))]
    return file.read(wanted), column, keys


def _read_list(file: TableFile) -> Table:
    """One label on each line, and no header."""
    with open_text(file.path, file.encoding) as text:
        lines = {n: cell(line.strip().strip('",;')) for n, line in enumerate(text, 1)}
    filled = {number: label for number, label in lines.items() if label}
    return Table(str(file), {_PREDICTION[0]: list(filled.values())}, places=list(filled))
