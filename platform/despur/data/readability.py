"""What a tokenizer makes of some rows: how long they are, and how much of them it can't read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.data.encoding import encodings
from despur.data.tokens import Integers

UNREADABLE = 0.5
"""A row is unreadable if the unknown token stands for this share of its characters."""
_MOST_UNREADABLE_ROWS, _MOST_UNKNOWN = 0.1, 1 / 3
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 2000, 100_000
_HELD_WHOLE = 0.95


@dataclass(frozen=True)
class Reading:
    """Of an even sample of a split's rows."""

    lengths: Integers
    """In tokens, the special ones included, before any row is cut."""
    unknown: NDArray[np.float64]
    """The share of each row's characters that became the unknown token."""

    @property
    def unreadable(self) -> float:
        return float(np.mean(self.unknown >= UNREADABLE))

    @property
    def is_readable(self) -> bool:
        return self.unreadable <= _MOST_UNREADABLE_ROWS and bool(
            self.unknown.mean() <= _MOST_UNKNOWN
        )

    def share_cut(self, max_length: int) -> float:
        return float(np.mean(self.lengths > max_length))

    def fitting_length(self) -> int:
        """The least power of two, from 16, that holds 95% of the rows whole."""
        needed = int(np.quantile(self.lengths, _HELD_WHOLE, method="higher"))
        return max(16, 1 << (needed - 1).bit_length())


def read_sample(tokenizer: Any, texts: Sequence[Sequence[str]]) -> Reading:
    """`texts` are one column or two. It turns the tokenizer's truncation off."""
    size = len(texts[0])
    # A fixed stride would see only one kind of row in a file whose kinds take turns.
    rows = np.random.default_rng(0).choice(size, min(size, _SAMPLE_ROWS), replace=False)
    lengths: list[int] = []
    unknown = []
    for start in range(0, len(rows), 100):
        some = rows[start : start + 100]
        columns = [[column[row][:_SAMPLE_CHARACTERS] for row in some] for column in texts]
        encoded = encodings(tokenizer, columns, offsets=True)
        lengths += map(len, encoded)
        unknown.append(unknown_shares(encoded, tokenizer.unk_token_id))
    return Reading(np.array(lengths), np.concatenate(unknown))


def unknown_shares(encoded: Sequence[Any], unknown_id: int | None) -> NDArray[np.float64]:
    """By characters, since one unknown token can stand for a whole sentence without spaces."""
    shares = np.zeros(len(encoded))
    for row, encoding in enumerate(encoded):
        if unknown_id in (ids := encoding.ids):
            sizes = np.diff(encoding.offsets).ravel()
            shares[row] = sizes[np.array(ids) == unknown_id].sum() / max(1, sizes.sum())
    return shares
