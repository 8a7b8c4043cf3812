"""Makes a split's pairs: excerpts of its rows, each with several listed words in one place.

Whole rows are often so clear that no word changes their decision. A model's fault shows in short
texts, so most excerpts are a few words long. They also cost less to encode.

A pair stays in its row's split and cluster, and depends only on the rows' texts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np

from despur.errors import InputError
from despur.metrics.classification import Labels, decider_of
from despur.metrics.label_columns import LabelColumns
from despur.metrics.pairs import Pairs
from despur.streams import derive, stream
from despur.tasks.base import Role, TaskData
from despur.tasks.swapping import with_copy, with_swaps
from despur.text import edits
from despur.text.copies import Texts
from despur.text.edits import Row
from despur.text.excerpts import excerpt, excerpt_around
from despur.text.matching import pattern_of
from despur.text.word_lists import WordList

_EXCERPTS: dict[Role, int] = {"train": 1800, "dev": 250, "test": 400}
_MOST_OF_A_ROW, _WORDS_EACH = 4, 4
_MOST_SWAPS = 0.3
"""The largest share of excerpts that have a listed word of their own."""


@dataclass(frozen=True)
class _Family:
    """Texts that should all get the decision of `before`."""

    row: int
    before: Row
    after: Sequence[tuple[str, Row]]
    """Each with its listed word."""


def with_edits(data: TaskData, word_list: WordList, threshold: float | None) -> TaskData:
    """Each split gets its pairs, and `train` an edited copy too."""
    splits = dict(data.splits)
    for name, split in data.splits.items():
        if (deciding := decider_of(split.gold)) is None:
            continue
        # In training, the threshold says which rows the untouched model flags.
        edited = replace(
            _with_pairs(deciding, split.texts, split.role, word_list), threshold=threshold
        )
        if edited.pairs is None:
            raise InputError(f"task.word_list: no row of {name} has a text that can be edited")
        if isinstance(split.gold, LabelColumns):
            splits[name] = replace(split, gold=replace(split.gold, of_positive=edited))
        else:
            splits[name] = replace(split, gold=edited)
    dev = next((name for name, split in splits.items() if split.role == "dev"), None)
    data = replace(data, splits=splits, select=data.select or (dev and f"{dev}/repair_error"))
    if word_list.opposite is not None:
        return with_swaps(data)
    return with_copy(
        data,
        lambda train: replace(train, texts=edited_copy(train.texts, word_list)),
        "edited",
        "Editing",
    )


def _with_pairs(gold: Labels, texts: Texts, role: Role, word_list: WordList) -> Labels:
    rows = list(zip(*texts, strict=True))
    listed_n = np.array([edits.has_word(word_list.words, row) for row in rows])
    wanted = min(_EXCERPTS[role], _MOST_OF_A_ROW * len(rows))
    # By their texts, so that the order of a file makes no difference.
    order = sorted(range(len(rows)), key=lambda number: derive(0, "excerpt", *rows[number]))
    order = [number for number in order if any(rows[number])]
    listed = [number for number in order if listed_n[number]][: int(_MOST_SWAPS * wanted)]
    families = [_swaps(number, rows[number], word_list, role) for number in listed]
    for turn, number in islice(_in_turns(order), wanted - len(families)):
        families.append(_insertions(number, rows[number], word_list, turn))
    pairs = _as_pairs([family for family in families if family], word_list)
    return replace(gold, pairs=pairs, unlisted=~listed_n)


def _in_turns(numbers: Sequence[int]) -> Iterator[tuple[int, int]]:
    for turn in count() if numbers else ():
        yield from ((turn, number) for number in numbers)


def _insertions(number: int, row: Row, word_list: WordList, turn: int) -> _Family | None:
    """Any inserted word moves a model a little, so `before` has a neutral one if the list has."""
    rng = stream(0, "insertions", turn, *row)
    plain = edits.removed(excerpt(row, rng), word_list.words)
    if word_list.phrase is not None and len(plain) == 1 and plain[0][-1:].isalnum():
        plain = (f"{plain[0]}.",)
    words = _some(word_list.words, _WORDS_EACH, rng)
    (place,) = edits.places([plain], words[:1], turn, at_end=word_list.phrase is not None)
    if place is None or not all(plain):
        return None
    before = plain
    for neutral in _some(word_list.neutral, 1, rng):
        before = edits.inserted(plain, word_list.in_phrase(neutral), place)
    after = [(word, edits.inserted(plain, word_list.in_phrase(word), place)) for word in words]
    return _Family(number, before, after)


def _swaps(number: int, row: Row, word_list: WordList, role: Role) -> _Family | None:
    """The row's own word is swapped for others. In training, all are set against its removal.

    That isn't scored, since a word can be what makes a row hateful.
    """
    rng = stream(0, "swaps", *row)
    worded = excerpt_around(word_list.words, row, rng)
    present = [word for word in word_list.words if any(map(pattern_of([word]).search, worded))]
    if not present:
        return None
    old = present[0]
    if word_list.opposite is not None:
        swapped = tuple(map(word_list.opposite, worded))
        new = next((word for word in word_list.words if edits.has_word([word], swapped)), old)
        after = [(new, swapped)]
    else:
        others = _some([word for word in word_list.words if word not in present], _WORDS_EACH, rng)
        after = [(new, edits.swapped(worded, old, new)) for new in others]
    if role != "train":
        return _Family(number, worded, after) if after else None
    before = worded if word_list.opposite else edits.removed(worded, word_list.words)
    return _Family(number, before, [(old, worded), *after]) if all(before) else None


def _some(words: Sequence[str], most: int, rng: np.random.Generator) -> list[str]:
    return [words[place] for place in rng.permutation(len(words))[:most]]


def _as_pairs(families: Sequence[_Family], word_list: WordList) -> Pairs | None:
    numbers = {word: number for number, word in enumerate(word_list.words)}
    texts: list[Row] = []
    pairs = []
    for family in families:
        before = len(texts)
        texts.append(family.before)
        for word, row in family.after:
            pairs.append((before, len(texts), numbers[word], family.row))
            texts.append(row)
    if not pairs:
        return None
    return Pairs(word_list.words, tuple(edits.columns_of(texts)), *np.array(pairs).T)


def edited_copy(texts: Texts, word_list: WordList) -> tuple[list[str], ...]:
    """Row for row. A list of opposites only swaps, as gender swapping does."""
    rows = list(zip(*texts, strict=True))
    if word_list.opposite is not None:
        return tuple([*map(word_list.opposite, column)] for column in texts)
    for edit in edits.edits(list(rows), word_list, 0, read=_first_characters):
        rows[edit.row] = edit.texts
    return tuple(edits.columns_of(rows))


def _first_characters(texts: Sequence[Sequence[str]]) -> list[Row]:
    """A task doesn't know its model, so its edits go where one of 128 tokens would read them."""
    return [tuple(text[:400] for text in row) for row in zip(*texts, strict=True)]
