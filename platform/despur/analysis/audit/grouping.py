"""How the attribute that a user names goes with the label."""

from collections.abc import Mapping, Sequence

import numpy as np

from despur.analysis.audit.findings import Band, Grouping
from despur.data.tokens import Integers
from despur.metrics.groups import UNKNOWN, Attribute


def grouping(
    attributes: Mapping[str, Attribute],
    labels: Mapping[str, Integers],
    classes: Sequence[str],
    dev_splits: Sequence[str],
) -> Grouping | None:
    if not attributes:
        return None
    labels_n, train, bands = labels["train"], attributes.get("train"), []
    for value, rows in train.rows_by_value().items() if train else ():
        shares_c = np.bincount(labels_n[rows], minlength=len(classes)) / len(rows)
        bands.append(Band(value, len(rows), dict(zip(classes, shares_c.tolist(), strict=True))))
    smallest = {
        name: min(map(len, attributes[name].rows_by_group(labels[name], classes).values()))
        for name in dev_splits
        if name in attributes
    }
    unknown = int((train.values_n == UNKNOWN).sum()) if train else len(labels_n)
    return Grouping(next(iter(attributes.values())).name, bands, unknown, smallest)
