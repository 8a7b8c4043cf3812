import random

import pytest
import transformers

from despur.data.encoding import shortened
from support.encoder import TINY


@pytest.mark.parametrize("max_length", [16, 17])
def test_a_shortened_pair_has_the_same_tokens_and_few_pieces_left_over(max_length):
    tokenizer, generator = transformers.AutoTokenizer.from_pretrained(TINY), random.Random(0)
    pieces = ["dog ", "unaffordability ", "é", "好", "🙂 ", "it's,", " "]
    sizes = [0, 5, 12, 20, 30, 40, 150]
    texts = [
        ["".join(generator.choices(pieces, k=generator.choice(sizes))) for _ in range(150)]
        for _ in range(2)
    ]
    texts[1][0] = texts[0][0] = "dog " * 200
    plain, short = (
        tokenizer(*columns, truncation=True, max_length=max_length)
        for columns in (texts, shortened(tokenizer, texts, max_length))
    )
    assert dict(short) == dict(plain)
    # Reading the plain rows' `overflowing` would copy every piece.
    too_long = [len(ids) > max_length for ids in tokenizer(*texts)["input_ids"]]
    assert [bool(row.overflowing) for row in short.encodings] == too_long
    assert len(short.encodings[0].overflowing) < len(plain.encodings[0].overflowing) / 10
