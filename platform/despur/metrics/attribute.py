"""What a model mustn't lean on, such as a row's region or whether it mentions an identity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from despur.data.tokens import Integers

NO_VALUE, RARE = "(no value)", "(rare values)"
ROWS_A_VALUE, ROWS_A_LABEL = 30, 10
"""A value is rare unless it has this many rows, or this many with each label."""
_EXPECTED_ROWS, _EXPECTED_SHARE = 5, 0.05
"""A value that is due this many rows of a split, or this share of them, mustn't be absent."""


@dataclass(frozen=True)
class Attribute:
    name: str
    values: tuple[str, ...]
    values_n: Integers
    """Each row's value, by its place in `values`."""
    reference: str | None = None
    """The value that means "no", if one does."""
    crossed: bool = True
    """False if the values are the groups themselves, whatever the label."""
    phrases: Mapping[str, str] = field(default_factory=dict)
    """How to say that rows have a value, where the usual wording would be odd."""
    overlapping: Mapping[str, Integers] | None = None
    """The rows of values that a row may have several of. Metrics then go by these."""
    rare: tuple[str, ...] = ()
    """The values that `RARE` stands for."""
    absent: tuple[str, ...] = ()
    """The rare values that only other splits have."""

    @classmethod
    def yes_or_no(cls, name: str, has_n: Integers, thing: str) -> "Attribute":
        phrases = {"no": f"without {thing}", "yes": f"with {thing}"}
        return cls(name, ("no", "yes"), has_n, reference="no", phrases=phrases)

    def rows_by_value(self) -> Mapping[str, Integers]:
        return self.overlapping or {
            value: np.flatnonzero(self.values_n == i) for i, value in enumerate(self.values)
        }

    def sizes(self) -> Integers:
        return np.bincount(self.values_n, minlength=len(self.values))

    def phrase(self, value: str) -> str:
        """What follows "rows" to name those that have this value."""
        if value == NO_VALUE:
            return f"with no value of {self.name}"
        if value == RARE:
            return f"with a rare value of {self.name}"
        return self.phrases.get(value, f"whose {self.name} is {value!r}")

    def rare_values(self, labels_n: Integers, train: "Attribute | None" = None) -> list[str]:
        """Those with too few rows to be judged alone. The two commonest never are.

        Nor is one that has far fewer rows than its share of `train` would give it, or none though
        it is common there: those rows are missing, and pooling would hide that.
        """
        sizes_v = self.sizes()
        expected_v, is_due_v = np.zeros(len(sizes_v)), np.zeros(len(sizes_v), dtype=bool)
        if train is not None:
            expected_v = train.sizes() * len(self.values_n) / len(train.values_n)
            expected_v[np.array(self.values) == NO_VALUE] = 0
            least = min(_EXPECTED_ROWS, _EXPECTED_SHARE * len(self.values_n))
            is_due_v = (train.sizes() >= ROWS_A_VALUE) & (expected_v >= least)
        rare_v = (sizes_v < ROWS_A_VALUE) & (sizes_v >= expected_v - 3 * np.sqrt(expected_v))
        rare_v[is_due_v & (sizes_v == 0)] = False
        labels = np.unique(labels_n)
        for value in np.flatnonzero(rare_v):
            parts = [labels_n == label for label in labels] if self.crossed else [True]
            if all(((self.values_n == value) & part).sum() >= ROWS_A_LABEL for part in parts):
                rare_v[value] = False
        known_v = sizes_v + expected_v
        commonest = np.argsort(-known_v, kind="stable")[:2]
        rare_v[commonest[known_v[commonest] > 0]] = False
        return [self.values[value] for value in np.flatnonzero(rare_v)]

    def pooled(self, rare: Sequence[str]) -> "Attribute":
        """With these values as one. Those of them that no row has are dropped."""
        kept = [value for value in self.values if value not in rare]
        numbers = {value: number for number, value in enumerate(kept)}
        values_n = np.array([numbers.get(value, len(kept)) for value in self.values])[self.values_n]
        sizes = dict(zip(self.values, self.sizes(), strict=True))
        if present := tuple(value for value in rare if sizes[value]):
            kept.append(RARE)
        absent = tuple(value for value in rare if not sizes[value] and value != NO_VALUE)
        return replace(self, values=tuple(kept), values_n=values_n, rare=present, absent=absent)

    def take(self, rows: Integers) -> "Attribute":
        overlapping = self.overlapping and {
            value: np.flatnonzero(np.isin(rows, members))
            for value, members in self.overlapping.items()
        }
        return replace(self, values_n=self.values_n[rows], overlapping=overlapping)

    def content(self) -> bytes:
        arrays = [self.values_n, *(np.append(r, -1) for r in (self.overlapping or {}).values())]
        return repr(self.values).encode() + b"".join(a.astype("<i8").tobytes() for a in arrays)


def combined(attributes: Sequence[Attribute], labels_n: Integers) -> Attribute:
    """One attribute whose values are the combinations of theirs, with the rare ones pooled."""
    if len(attributes) == 1:
        return attributes[0]
    values_na = np.column_stack([attribute.values_n for attribute in attributes])
    combinations, values_n = np.unique(values_na, axis=0, return_inverse=True)
    whole = Attribute("combination", tuple(map(str, combinations.tolist())), values_n.ravel())
    return whole.pooled(whole.rare_values(labels_n))
