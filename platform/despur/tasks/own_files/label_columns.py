"""Multi-label data: a column for each label, which says yes or no."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.data.tables.columns import Table
from despur.metrics.classification import Labels
from despur.metrics.label_columns import LabelColumns
from despur.targets.several_labels import SeveralLabels
from despur.tasks.own_files.columns import Columns
from despur.text.labels import plain_label

CLASSES = ("0", "1")
_NOTATIONS = {"0": "0", "false": "0", "no": "0", "1": "1", "true": "1", "yes": "1"}


def as_zero_or_one(table: Table, labels: Sequence[str]) -> Table:
    columns = {label: _zeros_and_ones(table, label) for label in labels}
    return replace(table, columns=table.columns | columns)


def _zeros_and_ones(table: Table, label: str) -> list[str]:
    return table.parsed(
        label,
        lambda cell: _NOTATIONS.get(plain_label(cell)),
        lambda cell: (
            f"{label!r} is {cell!r}. With several label columns, each holds 0 or 1; to cut shares, "
            "set `label_cut`"
        ),
    )


def evaluator(table: Table, target: SeveralLabels, of_positive: Labels) -> LabelColumns:
    """`of_positive` counts only if the target has a positive column."""
    columns_nk = np.column_stack([np.array(table.columns[name]) == "1" for name in target.names])
    if target.positive is None:
        return LabelColumns(target.names, columns_nk, threshold=of_positive.threshold)
    return LabelColumns(
        target.names, columns_nk, target.positive, of_positive, of_positive.threshold
    )


def target(columns: Columns, *, has_positive: bool) -> SeveralLabels | None:
    """An output for each label column, if there are several."""
    if not (labels := columns.several_labels):
        return None
    every = tuple(range(len(labels)))
    if has_positive:
        return SeveralLabels(labels, labels.index(columns.label), CLASSES, columns=every)
    return SeveralLabels(labels, columns=every)
