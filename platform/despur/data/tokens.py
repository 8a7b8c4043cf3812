"""Tokenised rows, stored end to end in one array that workers share without copying."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.data.encoding import encodings, shortened
from despur.data.frozen_states import FrozenStates

Integers = NDArray[np.integer[Any]]

_CHUNK = 4096


@dataclass(frozen=True)
class Tokens:
    ids: Integers
    offsets: Integers
    """Row i is `ids[offsets[i] : offsets[i + 1]]`."""
    first_segment: Integers
    """How many of each row's tokens have type 0."""
    special_ids: tuple[int, ...]
    truncated: int = 0
    frozen: FrozenStates | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def first_rows(self, rows: int) -> "Tokens":
        offsets = self.offsets[: rows + 1]
        return Tokens(
            self.ids[: offsets[-1]],
            offsets,
            self.first_segment[:rows],
            self.special_ids,
            frozen=self.frozen and self.frozen.take(slice(rows)),
        )

    def vocabulary(self) -> Integers:
        """The ids that occur."""
        seen = np.zeros(int(self.ids.max()) + 1, dtype=bool)
        for start in range(0, len(self.ids), 1 << 22):
            seen[self.ids[start : start + (1 << 22)]] = True
        return np.flatnonzero(seen)


def starts(sizes: Integers) -> Integers:
    """Where each of several parts begins, if they lie end to end."""
    return np.cumsum(sizes) - sizes


def offsets_of(sizes: Sequence[int] | Integers) -> Integers:
    """The same, and then where the last ends."""
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def ranges(firsts: Integers, sizes: Integers) -> Integers:
    """Several ranges of numbers, end to end."""
    return np.arange(sizes.sum()) + np.repeat(firsts - starts(sizes), sizes)


def special_ids(tokenizer: Any) -> tuple[int, ...]:
    """The unknown token stands for a word, so it isn't one of them."""
    return tuple(sorted(set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}))


def id_type(tokenizer: Any) -> type[np.integer[Any]]:
    return np.uint16 if len(tokenizer) <= 1 << 16 else np.int32


def blank_text(tokenizer: Any) -> str:
    """Stands for an empty text, of which a tokenizer that adds no special token leaves nothing."""
    return str(tokenizer.eos_token or " ")


def tokenise(tokenizer: Any, texts: Sequence[Sequence[str]], max_length: int) -> Tokens:
    """Encodes one text column, or two as a pair, as the library's own call would."""
    texts = shortened(tokenizer, texts, max_length)
    # A decoder reads no types, but nothing else shows where its second text begins.
    typed = "token_type_ids" in tokenizer.model_input_names or not tokenizer.cls_token
    (blank,) = encodings(tokenizer, [[blank_text(tokenizer)]], max_length)
    dtype = id_type(tokenizer)

    ids, lengths, first_segment, truncated = [], [], [], 0
    for start in range(0, len(texts[0]), _CHUNK):
        columns = [column[start : start + _CHUNK] for column in texts]
        rows = [row if len(row) else blank for row in encodings(tokenizer, columns, max_length)]
        ids.append(np.fromiter(chain.from_iterable(row.ids for row in rows), dtype))
        lengths.append(np.fromiter(map(len, rows), np.int32))
        first_segment.append(
            np.fromiter((row.type_ids.count(0) for row in rows), np.int32) if typed else lengths[-1]
        )
        truncated += sum(len(row) == max_length and bool(row.overflowing) for row in rows)

    return Tokens(
        ids=np.concatenate(ids),
        offsets=offsets_of(np.concatenate(lengths)),
        first_segment=np.concatenate(first_segment),
        special_ids=special_ids(tokenizer),
        truncated=truncated,
    )
