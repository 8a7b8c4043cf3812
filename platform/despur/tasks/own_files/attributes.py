"""Each row's attribute, from a column or from words, and which class is the positive one."""

from collections.abc import Mapping, Sequence

import numpy as np

from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.errors import InputError, suggest
from despur.metrics.groups import NO_YES, UNKNOWN, Attribute
from despur.tasks.own_files.bags_of_words import tokens
from despur.tasks.own_files.classes import plain_label
from despur.tasks.own_files.sources import Columns

MAX_VALUES = 200
_NOT_KNOWN = ("", "na", "n/a", "<na>", "#n/a", "nan", "null")
_POSITIVE = ("1", "true", "yes", "y", "positive", "pos")


def stated(tables: Mapping[str, Table], columns: Columns, train: str) -> dict[str, Attribute]:
    """From `attribute`, `attribute_words` or `group`, for each of these splits that has it."""
    if words := columns.attribute_words:
        name = f"has {words[0]!r}{' or another listed word' * (len(words) > 1)}"
        found = {split: from_words(name, words, columns.texts(t)) for split, t in tables.items()}
        if len(values := found[train].rows_by_value()) < 2:
            which = "every" if "yes" in values else "no"
            raise InputError(
                f"{tables[train].source}: {which} row has one of the attribute's words"
            )
        return found
    if (column := columns.attribute or columns.group) is None:
        return {}
    found = from_column(tables, column, crossed=columns.group is None)
    for name, attribute in found.items():
        if columns.attribute or name != train:
            key = "attribute" if columns.attribute else "group"
            _check_values(attribute, key, tables[name].source)
    if columns.attribute and len(next((a.values for a in found.values()), ())) < 2:
        raise InputError(
            f"{tables[train].source}: {column!r} needs two values or more to be the attribute. "
            'An empty cell is an unknown value, so write "no" where you mean that'
        )
    return found


def from_column(tables: Mapping[str, Table], column: str, *, crossed: bool) -> dict[str, Attribute]:
    """For each split that has the column. Values match as labels do."""
    having = {name: t.columns[column] for name, t in tables.items() if column in t.columns}
    plain = {value: plain_label(value) for cells in having.values() for value in set(cells)}
    values = sorted(set(plain.values()) - set(_NOT_KNOWN if crossed else [""]))
    numbers = {value: number for number, value in enumerate(values)}
    found = {}
    for name, cells in having.items():
        values_n = np.array([numbers.get(plain[cell], UNKNOWN) for cell in cells])
        if (values_n != UNKNOWN).any():
            found[name] = Attribute(column, tuple(values), values_n, crossed)
    return found


def _check_values(attribute: Attribute, key: str, source: str) -> None:
    if (count := len(attribute.rows_by_value())) > MAX_VALUES:
        raise InputError(
            f"{source}: {attribute.name!r} has {count:,} distinct values, and `{key}` takes at "
            f"most {MAX_VALUES}; for rows that aren't independent, use `cluster`"
        )


def from_words(name: str, words: Sequence[str], texts: Sequence[Sequence[str]]) -> Attribute:
    """Whether any of a row's texts has one of the words or phrases, in any letter case."""
    wanted = [_spaced(word) for word in words]
    rows = ("|".join(map(_spaced, row)) for row in zip(*texts, strict=True))
    has_n = np.array([any(word in row for word in wanted) for row in rows], dtype=np.int64)
    return Attribute(name, NO_YES, has_n)


def positive_class(given: str | None, classes: Sequence[str], train_n: Integers) -> int | None:
    """Unless it is given: of two classes, the one named like "yes", or else the rarer."""
    plain = [plain_label(name) for name in classes]
    if given is not None:
        if plain_label(given) not in plain:
            hint = suggest(given, classes[:30])
            raise InputError(f"task.positive: no training row has the label {given!r}; {hint}")
        return plain.index(plain_label(given))
    if len(classes) != 2:
        return None
    named = [number for number, name in enumerate(plain) if name in _POSITIVE]
    return named[0] if len(named) == 1 else int(np.bincount(train_n, minlength=2).argmin())


def _spaced(text: str) -> str:
    return f" {' '.join(tokens(text))} "
