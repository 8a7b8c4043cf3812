"""From a user's tables without labels to splits that can be scored against the untouched model."""

from collections.abc import Mapping

import numpy as np

from despur.data.tables.columns import Table
from despur.metrics.unlabelled import Unlabelled
from despur.tasks.base import Role, Split
from despur.tasks.own_files.columns import Columns
from despur.tasks.own_files.labelled import clusters_of


def unlabelled_splits(
    tables: Mapping[str, Table],
    roles: Mapping[str, Role],
    columns: Columns,
    positive: str | None,
    threshold: float | None,
) -> dict[str, Split]:
    """Only the model can number the `positive` class. Until then, 1 says that there is one."""
    splits = {}
    for name, table in tables.items():
        gold = Unlabelled(
            np.zeros(len(table), np.int64),
            positive=None if positive is None else 1,
            threshold=threshold,
            covered=f"positive {positive}".encode(),
        )
        if roles[name] == "aux":
            splits[name] = Split("aux", columns.texts(table), None)
        else:
            clusters = clusters_of(table, columns, is_train=roles[name] == "train")
            splits[name] = Split(roles[name], columns.texts(table), gold, clusters)
    return splits
