"""Encodes rows with a tokenizer: by its fast form, or slowly for the few that have none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# Tokens kept beyond the limit, since a word that is cut may be tokenised differently.
_MARGIN = 16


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


def shortened(tokenizer: Any, texts: Sequence[Sequence[str]], max_length: int) -> list[list[str]]:
    """Long pairs cut short, which leaves their tokens the same. It may turn truncation off.

    In truncating a pair, the tokenizer joins every piece cut off one text with every piece cut off
    the other. Two texts of 10,000 words then take gigabytes.
    """
    columns = [list(column) for column in texts]
    if len(columns) < 2 or not hasattr(tokenizer, "backend_tokenizer"):
        return columns
    backend = tokenizer.backend_tokenizer
    for row, pair in enumerate(zip(*texts, strict=True)):
        if min(map(len, pair)) > 4 * max_length:
            backend.no_truncation()
            backend.no_padding()
            encoded = backend.encode_batch(list(pair), add_special_tokens=False)
            for column, encoding in zip(columns, encoded, strict=True):
                # The longer text gets the odd token, so it must stay the longer.
                kept = max_length + _MARGIN * (1 + (len(encoding) > min(map(len, encoded))))
                if len(encoding) > kept and tokenizer.truncation_side == "left":
                    column[row] = column[row][encoding.token_to_chars(len(encoding) - kept)[0] :]
                elif len(encoding) > kept:
                    column[row] = column[row][: encoding.token_to_chars(kept - 1)[1]]
    return columns
