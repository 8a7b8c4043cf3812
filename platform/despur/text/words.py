"""Splits texts into words.

Two splitters live elsewhere, since they keep each word as it was written: that of gender swapping,
and the one that follows OntoNotes for coreference.
"""

import re
import unicodedata

# Python counts the vowel signs of Arabic, Hebrew and South Asian scripts as no part of a word.
_TOKEN = re.compile(r"n't\b|[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0eff]+|\S")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
DASHES = "‐‑‒–—―−﹣－"
_AS_TYPED = str.maketrans({"’": "'"} | dict.fromkeys(DASHES, "-"))


def tokens(text: str) -> list[str]:
    """Lower-case words and marks. "n't" is a word, and so is a Chinese or Japanese character."""
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", text).translate(_AS_TYPED))
    return _TOKEN.findall(text.lower().replace("n't", " n't"))


def words(text: str) -> list[str]:
    """Lower-case runs of letters and digits, by which the built-in tasks define their splits."""
    return re.findall(r"\w+", text.lower())
