"""Splits texts into words.

Stored fingerprints depend on each way of splitting, and on `gender.split_text`, which
keeps "ma'am" whole. Coreference follows OntoNotes, in `data.coref.documents`.
"""

import re
import unicodedata

# Python counts the vowel signs of Arabic, Hebrew and South Asian scripts as no part of a word.
_TOKEN = re.compile(r"n't\b|[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff]+|\S")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
DASHES = "‐‑‒–—―−﹣－"
_AS_TYPED = str.maketrans({"’": "'"} | dict.fromkeys(DASHES, "-"))


def split(text: str) -> list[str]:
    """Words and marks as written. "n't" is a word, and so is a Chinese or Japanese character."""
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", text.translate(_AS_TYPED))
    return _TOKEN.findall(text.replace("n't", " n't"))


def tokens(text: str) -> list[str]:
    """The same in lower case, and however their accents were typed."""
    return split(unicodedata.normalize("NFC", text).lower())


def words(text: str) -> list[str]:
    """Lower-case runs of letters and digits, by which the built-in tasks define their splits."""
    return re.findall(r"\w+", text.lower())
