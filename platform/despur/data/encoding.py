"""Encodes rows with a tokenizer: by its fast form, or slowly for the few that have none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SlowEncoding:
    """What despur reads of the `tokenizers` library's `Encoding`."""

    ids: list[int]
    type_ids: list[int]
    overflowing: bool

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def offsets(self) -> list[tuple[int, int]]:
        """A slow tokenizer doesn't tell a token's characters, so each counts as one."""
        return [(place, place + 1) for place in range(len(self))]


def encodings(
    tokenizer: Any,
    texts: Sequence[Sequence[str]],
    max_length: int | None = None,
    *,
    offsets: bool = False,
) -> list[Any]:
    """Of one text column or two, as the library's own call would. It turns truncation off."""
    if not tokenizer.is_fast:
        return slow_encodings(tokenizer, texts, max_length)
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    if max_length is not None:
        side = tokenizer.truncation_side
        backend.enable_truncation(max_length, strategy="longest_first", direction=side)
    encode = backend.encode_batch if offsets else backend.encode_batch_fast
    rows: list[Any] = encode(list(zip(*texts, strict=True)) if len(texts) == 2 else list(texts[0]))
    backend.no_truncation()
    return rows


def slow_encodings(
    tokenizer: Any, texts: Sequence[Sequence[str]], max_length: int | None
) -> list[SlowEncoding]:
    rows = []
    for row in zip(*texts, strict=True):
        encoded = tokenizer(*row, return_token_type_ids=True)
        is_long = max_length is not None and len(encoded["input_ids"]) > max_length
        if is_long:
            cut = {"truncation": True, "max_length": max_length}
            encoded = tokenizer(*row, return_token_type_ids=True, **cut)
        rows.append(SlowEncoding(encoded["input_ids"], encoded["token_type_ids"], is_long))
    return rows
