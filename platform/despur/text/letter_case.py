"""Gives a new word the letter case that its place in a text calls for."""

import re

_SENTENCE_END = re.compile(r"""(?:\A|[.!?…。！？]["'”’)]*\s|\n)[\s"'“‘(¿¡]*\Z""")


def opens_sentence(text: str, offset: int) -> bool:
    return bool(_SENTENCE_END.search(text, max(0, offset - 20), offset))


def capitalised(word: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return word[:1].title() + word[1:]


def in_case_of(model: str, word: str) -> str:
    if model.isupper():
        return word.upper()
    return capitalised(word) if model[0].isupper() else word


def in_case_at(text: str, offset: int, word: str) -> str:
    """In capitals if the whole text is, and with a capital if it opens a sentence that had one."""
    if text.isupper() and sum(map(str.isupper, text)) > 4:
        return word.upper()
    if text[offset : offset + 1].isupper() and opens_sentence(text, offset):
        return capitalised(word)
    return word
