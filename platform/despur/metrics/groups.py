"""The groups of a split. Samplers, losses, metrics, gates and sentences all get theirs here.

A group is a value of an attribute together with a label. With several attributes the groups
overlap: each row is in one group for each attribute.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.attribute import RARE, Attribute, combined
from despur.metrics.evaluator import Floats
from despur.metrics.metric import WORST

WORST_PAIR = "worst_pair_auc"
GROUP_WEIGHT = "group_weight/"
"""With a group's name, the curve whose one point is the mean weight of its training rows."""
LEAST_ROWS = 5
"""A smaller group is set aside, since its accuracy would be mostly chance."""


@dataclass(frozen=True)
class Group:
    """What is known of a group before any model is scored. A study stores this."""

    attribute: str
    value: str
    label: str | None
    """None if the attribute's values are the groups themselves."""
    name: str
    """For headings and for the stored key of its accuracy. Nothing reads its parts back."""
    description: str
    rows: int
    counts: bool = True
    """Whether the worst group and the gaps take it in."""
    is_missing: bool = False
    """Whether it has too few rows, and no gate or claim may pass over it."""
    is_reference: bool = False
    is_positive: bool | None = None
    """Whether its label is the positive class. None if that isn't known."""

    @classmethod
    def of(cls, attribute: Attribute, value: str, label: str | None, rows: int) -> "Group":
        name, description = value, f"rows {attribute.phrase(value)}"
        if label is not None:
            name, description = f"{value},{label}", f"{label!r} {description}"
        is_reference = value == attribute.reference
        return cls(attribute.name, value, label, name, description, rows, is_reference=is_reference)

    @property
    def metric(self) -> str:
        return f"group/{self.name}"


def per_attribute(metric: str, groups: Sequence[Group]) -> dict[str, list[Group]]:
    """A metric's groups. With several attributes, each has the metric to itself as well."""
    by_attribute: dict[str, list[Group]] = {}
    for group in groups:
        by_attribute.setdefault(f"{metric}/{group.attribute}", []).append(group)
    return {metric: list(groups)} | (by_attribute if len(by_attribute) > 1 else {})


def minima(groups: Sequence[Group]) -> dict[str, list[Group]]:
    """The metrics that are the least accuracy among some groups, and those groups."""
    return {
        metric: counted
        for metric, among in per_attribute(WORST, groups).items()
        if (counted := [group for group in among if group.counts])
    }


def value_metric(metric: str, attribute: str, value: str, several: bool) -> str:
    """The key of a metric on one value's rows. `several` is whether there are more attributes."""
    return f"{metric}/{attribute}={value}" if several else f"{metric}/{value}"


def pairs(groups: Sequence[Group]) -> dict[str, tuple[Group, Group]]:
    """Each positive group with each negative one of its attribute, by the key of their AUROC.

    Of two classes, either may be the positive one.
    """
    labels = {group.label for group in groups if group.label is not None}
    positive = next((group.label for group in groups if group.is_positive), None)
    if positive is None and len(labels) == 2 and groups[0].is_positive is None:
        positive = max(labels)
    counted = [group for group in groups if group.counts and group.label is not None]
    highs = [group for group in counted if group.label == positive]
    lows = [group for group in counted if group.label != positive]
    return {
        f"auc/{high.name} over {low.name}": (high, low)
        for high in highs
        for low in lows
        if high.attribute == low.attribute
    }


@dataclass(frozen=True)
class Groups:
    attributes: tuple[Attribute, ...]
    labels_n: Integers
    classes: Sequence[str]
    members: Mapping[Group, Integers]
    """Each group's rows. An empty group is listed only if it is missing."""

    @classmethod
    def of(
        cls,
        attributes: Sequence[Attribute],
        labels_n: Integers,
        classes: Sequence[str],
        positive: int | None = None,
        train: "Groups | None" = None,
    ) -> "Groups":
        """`train` shows which groups exist. Without it, any value may go with any label."""
        members = {}
        for attribute in attributes:
            for group, rows in _groups_of(attribute, labels_n, classes, train):
                if len(attributes) > 1:
                    group = replace(group, name=f"{attribute.name}={group.name}")
                if positive is not None and group.label is not None:
                    group = replace(group, is_positive=group.label == classes[positive])
                members[group] = rows
        if not any(group.counts for group in members):
            # A search on so few rows still needs something to go by. They stay missing.
            members = {replace(g, counts=g.rows > 0): rows for g, rows in members.items()}
        return cls(tuple(attributes), labels_n, classes, members)

    def __iter__(self) -> Iterator[Group]:
        return iter(self.members)

    def take(self, rows: Integers) -> "Groups":
        """Of these rows, which are in order. A group that is left with any still counts."""
        members = {}
        for group, before in self.members.items():
            size = len(after := np.flatnonzero(np.isin(rows, before)))
            is_missing = group.is_missing or (size == 0 and group.value != RARE)
            counts = group.counts and size > 0
            members[replace(group, rows=size, counts=counts, is_missing=is_missing)] = after
        attributes = tuple(attribute.take(rows) for attribute in self.attributes)
        return Groups(attributes, self.labels_n[rows], self.classes, members)

    @cached_property
    def values_n(self) -> Integers:
        """Each row's one value for training: with several attributes, their combination.

        A stray value mustn't get the say of a whole group. So where the rare values have too few
        rows of a label, those rows join that label's commonest value.
        """
        attribute = combined(self.attributes, self.labels_n)
        values_n = attribute.values_n.copy()
        if RARE in attribute.values:
            rare_n = values_n == attribute.values.index(RARE)
            for label in np.unique(self.labels_n[rare_n]):
                of_label_n = self.labels_n == label
                if (rare_n & of_label_n).sum() < LEAST_ROWS:
                    values_n[rare_n & of_label_n] = np.bincount(values_n[of_label_n]).argmax()
        return values_n

    @property
    def partition_n(self) -> Integers:
        """Each row's one group for training, by a number."""
        if not self.attributes[0].crossed:
            return self.values_n
        return self.values_n * len(self.classes) + self.labels_n

    def log_prior_nc(self) -> Floats:
        """log p(class | the row's value), with one row added to each group so that none is 0."""
        counts_vc = np.ones((self.values_n.max() + 1, len(self.classes)))
        np.add.at(counts_vc, (self.values_n, self.labels_n), 1)
        return np.asarray(np.log(counts_vc / counts_vc.sum(1, keepdims=True))[self.values_n])

    def settles_the_label(self) -> bool:
        pairs = np.unique(np.column_stack([self.values_n, self.labels_n]), axis=0)
        return len(pairs) == len(np.unique(self.values_n))

    def content(self) -> bytes:
        return b"".join(attribute.content() for attribute in self.attributes)


def _groups_of(
    attribute: Attribute, labels_n: Integers, classes: Sequence[str], train: Groups | None
) -> Iterator[tuple[Group, Integers]]:
    trained = {(g.value, g.label) for g in train or () if g.attribute == attribute.name and g.rows}
    labels = np.union1d(labels_n, train.labels_n) if train else np.unique(labels_n)
    if len(labels) == 1:
        labels = np.arange(len(classes))
    for value, of_value in attribute.rows_by_value().items():
        rows_by_label: dict[str | None, Integers] = {None: of_value}
        if attribute.crossed:
            rows_by_label = {classes[c]: of_value[labels_n[of_value] == c] for c in labels}
        # Rows of one label can't show whether a model goes by the value.
        has_two_labels = len(np.unique(labels_n[of_value])) > 1
        for label, rows in rows_by_label.items():
            is_expected = not trained or (value, label) in trained or not has_two_labels
            counts = len(rows) >= LEAST_ROWS
            is_missing = not counts and is_expected and value != RARE
            if len(rows) or is_missing:
                group = Group.of(attribute, value, label, len(rows))
                yield replace(group, counts=counts, is_missing=is_missing), rows
