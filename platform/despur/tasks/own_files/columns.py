"""Which of a user's columns holds what."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from despur.data.tables.columns import Table, plain_name
from despur.data.tokens import Integers
from despur.errors import suggest
from despur.text.copies import codes, plain_rows
from despur.text.words import tokens

NO_LABEL = ""


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    label: str
    """`NO_LABEL` if the rows have none."""
    cluster: str | None = None
    group: str | None = None
    attributes: tuple[str, ...] = ()
    attribute_words: tuple[str, ...] | None = None
    label_cut: float | None = None
    several_labels: tuple[str, ...] = ()
    """All the label columns, if there are several. `label` is then the positive's, or the first."""

    def __post_init__(self) -> None:
        if len({*map(plain_name, self.labels)}) < len(self.labels):
            raise ValueError("`label` names one column twice")
        if self.label_cut is not None and not math.isfinite(self.label_cut):
            raise ValueError("the labels' cut must be a finite number")
        if len(self.text) not in (1, 2):
            raise ValueError("`text` takes one column or two")
        if not all(map(plain_name, (*self.text, *self.labels))):
            raise ValueError("`text` and `label` must name columns, and a name is empty")
        if len(set(self.text)) < len(self.text):
            raise ValueError("`text` names one column twice")
        for label in self.labels:
            if plain_name(label) in map(plain_name, self.text):
                raise ValueError(f"the label column {label!r} is also a `text` column")
            if plain_name(label) in map(plain_name, self.attributes):
                raise ValueError(f"the label column {label!r} is also the `attribute`")
        if len({*map(plain_name, self.attributes)}) < len(self.attributes):
            raise ValueError("`attribute` names one column twice")
        if [self.attributes or None, self.attribute_words, self.group].count(None) < 2:
            raise ValueError("give only one of `attribute`, `attribute_words` and `group`")
        if not self.labels and (self.grouping or self.attribute_words or self.label_cut):
            raise ValueError("groups and a cut need `label`; without labels, give a word list")
        if self.attribute_words is not None and not all(map(tokens, self.attribute_words or [""])):
            raise ValueError("`attribute_words` needs a list of words, none of them empty")

    @property
    def labels(self) -> tuple[str, ...]:
        if self.label == NO_LABEL:
            return self.several_labels
        return self.several_labels or (self.label,)

    def with_labels(self, labels: Sequence[str], positive: str | None) -> "Columns":
        """With several label columns, of which `positive` names one."""
        if len(labels) < 2:
            return self
        if positive is None and (self.grouping or self.attribute_words):
            raise ValueError("groups are about one of the label columns; name it with `positive`")
        named = [label for label in labels if plain_name(label) == plain_name(positive or label)]
        if not named:
            hint = suggest(str(positive), labels)
            raise ValueError(f"`positive` must name one of the label columns; {hint}")
        return replace(self, label=named[0], several_labels=tuple(labels))

    @property
    def grouping(self) -> tuple[str, ...]:
        """The columns that make the groups."""
        return self.attributes if self.group is None else (self.group,)

    def texts(self, table: Table) -> tuple[list[str], ...]:
        return tuple(table.columns[name] for name in self.text)

    def plain_rows(self, table: Table) -> list[str]:
        """Worked out once. They are kept as a column, and so follow any rows that are taken."""
        if (name := f"plain rows of {self.text}") not in table.columns:
            table.columns[name] = plain_rows(self.texts(table))
        return table.columns[name]

    def clusters(self, table: Table) -> Integers | None:
        return codes(table.columns[self.cluster]) if self.cluster else None
