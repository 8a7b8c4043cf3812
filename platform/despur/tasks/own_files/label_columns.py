"""Multi-label data: a column for each label, which says yes or no."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.data.tables.columns import Table
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.metrics.label_columns import LabelColumns
from despur.targets.several_labels import SeveralLabels
from despur.text.labels import plain_label

CLASSES = ("0", "1")
_NOTATIONS = {"0": "0", "false": "0", "no": "0", "1": "1", "true": "1", "yes": "1"}


def as_zero_or_one(table: Table, labels: Sequence[str]) -> Table:
    columns = dict(table.columns)
    for label in labels:
        cells = columns[label]
        meanings = {cell: _NOTATIONS.get(plain_label(cell), "") for cell in dict.fromkeys(cells)}
        for cell in (cell for cell, meaning in meanings.items() if not meaning):
            raise InputError(
                f"{table.where(cells.index(cell))}: {label!r} is {cell[:60]!r}. With several label "
                "columns, each holds 0 or 1; to cut shares, set `label_cut`"
            )
        columns[label] = [meanings[cell] for cell in cells]
    return replace(table, columns=columns)


def evaluator(table: Table, target: SeveralLabels, of_positive: Labels) -> LabelColumns:
    """`of_positive` counts only if the target has a positive column."""
    columns_nk = np.column_stack([np.array(table.columns[name]) == "1" for name in target.names])
    if target.positive is None:
        return LabelColumns(target.names, columns_nk, threshold=of_positive.threshold)
    return LabelColumns(
        target.names, columns_nk, target.positive, of_positive, of_positive.threshold
    )


def target(labels: Sequence[str], positive: str | None) -> SeveralLabels:
    """An output for each column."""
    every = tuple(range(len(labels)))
    if positive is None:
        return SeveralLabels(tuple(labels), columns=every)
    return SeveralLabels(tuple(labels), labels.index(positive), CLASSES, columns=every)
