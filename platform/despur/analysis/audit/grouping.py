"""How the attributes that a user names go with the label."""

from collections.abc import Mapping, Sequence

import numpy as np

from despur.analysis.audit.findings import Band, Grouping
from despur.metrics.attribute import NO_VALUE
from despur.metrics.groups import Groups


def grouping(groups: Mapping[str, Groups], rows: int, dev_splits: Sequence[str]) -> Grouping | None:
    """`rows` is the size of train, which may lack the attributes."""
    if not groups:
        return None
    bands, unknown = [], rows
    if train := groups.get("train"):
        unknown = max(len(a.rows_by_value().get(NO_VALUE, ())) for a in train.attributes)
        bands = _bands(train)
    smallest = {
        name: min(group.rows for group in groups[name] if group.counts or group.is_missing)
        for name in dev_splits
        if name in groups
    }
    names = " and ".join(attribute.name for attribute in next(iter(groups.values())).attributes)
    return Grouping(names, bands, unknown, smallest)


def _bands(train: Groups) -> list[Band]:
    bands = []
    for attribute in train.attributes:
        for value, rows in attribute.rows_by_value().items():
            name = f"{attribute.name} = {value}" if len(train.attributes) > 1 else value
            counts_c = np.bincount(train.labels_n[rows], minlength=len(train.classes))
            if len(rows):
                shares = zip(train.classes, (counts_c / len(rows)).tolist(), strict=True)
                bands.append(Band(name, len(rows), dict(shares)))
    return bands
