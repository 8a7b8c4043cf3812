"""Keeps copies of an earlier split's rows out of the dev and test figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.tasks.base import Role, Split, TaskData
from despur.text.copies import plain_rows

_LEAST_LEFT = 30
_FIELDS = {field.name for field in fields(Labels)}
# A figure is flattered by rows that the model trained on, and by rows that helped to choose it.
_LATER = {"train": ("dev", "test"), "aux": ("dev", "test"), "dev": ("test",), "test": ()}


def copies(
    roles: Mapping[str, Role], plain: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """A dev or test split, an earlier one, and which of its rows that has too, by `plain_rows`."""
    for earlier, role in roles.items():
        seen = set(plain[earlier])
        for name in (name for name in roles if roles[name] in _LATER[role]):
            yield name, earlier, np.array([row in seen for row in plain[name]], dtype=bool)


def unseen_rows(
    roles: Mapping[str, Role],
    plain: Mapping[str, Sequence[str]],
    labels: Mapping[str, Integers],
    sources: Mapping[str, str],
) -> dict[str, tuple[Integers, str]]:
    """For each split that has copies: the rows that may count, and a note on the others."""
    copied_from: dict[str, dict[str, NDArray[np.bool_]]] = {}
    for name, earlier, copied in copies(roles, plain):
        if copied.any():
            copied_from.setdefault(name, {})[earlier] = copied
    kept: dict[str, tuple[Integers, str]] = {}
    for name, by_split in copied_from.items():
        rows, size = np.flatnonzero(~np.any([*by_split.values()], 0)), len(labels[name])
        count = f"{size - len(rows):,} of {size:,} rows are also in {' or '.join(by_split)}"
        one_label = len(np.unique(labels[name][rows])) == 1 < len(np.unique(labels[name]))
        if len(rows) < min(_LEAST_LEFT, size / 2) or one_label:
            left = f"{len(rows):,}, all with one label" if one_label else f"{len(rows):,}"
            raise InputError(
                f"{sources[name]}: the split {name!r} can't be scored, since {count} (ignoring "
                f"punctuation, case and spacing). Such rows never count, which leaves {left}. "
                "Give it rows of its own"
            )
        kept[name] = rows, f"{name}: {count}, and are left out."
    return kept


def without_copies(data: TaskData, task: str) -> TaskData:
    """For a task that hasn't looked for them itself."""
    splits = dict(data.splits)
    golds = {name: s.gold for name, s in splits.items() if isinstance(s.gold, Labels)}
    compared = {n: s for n, s in splits.items() if n in golds or s.role in ("train", "aux")}
    plain = {name: plain_rows(split.texts) for name, split in compared.items()}
    kept = unseen_rows(
        {name: split.role for name, split in compared.items()},
        plain,
        {name: gold.labels for name, gold in golds.items()},
        dict.fromkeys(golds, f"task {task}"),
    )
    for name, (rows, _) in kept.items():
        if _has_data_of_its_own(golds[name]):
            raise InputError(
                f"task {task}: the split {name!r} has rows that an earlier split has too, and "
                f"despur can't take rows out of a {type(golds[name]).__name__}; leave them out in "
                "the task's `load`"
            )
        splits[name] = _take(splits[name], golds[name], rows)
        plain[name] = [plain[name][row] for row in rows]
    counts = {name: len(data.splits[name]) - len(rows) for name, (rows, _) in kept.items()}
    notes = (*data.notes, *(note for _, note in kept.values()))
    return replace(data, splits=splits, notes=notes, copies=counts, plain_rows=plain)


def _has_data_of_its_own(gold: Labels) -> bool:
    """A subclass may hold something for each row, which `take` would leave as it is."""
    return any(not hasattr(Labels, name) for name in vars(gold).keys() - _FIELDS)


def _take(split: Split, gold: Labels, rows: Integers) -> Split:
    texts = tuple([column[row] for row in rows] for column in split.texts)
    clusters = None if split.clusters is None else split.clusters[rows]
    return Split(split.role, texts, gold.take(rows), clusters)
