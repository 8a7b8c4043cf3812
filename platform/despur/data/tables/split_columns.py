"""Finds the column in which a file says which of its rows are for training, and which are not."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from despur.data.tables.columns import plain_name
from despur.data.tables.guessing import SAMPLED, sampled_text
from despur.data.tables.reading import stream_table

Role = Literal["train", "dev", "test"]

_WORDS: dict[Role, set[str]] = {
    "train": {"train", "training", "trn"},
    "dev": {"dev", "devel", "development", "val", "valid", "validate", "validation", "eval"},
    "test": {"test", "testing", "tst", "holdout", "heldout"},
}
_USUAL_NAMES = ("split", "splits", "partition", "data split")
_YES, _NO = ("1", "true", "yes"), ("0", "false", "no")


def split_column(path: Path, sheet: str | None, taken: Sequence[str]) -> str | None:
    """The first column that is named for splits, or whose values mostly name them."""
    stream = stream_table(path, taken, sheet, whole=True)
    rows = [values for _, values in islice(stream.rows, SAMPLED)]
    free = {i: name.strip() for i, name in enumerate(stream.header) if plain_name(name)}
    free = {i: name for i, name in free.items() if i not in stream.wanted.values()}
    for i, name in free.items():
        counts = Counter(sampled_text(row[i]) for row in rows)
        if sum(counts[value] for value in roles_of(name, counts)) > len(rows) / 2:
            return name
    return next((name for name in free.values() if plain_name(name) in _USUAL_NAMES), None)


def roles_of(column: str, values: Iterable[str]) -> dict[str, Role]:
    """Of the values that name a split: `test` and `test_hard`, or `1` in a column `is_test`."""
    flag = re.fullmatch(r"is ?(\w+)", plain_name(column))
    if flag and (marked := _role(flag[1])):
        other: Role = "test" if marked == "train" else "train"
        meanings = dict.fromkeys(_YES, marked) | dict.fromkeys(_NO, other)
        return {v: meanings[v.casefold()] for v in values if v.casefold() in meanings}
    return {value: role for value in values if (role := _role(value))}


def _role(name: str) -> Role | None:
    words = re.findall(r"[^\W\d_]+", name.casefold().replace("-out", "out"))
    roles = [role for role, known in _WORDS.items() if known & set(words)]
    return roles[0] if len(roles) == 1 and len(words) <= 3 and len(name) <= 40 else None
