"""Edits that shouldn't change a row's label: a listed word is inserted, swapped or removed.

Both texts of a pair get the same edit, since a word in only one would change how they relate.
Each draw is seeded by the row's own texts, so a row is edited alike wherever it stands in a file.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np

from despur.streams import derive, stream
from despur.text.letter_case import capitalised, in_case_at, in_case_of, opens_sentence
from despur.text.matching import is_unspaced, pattern_of, sentence_ends, word_starts
from despur.text.word_lists import WordList

Row = tuple[str, ...]
"""One text, or a pair."""
Place = tuple[int, ...]
"""An offset in each of a row's texts."""
Read = Callable[[Sequence[Sequence[str]]], Sequence[object]]
"""From columns of texts to each row as a model gets it, once it is cut to length."""
Kind = Literal["insert", "swap", "remove"]

KINDS: tuple[Kind, ...] = ("insert", "swap", "remove")


@dataclass(frozen=True)
class Edit:
    row: int
    """The original's number."""
    kind: Kind
    word: str
    """The word that was put in. For a removal or a swap to opposites, the first taken out."""
    texts: Row


def uncut(texts: Sequence[Sequence[str]]) -> list[Row]:
    """The `Read` of a model that has no limit on length."""
    return list(zip(*texts, strict=True))


def columns_of(rows: Sequence[Row]) -> list[list[str]]:
    return [list(column) for column in zip(*rows, strict=True)]


def edits(
    rows: Sequence[Row],
    word_list: WordList,
    seed: int,
    *,
    kinds: Collection[Kind] = KINDS,
    read: Read = uncut,
) -> list[Edit]:
    """At most one edit of each row, in the rows' order. Another seed gives other edits.

    A row in which the model reads a listed word gets any of `kinds`. Another can only get a word
    inserted, and has no edit if that isn't among them.
    """
    drawn: dict[int, Edit] = {}
    to_insert: dict[int, str] = {}
    is_listed = reads(word_list.words, rows, read)
    for number, row in enumerate(rows):
        rng = stream(seed, "edit", *row)
        choices: list[Edit | None] = [None] if "insert" in kinds else []
        if is_listed[number]:
            changes = (_swap(number, row, word_list, rng), _removal(number, row, word_list))
            choices += [edit for edit in changes if edit and edit.kind in kinds and any(edit.texts)]
        if not choices:
            continue
        if edit := choices[rng.integers(len(choices))]:
            drawn[number] = edit
        else:
            to_insert[number] = word_list.words[rng.integers(len(word_list.words))]
    # The word that was swapped may be cut off, though the model reads another.
    before, after = [rows[number] for number in drawn], [edit.texts for edit in drawn.values()]
    noticed = _read_differently(before, after, read)
    drawn = {edit.row: edit for edit in compress(drawn.values(), noticed)}
    # Half of the words go in bare, so that a model meets them in every position.
    for in_phrase, style in ((True, word_list), (False, replace(word_list, phrase=None))):
        numbers = [n for n in to_insert if derive(seed, "phrase", *rows[n]) % 2 == in_phrase]
        words = [to_insert[number] for number in numbers]
        made = insertion_of_each([rows[n] for n in numbers], words, style, read, seed)
        drawn |= {numbers[i]: Edit(numbers[i], "insert", words[i], row) for i, row in made.items()}
    return [drawn[number] for number in sorted(drawn)]


def has_word(words: Sequence[str], row: Row) -> bool:
    return any(map(pattern_of(words).search, row))


def reads(words: Sequence[str], rows: Sequence[Row], read: Read = uncut) -> list[bool]:
    """Whether the model reads one of the words in each row. One that is cut off doesn't count."""
    having = [row for row in rows if has_word(words, row)]
    differs = _read_differently(having, [removed(row, words) for row in having], read)
    seen = {row for row, different in zip(having, differs, strict=True) if different}
    return [row in seen for row in rows]


def insertion_of_each(
    rows: Sequence[Row], words: Sequence[str], word_list: WordList, read: Read, seed: int = 0
) -> dict[int, Row]:
    """Each row with its own word, by number. A row that has no room for it is left out."""
    phrases = [word_list.in_phrase(word) for word in words]
    chosen = places(rows, phrases, seed, read, at_end=word_list.phrase is not None)
    return {n: inserted(rows[n], phrases[n], place) for n, place in enumerate(chosen) if place}


def insertions(
    rows: Sequence[Row], words: Sequence[str], word_list: WordList, read: Read
) -> dict[int, list[Row]]:
    """Each row with each of the words in turn, all in one place."""
    phrases = [word_list.in_phrase(word) for word in words]
    longest = [max(phrases, key=len)] * len(rows)
    chosen = places(rows, longest, 0, read, at_end=word_list.phrase is not None)
    return {
        number: [inserted(rows[number], phrase, place) for phrase in phrases]
        for number, place in enumerate(chosen)
        if place
    }


def places(
    rows: Sequence[Row],
    words: Sequence[str],
    seed: int,
    read: Read = uncut,
    *,
    at_end: bool = False,
) -> list[Place | None]:
    """For each row, a random place at which the model reads all of its word, if there is one.

    It is before a word, or with `at_end` after a sentence's last.
    """
    by_text = []
    for column in range(len(rows[0]) if rows else 0):
        candidates = [
            _candidates(row[column], stream(seed, "place", column, *row), at_end) for row in rows
        ]
        by_text.append(_first_read(rows, words, column, candidates, read))
    return [
        None if None in offsets else tuple(offset or 0 for offset in offsets)
        for offsets in zip(*by_text, strict=True)
    ]


def inserted(row: Row, word: str, place: Place) -> Row:
    return tuple(_inserted(text, word, offset) for text, offset in zip(row, place, strict=True))


def removed(row: Row, words: Sequence[str]) -> Row:
    """Without any of the words."""
    return tuple(_removed(text, pattern_of(words)) for text in row)


def swapped(row: Row, old: str, new: str) -> Row:
    """With `new` wherever it had `old`."""

    def replacement(match: re.Match[str]) -> str:
        # A capital that the old word always has, as in "Muslim", says nothing about its place.
        if match[0] not in (old, old.lower()):
            return in_case_of(match[0], new)
        return in_case_at(match.string, match.start(), new)

    return tuple(pattern_of([old]).sub(replacement, text) for text in row)


def _swap(number: int, row: Row, word_list: WordList, rng: np.random.Generator) -> Edit | None:
    old = _first_word(row, word_list)
    if word_list.opposite is not None:
        return Edit(number, "swap", old, tuple(map(word_list.opposite, row)))
    # A word that the row already has would make two things into one.
    others = [word for word in word_list.words if not has_word([word], row)]
    if not others:
        return None
    new = others[rng.integers(len(others))]
    return Edit(number, "swap", new, swapped(row, old, new))


def _removal(number: int, row: Row, word_list: WordList) -> Edit:
    return Edit(number, "remove", _first_word(row, word_list), removed(row, word_list.words))


def _first_word(row: Row, word_list: WordList) -> str:
    matches = filter(None, map(pattern_of(word_list.words).search, row))
    written = min(matches, key=re.Match.start)[0]
    return next(word for word in word_list.words if pattern_of([word]).fullmatch(written))


def _inserted(text: str, word: str, offset: int) -> str:
    word = in_case_at(text, offset, word)
    before, after = text[:offset], text[offset:]
    if not text or (is_unspaced(after[:1]) and not before[-1:].isspace()):
        return before + word + after
    if before[-1:].strip():
        return f"{before} {word}{after}"
    return f"{before}{word} {after}"


def _removed(text: str, pattern: re.Pattern[str]) -> str:
    for match in reversed(list(pattern.finditer(text))):
        before, after = text[: match.start()], text[match.end() :]
        if match[0][0].isupper() and opens_sentence(text, match.start()):
            text = before + capitalised(after.removeprefix(" "))
        elif after[:1].isalnum():
            text = before + after
        else:
            text = before.removesuffix(" ") + after
    return text.strip()


def _first_read(
    rows: Sequence[Row],
    words: Sequence[str],
    column: int,
    candidates: Sequence[list[int]],
    read: Read,
) -> list[int | None]:
    """Of each row's candidate offsets in one of its texts, the first at which its word is read."""
    untried = dict(enumerate(candidates))
    offsets: list[int | None] = [None] * len(rows)
    while untried:
        tried = {n: remaining.pop(0) for n, remaining in untried.items()}
        once: list[Row] = []
        twice: list[Row] = []
        for n, offset in tried.items():
            # If the model notices a second copy of the word, then it has read all of the first.
            for probes, word in ((once, words[n]), (twice, f"{words[n]} {words[n]}")):
                texts = [_inserted(text, words[n], 0) for text in rows[n]]
                texts[column] = _inserted(rows[n][column], word, offset)
                probes.append(tuple(texts))
        for n, is_read in zip(tried, _read_differently(once, twice, read), strict=True):
            if is_read:
                offsets[n] = tried[n]
            if is_read or not untried[n]:
                del untried[n]
    return offsets


def _candidates(text: str, rng: np.random.Generator, at_end: bool) -> list[int]:
    """A place anywhere, then places ever nearer to either end, since a model keeps one of them."""
    if at_end:
        inside = sentence_ends(text)
    else:
        starts = word_starts(text)
        inside = [start for start in starts if not opens_sentence(text, start)] or starts
    candidates, reach = [], len(inside)
    while reach:
        step = int(rng.integers(reach))
        candidates += [inside[step], inside[-1 - step]]
        reach //= 2
    return [*dict.fromkeys(candidates), len(text) - len(text.lstrip())]


def _read_differently(rows: Sequence[Row], others: Sequence[Row], read: Read) -> list[bool]:
    if not rows:
        return []
    pairs = zip(read(columns_of(rows)), read(columns_of(others)), strict=True)
    return [one != other for one, other in pairs]
