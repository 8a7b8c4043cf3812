"""A row's attribute, such as whether it mentions an identity, and the groups that follow from it.

A group is a value of the attribute and a label. Samplers, losses and metrics all get theirs here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats

UNKNOWN = -1
NO_YES = ("no", "yes")


@dataclass(frozen=True)
class Attribute:
    name: str
    values: tuple[str, ...]
    values_n: Integers
    """Each row's value by its number, or `UNKNOWN`. Such a row is in no group."""
    crossed: bool = True
    """False if the values are the groups themselves."""
    overlapping: Mapping[str, Integers] | None = None
    """The rows of values that a row may have several of. Metrics then go by these."""

    def groups_n(self, labels_n: Integers, classes: int) -> Integers:
        """Each row's group by a number, or `UNKNOWN`."""
        if not self.crossed:
            return self.values_n
        return np.where(self.values_n == UNKNOWN, UNKNOWN, self.values_n * classes + labels_n)

    def rows_by_value(self) -> dict[str, Integers]:
        """Of the values that some row has."""
        found = self.overlapping or {
            value: np.flatnonzero(self.values_n == i) for i, value in enumerate(self.values)
        }
        return {value: rows for value, rows in found.items() if len(rows)}

    def rows_by_group(self, labels_n: Integers, classes: Sequence[str]) -> dict[str, Integers]:
        """Of the groups that have rows, each under its name."""
        if not self.crossed:
            return self.rows_by_value()
        return {
            f"{value},{classes[label]}": rows[labels_n[rows] == label]
            for value, rows in self.rows_by_value().items()
            for label in np.unique(labels_n[rows])
        }

    def log_prior_nc(self, labels_n: Integers, classes: int) -> Floats:
        """log p(class | the row's value), with one row added to each group so that none is 0."""
        counts_vc = np.ones((len(self.values), classes))
        np.add.at(counts_vc, (self.values_n, labels_n), 1)
        return np.asarray(np.log(counts_vc / counts_vc.sum(1, keepdims=True))[self.values_n])

    def take(self, rows: Integers) -> "Attribute":
        overlapping = self.overlapping and {
            value: np.flatnonzero(np.isin(rows, own)) for value, own in self.overlapping.items()
        }
        return replace(self, values_n=self.values_n[rows], overlapping=overlapping)

    def content(self) -> bytes:
        arrays = [self.values_n, *(np.append(r, -1) for r in (self.overlapping or {}).values())]
        return repr(self.values).encode() + b"".join(a.astype("<i8").tobytes() for a in arrays)
