"""A model's [CLS] states on rows of MNLI. Usage: mnli_features.py MODEL ROWS FILE.npy"""

import sys

import numpy as np
import torch
import transformers

from despur.models.files import download
from despur.tasks.mnli import Mnli
from workload import data_folder


@torch.inference_mode()
def main(name: str, rows: int, file: str) -> None:
    first, second = Mnli(name="mnli", hard=False).load(data_folder()).splits["train"].texts
    chosen = np.random.default_rng(0).permutation(len(first))[:rows]
    pairs = sorted(([first[i], second[i]] for i in chosen), key=lambda pair: len("".join(pair)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(download(name))
    model, states = transformers.AutoModel.from_pretrained(download(name)), []
    for start in range(0, rows, 32):
        options = {"padding": True, "truncation": True, "max_length": 128, "return_tensors": "pt"}
        states.append(model(**tokenizer(pairs[start : start + 32], **options))[0][:, 0].clone())
    np.save(file, torch.cat(states).numpy())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
