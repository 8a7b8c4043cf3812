"""Cuts long pairs of texts short before they are tokenised, which leaves their tokens the same.

In truncating a pair, the tokenizer joins every piece cut off one text with every piece cut off the
other. Two texts of 10,000 words then take gigabytes.
"""

from collections.abc import Sequence
from typing import Any

# Tokens kept beyond the limit, since a word that is cut may be tokenised differently.
_MARGIN = 16


def shortened(tokenizer: Any, texts: Sequence[Sequence[str]], max_length: int) -> list[list[str]]:
    """One text column or two. It may turn the tokenizer's truncation off."""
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
