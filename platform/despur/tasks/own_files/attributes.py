"""Each row's attributes, from columns or from words, and the groups that they make."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.attribute import NO_VALUE, Attribute
from despur.metrics.groups import Groups
from despur.tasks.own_files.columns import Columns
from despur.text.labels import negated, plain_label, truth_values
from despur.text.words import tokens

MAX_VALUES = 200
_CUT = 0.5
_UNDER, _OVER = f"under {_CUT}", f"{_CUT} or more"
_SHARE = re.compile(r"[01]?[.,]\d+(e-\d+)?|[01]|\de-\d+")


def stated(tables: Mapping[str, Table], columns: Columns) -> dict[str, list[Attribute]]:
    """From `attribute`, `attribute_words` or `group`, for each of these splits that has them.

    A message about all the splits names the first.
    """
    first = next(iter(tables.values()))
    source = first.source
    if words := columns.attribute_words:
        by_split = {name: from_words(words, columns.texts(t)) for name, t in tables.items()}
        no, yes = np.sum([attribute.sizes() for attribute in by_split.values()], 0)
        if not (no and yes):
            which = "every" if yes else "no"
            raise InputError(f"{source}: {which} row has one of the attribute's words")
        return {name: [attribute] for name, attribute in by_split.items()}
    attributes: dict[str, list[Attribute]] = {}
    for column in columns.grouping:
        by_split = _from_column(tables, column, crossed=columns.group is None)
        _check_values(by_split, column, columns, source)
        for name, attribute in by_split.items():
            attributes.setdefault(name, []).append(attribute)
    if columns.attributes and not attributes and columns.attributes[0] in first.columns:
        raise InputError(f"{source}: the column {columns.attributes[0]!r} is empty in every row")
    # A split that lacks one of the columns has only part of its groups, and so is given none.
    return {name: some for name, some in attributes.items() if len(some) == len(columns.grouping)}


def grouped(
    attributes: Mapping[str, Sequence[Attribute]],
    labels: Mapping[str, Integers],
    classes: Sequence[str],
    positive: int | None,
    train: str,
) -> dict[str, Groups]:
    """Each split's groups, with its rare values pooled. `train` shows which groups to expect."""
    in_train = {attribute.name: attribute for attribute in attributes.get(train, ())}
    known = Groups.of(attributes[train], labels[train], classes) if in_train else None
    groups = {}
    for name, of_split in attributes.items():
        pooled = [a.pooled(a.rare_values(labels[name], in_train.get(a.name))) for a in of_split]
        groups[name] = Groups.of(pooled, labels[name], classes, positive, known)
    return groups


def notes(groups: Groups) -> Iterator[str]:
    """How the cells became values, where that isn't plain."""
    for attribute in groups.attributes:
        if attribute.reference == _UNDER:
            yield f"{attribute.name!r} holds shares, so it is cut at {_CUT}."
        if attribute.rare:
            yield (
                f"These values of {attribute.name!r} are too rare to judge one by one, and are "
                f"pooled: {_some(attribute.rare)}."
            )
        if attribute.absent:
            yield (
                f"These rare values of {attribute.name!r} are only in other splits, and aren't "
                f"judged: {_some(attribute.absent)}."
            )


def _some(values: Sequence[str]) -> str:
    more = f" and {len(values) - 5:,} more" if len(values) > 5 else ""
    return ", ".join(repr(value[:40]) for value in values[:5]) + more


def from_words(
    words: Sequence[str], texts: Sequence[Sequence[str]], name: str = "", thing: str = ""
) -> Attribute:
    """Whether any of a row's texts has one of the words or phrases, in any letter case."""
    wanted = [_spaced(word) for word in words]
    rows = ("|".join(map(_spaced, row)) for row in zip(*texts, strict=True))
    has_n = np.array([any(word in row for word in wanted) for row in rows], dtype=np.int64)
    listed = repr(words[0]) if len(words) == 1 else f"{words[0]!r} or another listed word"
    return Attribute.yes_or_no(name or f"has {listed}", has_n, thing or listed)


def _from_column(
    tables: Mapping[str, Table], column: str, *, crossed: bool
) -> dict[str, Attribute]:
    """For each split that has the column, unless it is empty there. Values match as labels do."""
    cells = {name: t.columns[column] for name, t in tables.items() if column in t.columns}
    cells = {name: of_split for name, of_split in cells.items() if any(of_split)}
    plain = {cell: plain_label(cell) for of_split in cells.values() for cell in set(of_split)}
    meanings, reference = _meanings({*plain.values()} - {""})
    values = sorted({*meanings.values()})
    if "" in plain.values():
        meanings[""] = NO_VALUE
        values.append(NO_VALUE)
    numbers = {cell: values.index(meanings[value]) for cell, value in plain.items()}
    return {
        name: Attribute(
            column,
            tuple(values),
            np.array([numbers[cell] for cell in of_split]),
            reference,
            crossed,
            phrases={value: f"whose {column} is {value}" for value in (_UNDER, _OVER)},
        )
        for name, of_split in cells.items()
    }


def _meanings(spellings: Collection[str]) -> tuple[dict[str, str], str | None]:
    """The value that each spelling stands for, and the value that means "no"."""
    meanings = {spelling: spelling for spelling in spellings}
    shares = {s: float(s.replace(",", ".")) for s in spellings if _SHARE.fullmatch(s)}
    are_shares = not any(re.search(r"\d", s) for s in spellings if shares.get(s, 2) > 1)
    if are_shares and any(0 < share < 1 for share in shares.values()):
        meanings |= {s: _OVER if share >= _CUT else _UNDER for s, share in shares.items()}
        return meanings, _UNDER
    truths = truth_values(spellings)
    names = {truth: max(s for s in truths if truths[s] == truth) for truth in {*truths.values()}}
    meanings |= {spelling: names[truth] for spelling, truth in truths.items()}
    return meanings, names.get(False) or ("none" if "none" in spellings else negated(spellings))


def _check_values(
    by_split: Mapping[str, Attribute], column: str, columns: Columns, source: str
) -> None:
    count = len(next((attribute.values for attribute in by_split.values()), ()))
    if count > MAX_VALUES:
        raise InputError(
            f"{source}: {column!r} has {count:,} distinct values, and "
            f"`{'group' if columns.group else 'attribute'}` takes at most {MAX_VALUES}; for rows "
            "that aren't independent, use `cluster`"
        )
    if count < 2 and columns.group is None and by_split:
        raise InputError(f"{source}: {column!r} needs two values or more to be the attribute")


def _spaced(text: str) -> str:
    return f" {' '.join(tokens(text))} "
