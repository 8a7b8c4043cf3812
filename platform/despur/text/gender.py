"""Swaps the gender of English text word for word, so that every span keeps its place."""

import re
from collections.abc import Sequence

from despur.text.gendered_words import (
    AFTER_OBJECT,
    NEVER_OWNED,
    OPPOSITES,
    TAKE_BARE_OBJECT,
    TITLES,
)
from despur.text.letter_case import in_case_of

_TOKEN = re.compile(r"(\w+-in-law\b|[Mm]a'am\b|\w+|\S)")
_OPENERS = frozenset("“‘$£€([")
_BEFORE_SENTENCE = frozenset(".!?:\"“”‘’'`(—") | {"``", "''", "--"}
_OF_ADDRESS = frozenset({"mr", "mrs", "ms", "dr", "prof", "st"})


def swap_words(words: Sequence[str]) -> tuple[str, ...]:
    lower = ["", *(word.lower() for word in words), "", "", ""]
    swapped = list(words)
    for i, word in enumerate(words):
        before, lowered, after = lower[i], lower[i + 1], lower[i + 2 : i + 5]
        if lowered == "her":
            other = "his" if _owns(before, after) else "him"
        elif lowered == "his":
            other = "her" if _owns("", after) else "hers"
        elif lowered in TITLES and word.istitle() and after[0] and words[i + 1].istitle():
            other = TITLES[lowered]
        elif word in ("ms", "ms."):
            # Milliseconds, more often than not.
            other = ""
        else:
            other = OPPOSITES.get(lowered, "")
        if other:
            swapped[i] = in_case_of(word, other)
    return tuple(swapped)


def anonymise_words(words: Sequence[str], names: dict[str, str]) -> tuple[str, ...]:
    return tuple(names.get(word, word) for word in words)


def find_names(texts: Sequence[Sequence[str]]) -> dict[str, str]:
    """E1, E2 and so on, for the words with a capital inside a sentence that never lack one."""
    known = {word for words in texts for word in words if word.islower()}
    known |= {*OPPOSITES, *TITLES, *NEVER_OWNED, *_OF_ADDRESS}
    names: dict[str, str] = {}
    for words in texts:
        for i, word in enumerate(words[1:], 1):
            addressed = i > 1 and words[i - 1] == "." and words[i - 2].lower() in _OF_ADDRESS
            inside = addressed or words[i - 1] not in _BEFORE_SENTENCE
            is_name = word[:1].isupper() and not word.isupper() and inside
            if is_name and word.lower().rstrip(".") not in known:
                names.setdefault(word, f"E{len(names) + 1}")
    return names


def split_text(text: str) -> tuple[list[str], list[str]]:
    """The words, and what lies before, between and after them."""
    parts = _TOKEN.split(text)
    return parts[1::2], parts[0::2]


def join_text(words: Sequence[str], gaps: Sequence[str]) -> str:
    return "".join(gap + word for gap, word in zip(gaps, (*words, ""), strict=True))


def swap_text(text: str) -> str:
    words, gaps = split_text(text)
    return join_text(swap_words(words), gaps)


def _owns(before: str, after: Sequence[str]) -> bool:
    """Whether a pronoun between these words is a possessive before its noun."""
    following = after[0]
    if following in ("or", "and", "/") and after[1] in ("his", "her") and after[2][:1].isalpha():
        return following != "and" and after[2] not in NEVER_OWNED
    if not following[:1].isalnum():
        return following in _OPENERS - {"(", "["}
    if after[1] == "-":
        return True
    if after[1] == "much" and following == "very":
        return False
    if following == "back":
        return before in NEVER_OWNED or before.startswith("turn") or not before.isalpha()
    if before in TAKE_BARE_OBJECT and following in AFTER_OBJECT:
        return False
    # An adverb belongs to the verb, unless an adjective follows it.
    if following.endswith("ly") and following not in ("family", "belly", "ally", "reply", "folly"):
        return after[1][:1].isalpha() and after[1] not in NEVER_OWNED
    return following not in NEVER_OWNED
