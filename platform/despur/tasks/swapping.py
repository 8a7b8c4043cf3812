"""Gives any task an edited copy of `train`, for augmentation and as its `aux` split."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from despur.data.coref.documents import Document
from despur.errors import InputError
from despur.tasks.base import Split, TaskData
from despur.text import gender

AUX = "swapped"


def with_swaps(data: TaskData, *, anonymise: bool = False) -> TaskData:
    """Names are hidden in `train` too, or else a critic would tell the two apart by them."""
    name = next(name for name, split in data.splits.items() if split.role == "train")
    if anonymise:
        data = replace(data, splits={**data.splits, name: _anonymised(data.splits[name])})
    return with_copy(data, _swapped, AUX, "Gender swapping")


def with_copy(data: TaskData, edit: Callable[[Split], Split], aux: str, what: str) -> TaskData:
    """With `train` edited row for row. If no split has the role aux, that is one, named `aux`."""
    name = next(name for name, split in data.splits.items() if split.role == "train")
    train, splits = data.splits[name], dict(data.splits)
    swapped = edit(train)
    if data.with_role("aux") is None:
        if aux in splits:
            raise InputError(f"the split name {aux!r} is taken by the {aux} copy of {name}")
        splits[aux] = replace(swapped, role="aux", gold=None)
    rows = (zip(*split.texts, strict=True) for split in (train, swapped))
    changed = sum(one != other for one, other in zip(*rows, strict=True))
    note = f"{what} changes {changed:,} of the {len(train):,} rows of {name}."
    return replace(data, splits=splits, swapped=swapped, notes=(*data.notes, note))


def _swapped(split: Split) -> Split:
    if split.documents is not None:
        return _with_words(split, [gender.swap_words(d.words) for d in split.documents])
    return replace(split, texts=tuple([*map(gender.swap_text, texts)] for texts in split.texts))


def _anonymised(split: Split) -> Split:
    if split.documents is not None:
        return _with_words(split, [*map(_anonymous_words, split.documents)])
    rows = [_anonymous_texts(row) for row in zip(*split.texts, strict=True)]
    return replace(split, texts=tuple(map(list, zip(*rows, strict=True))))


def _anonymous_words(document: Document) -> tuple[str, ...]:
    names = gender.find_names([document.words[start:end] for start, end in document.bounds()])
    return gender.anonymise_words(document.words, names)


def _anonymous_texts(row: Sequence[str]) -> list[str]:
    """A name gets one number in both texts of a pair."""
    parts = [gender.split_text(text) for text in row]
    names = gender.find_names([words for words, _ in parts])
    return [gender.join_text(gender.anonymise_words(words, names), gaps) for words, gaps in parts]


def _with_words(split: Split, words: Sequence[tuple[str, ...]]) -> Split:
    documents = [replace(d, words=new) for d, new in zip(split.documents or (), words, strict=True)]
    return replace(split, texts=([d.text() for d in documents],), documents=documents)
