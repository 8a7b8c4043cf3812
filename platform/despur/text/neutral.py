"""Neutral words for a list that has none: ordinary words of the user's own rows."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from despur.streams import derive
from despur.text.edits import Row, has_word
from despur.text.matching import UNSPACED, WORD, is_unspaced
from despur.text.word_lists import WordList, load_word_list

_WANTED, _FEWEST, _ROWS_READ = 24, 12, 5000


def neutral_words(word_list: WordList, rows: Sequence[Row]) -> tuple[str, ...]:
    """The list's own, filled up from the rows if they are few. The rows' order doesn't matter."""
    if len(word_list.neutral) >= _FEWEST:
        return word_list.neutral
    lengths = [len(word) for word in word_list.words if is_unspaced(word[0])]
    # Where no space shows a word's end, as many letters as a listed word has stand for one.
    pattern = rf"(?=\w)[{UNSPACED}]{{{median_low(lengths)}}}" if lengths else WORD
    sample = sorted(set(rows), key=lambda row: derive(0, *row))[:_ROWS_READ]
    counts = Counter(
        word for row in sample for word in {*re.findall(pattern, " ".join(row).lower())}
    )
    # A word that occurs once is often a misspelling.
    ordinary = sorted(counts, key=lambda word: (counts[word] < 2, word.isdigit(), derive(0, word)))
    chosen = dict.fromkeys(word_list.neutral)
    for word in (*ordinary, *load_word_list("identity").neutral):
        if len(chosen) < _WANTED and not has_word([*word_list.words, *word_list.neutral], (word,)):
            chosen[word] = None
    return tuple(chosen)
