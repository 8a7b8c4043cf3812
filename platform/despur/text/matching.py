"""Finds words and phrases in a text of any script, and the places between its words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from despur.text.words import DASHES, split

UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""

# Python counts the vowel signs of Arabic, Hebrew and South Asian scripts as no part of a word.
_LETTER = (
    rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
)
WORD = rf"{_LETTER}{{2,}}"
_AFTER_SPACE = re.compile(r"(?<=\s)\w")
# Five Thai and five Lao vowels are written before the consonant that they belong to.
_AFTER_UNSPACED = re.compile(
    rf"(?<=[{UNSPACED}，、。！？])(?<![เ-ไເ-ໄ])(?![ะาำະາຳー])(?=\w)[{UNSPACED}]"
)

_SENTENCE_END = re.compile(r"(?<=\w)(?=\s?[.!?…]+(?:\s|\Z)|\Z)")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?…।؟])\s+|(?<=[。！？])|\n")


def is_unspaced(character: str) -> bool:
    return bool(re.fullmatch(f"[{UNSPACED}]", character))


def word_starts(text: str) -> list[int]:
    """Where each word but the first begins. Without spaces, any letter may begin one."""
    first = len(text) - len(text.lstrip())
    matches = (*_AFTER_SPACE.finditer(text), *_AFTER_UNSPACED.finditer(text))
    return sorted(match.start() for match in matches if match.start() > first)


def sentence_ends(text: str) -> list[int]:
    """Where each sentence's last word ends."""
    text = text.rstrip()
    return [match.start() for match in _SENTENCE_END.finditer(text)] or [len(text)]


def sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _BETWEEN_SENTENCES.split(text))))


def pattern_of(words: Sequence[str]) -> re.Pattern[str]:
    """Matches any of the words whole, in any letter case, and the longest first."""
    return _compiled(tuple(words))


@lru_cache(maxsize=4096)
def _compiled(words: tuple[str, ...]) -> re.Pattern[str]:
    forms = {unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD")}
    longest_first = sorted(forms, key=lambda form: (-len(form), form))
    split_forms = [split(re.sub("(?i)n['’]t", "n't", form)) for form in longest_first]
    # Words share the tests of their edges, which are slow both to compile and to match.
    alternatives = [
        f"{before}(?:{'|'.join(map(_expression, alike))}){after}"
        for (before, after), alike in groupby(split_forms, _edges)
    ]
    return re.compile("|".join(alternatives), re.IGNORECASE)


def _edges(parts: Sequence[str]) -> tuple[str, str]:
    """What must hold before and after a word, for it to be whole."""
    before = after = ""
    if parts[0] != "n't" and re.match(_LETTER, parts[0]):
        before = rf"(?<!{_LETTER})"
    if re.match(_LETTER, parts[-1]):
        after = rf"(?:(?!{_LETTER})|(?=n['’]t\b))"
    return before, after


def _expression(parts: Sequence[str]) -> str:
    return r"\s*".join(map(_however_typed, parts))


def _however_typed(part: str) -> str:
    if part == "-":
        return f"[-{DASHES}]"
    return re.escape(part).replace("'", "['’]")
