"""From a user's tables to splits that can be scored. A study and an audit both come this way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Evaluator
from despur.tasks.base import Role, Split
from despur.tasks.own_files import attributes
from despur.tasks.own_files.columns import Columns
from despur.text.copies import codes

_REPEATS_THAT_MATTER = 0.02
"""Fewer repeated rows than this share hardly narrow an interval."""


def grouped_labels(
    tables: Mapping[str, Table],
    labels: Mapping[str, Integers],
    train: str,
    classes: Sequence[str],
    positive: int | None,
    columns: Columns,
    threshold: float | None,
) -> dict[str, Labels]:
    """For each split that has `labels`. The one named `train`, if any, shows which groups exist."""
    stated = attributes.stated({name: tables[name] for name in labels}, columns)
    groups = attributes.grouped(stated, labels, classes, positive, train)
    golds = {}
    for name in labels:
        gold = Labels(labels[name], positive=positive, groups=groups.get(name))
        if name != train:
            gold = replace(gold, threshold=threshold)
            if not columns.cluster and _repeats(tables[name], columns) is not None:
                gold = replace(gold, covered=b"repeats are clusters")
            if columns.attribute_words:
                gold = replace(gold, unlisted=stated[name][0].values_n == 0)
        golds[name] = gold
    return golds


def as_split(role: Role, table: Table, columns: Columns, gold: Evaluator | None) -> Split:
    if role == "aux":
        return Split(role, columns.texts(table), None)
    clusters = columns.clusters(table)
    if clusters is None and role != "train":
        clusters = _repeats(table, columns)
    return Split(role, columns.texts(table), gold, clusters)


def _repeats(table: Table, columns: Columns) -> Integers | None:
    """A text that comes ten times is one observation, and not ten."""
    same_n = codes(columns.plain_rows(table))
    return same_n if len(np.unique(same_n)) < (1 - _REPEATS_THAT_MATTER) * len(same_n) else None
