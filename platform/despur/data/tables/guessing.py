"""Guesses which columns hold the texts, the label and the split, where one answer is plausible."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

from despur.data.tables.columns import Stream, cell, plain_name
from despur.data.tables.headers import USUAL_LABELS, USUAL_PAIRS, USUAL_TEXTS
from despur.data.tables.reading import TableSource
from despur.errors import InputError

Role = Literal["train", "dev", "test"]

_WORDS: dict[Role, set[str]] = {
    "train": {"train", "training", "trn"},
    "dev": {"dev", "devel", "development", "val", "valid", "validate", "validation", "eval"},
    "test": {"test", "testing", "tst", "holdout", "heldout"},
}
_USUAL_NAMES = ("split", "splits", "partition", "data split")
_YES, _NO = ("1", "true", "yes"), ("0", "false", "no")
_SAMPLED = 5000
_MOST_LABELS, _MOST_SPLITS = 50, 20


def guess_columns(
    source: TableSource,
    text: Sequence[str],
    label: str | None,
    others: Sequence[str],
    *,
    needs_label: bool = True,
) -> tuple[tuple[str, ...], str]:
    """`text` and `label`, each as given if it was. `others` are columns with another use.

    Unless it `needs_label`, the label is empty if no column could be one.
    """
    stream = source.stream([*text, label] if label else text, whole=True)
    values = _sample(stream)
    plain = {plain_name(name): name for name in values}

    def unsure(option: str, candidates: Sequence[str]) -> InputError:
        listed = [name[:40] for name in (candidates or stream.header)[:30]]
        return InputError(
            f"{stream.source}: can't tell which columns to use for {option}; name them with "
            f"{option}. {'The likely ones are' if candidates else 'It has'} {listed}"
        )

    if not text:
        prose = [name for name in values if _is_prose(values[name])]
        text = usual_pair(list(values)) or prose
        # Two columns of prose may be a pair, or a text and a remark that gives its label away.
        if len(text) != 1 and not usual_pair(list(values)):
            usual = [plain[name] for name in USUAL_TEXTS if name in plain]
            if prose or len(usual) != 1:
                raise unsure("--text", prose)
            text = usual
    if label is None:
        used = set(map(plain_name, (*text, *others)))
        free = [name for name in values if plain_name(name) not in used]
        few = [name for name in free if _is_class(values[name])]
        usual = [name for name in free if plain_name(name) in USUAL_LABELS]
        # A column named "label" is the label. One named "category" may be a topic beside it.
        candidates = [name for name in usual if "label" in plain_name(name)] or {*usual, *few}
        if not candidates and not needs_label:
            return tuple(text), ""
        if len(candidates) != 1:
            raise unsure("--label", [name for name in free if name in candidates])
        (label,) = candidates
    return tuple(text), label


def usual_pair(header: Sequence[str]) -> tuple[str, ...]:
    """The two columns that are named as a pair of texts usually is, if exactly two are."""
    plain = {plain_name(name): name for name in header}
    pairs = [(plain[a], plain[b]) for a, b in USUAL_PAIRS if a in plain and b in plain]
    return pairs[0] if len(pairs) == 1 else ()


def split_column(source: TableSource, taken: Sequence[str]) -> str | None:
    """The first column that is named for splits, or whose values mostly name them."""
    values = _sample(source.stream(taken, whole=True))
    for name, column in values.items():
        counts = Counter(column)
        # Ids such as `train-17` name a split too, but are many.
        is_few = len(counts) <= _MOST_SPLITS and len(counts) < len(column)
        if is_few and sum(counts[value] for value in roles_of(name, counts)) > len(column) / 2:
            return name
    return next((name for name in values if plain_name(name) in _USUAL_NAMES), None)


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


def _sample(stream: Stream) -> dict[str, list[str]]:
    """The first values of each column that has a name and isn't wanted already."""
    rows = [values for _, values in islice(stream.rows, _SAMPLED)]
    if not rows:
        raise InputError(f"{stream.source}: no rows")
    return {
        name.strip(): [_sampled_text(row[i]) for row in rows]
        for i, name in enumerate(stream.header)
        if i not in stream.wanted.values() and plain_name(name)
    }


def _sampled_text(value: object) -> str:
    try:
        return "" if isinstance(value, list | dict) else cell(value)
    except UnicodeError:
        return ""


def _is_prose(values: Sequence[str]) -> bool:
    """Half the values have three words or more, in any script, and many are distinct."""
    wordy = sum(
        (len(text.split()) >= 3 and any(map(str.isalpha, text)))
        or len(text.encode()) > 2.5 * len(text) > 12
        for text in values
    )
    return wordy >= len(values) / 2 and len(set(values)) > min(_MOST_LABELS, len(values) / 2)


def _is_class(values: Sequence[str]) -> bool:
    distinct = len({text.casefold() for text in values if text})
    return 2 <= distinct <= min(_MOST_LABELS, len(values) / 2)
