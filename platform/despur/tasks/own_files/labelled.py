"""From a user's tables to splits that can be scored. A study and an audit both come this way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.metrics.classification import Labels
from despur.tasks.base import Role, Split
from despur.tasks.own_files import attributes
from despur.tasks.own_files.columns import Columns
from despur.text.copies import codes, plain_rows

_REPEATS_THAT_MATTER = 0.02
"""Fewer repeated rows than this share hardly narrow an interval."""


def labelled_splits(
    tables: Mapping[str, Table],
    roles: Mapping[str, Role],
    labels: Mapping[str, Integers],
    classes: Sequence[str],
    positive: int | None,
    columns: Columns,
    threshold: float | None = None,
) -> dict[str, Split]:
    """Each split that has `labels`, with its groups and its clusters."""
    train = next((name for name in labels if roles[name] == "train"), None)
    stated = attributes.stated({name: tables[name] for name in labels}, columns)
    groups = attributes.grouped(stated, labels, classes, positive, train)
    splits = {}
    for name in labels:
        clusters = clusters_of(tables[name], columns, is_train=name == train)
        covered = b"" if clusters is None or columns.cluster else b"repeats are clusters"
        gold = Labels(labels[name], positive=positive, groups=groups.get(name), covered=covered)
        if name != train:
            gold = replace(gold, threshold=threshold)
            if columns.attribute_words:
                gold = replace(gold, unlisted=stated[name][0].values_n == 0)
        splits[name] = Split(roles[name], columns.texts(tables[name]), gold, clusters)
    return splits


def clusters_of(table: Table, columns: Columns, *, is_train: bool) -> Integers | None:
    if columns.cluster:
        return codes(table.columns[columns.cluster])
    return None if is_train else _repeats(columns.texts(table))


def _repeats(texts: Sequence[Sequence[str]]) -> Integers | None:
    """A text that comes ten times is one observation, and not ten."""
    same_n = codes(plain_rows(texts))
    return same_n if len(np.unique(same_n)) < (1 - _REPEATS_THAT_MATTER) * len(same_n) else None
