"""An audit's pass against `pipeline`, on random encoders of BERT-base's size, without a network.

`scripts/cuda` runs it. On a CPU it only rehearses, with small ones.
"""

import random
import tempfile
from pathlib import Path

import torch

from audit import compare
from support.families import WORDS, save_model

BASE = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}


def main(folder: Path) -> None:
    chance, has_gpu = random.Random(0), torch.cuda.is_available()
    sizes = BASE | {"num_hidden_layers": 12, "initializer_range": 0.04} if has_gpu else {}
    for family, about in (("bert", "on the fast path"), ("electra", "in padded batches")):
        model = save_model(folder / family, family, ["a", "b"], **sizes)
        lengths = (int(min(400, chance.lognormvariate(3.3, 0.6))) + 1 for _ in range(6000))
        texts = [" ".join(chance.choices(WORDS, k=length)) for length in lengths]
        rows = 2000 if has_gpu else 20
        print(f"auditing {family}, {about}")
        compare(model, [texts[turn * rows : (turn + 1) * rows] for turn in range(3)], (64, 256))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
