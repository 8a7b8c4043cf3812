"""Parts of tokenised rows: some of the rows, or one text of each pair."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers, Tokens, offsets_of

Text = Literal["first", "second"]


def some_rows(tokens: Tokens, chosen_n: NDArray[np.bool_]) -> Tokens:
    lengths_n = np.diff(tokens.offsets)
    return Tokens(
        tokens.ids[np.repeat(chosen_n, lengths_n)],
        offsets_of(lengths_n[chosen_n]),
        tokens.first_segment[chosen_n],
        tokens.special_ids,
        frozen=tokens.frozen and tokens.frozen.take(chosen_n),
    )


def second_starts(tokens: Tokens) -> Integers:
    """Where each row's second text begins. Without token types, a special token marks the place."""
    lengths_n, positions_t = np.diff(tokens.offsets), _positions(tokens)
    closing_t = np.isin(tokens.ids, tokens.special_ids) & (positions_t > 0)
    marks_t = np.where(closing_t, positions_t + 1, np.repeat(lengths_n, lengths_n))
    marked_n = np.minimum.reduceat(marks_t, tokens.offsets[:-1])
    return np.where(tokens.first_segment < lengths_n, tokens.first_segment, marked_n)


def one_text(tokens: Tokens, text: Text) -> Tokens:
    """That text of each pair as a row of its own, cut short where the pair was."""
    second_t = _positions(tokens) >= np.repeat(second_starts(tokens), np.diff(tokens.offsets))
    special_t = np.isin(tokens.ids, tokens.special_ids)
    kept_t = (second_t if text == "second" else ~second_t) & ~special_t
    firsts_n, lasts_n = tokens.offsets[:-1], tokens.offsets[1:] - 1
    for ends_n in (firsts_n, lasts_n):
        kept_t[ends_n] |= special_t[ends_n]
    # A decoder's row has no special token, and would be left with nothing if that text is empty.
    kept_t[lasts_n] |= ~np.logical_or.reduceat(kept_t, firsts_n)
    lengths_n = np.add.reduceat(kept_t, tokens.offsets[:-1], dtype=np.int64)
    return Tokens(tokens.ids[kept_t], offsets_of(lengths_n), lengths_n, tokens.special_ids)


def _positions(tokens: Tokens) -> Integers:
    return np.arange(len(tokens.ids)) - np.repeat(tokens.offsets[:-1], np.diff(tokens.offsets))
