"""An audit's pass over some rows, against `pipeline`. Usage: audit.py MODEL [TOKENS]

MODEL is toxic or sentiment. Each turn takes new rows of about so many tokens in all, since a CPU
compiles kernels for each new shape on both sides. Short texts are Stormfront's sentences or CEBaB's
reviews, and long ones join eight of those. A turn's rows are whole batches of the sorted file, so
that the peer pads as little as it would on all of it.
"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

# OpenMP's default, which importing despur would change for the peer too.
os.environ.setdefault("GOMP_SPINCOUNT", "300000")

import numpy as np
import pandas as pd
import torch
from torch.nn.attention import sdpa_kernel

from despur.models import files, hardware
from despur.models.classifier import Classifier
from despur.models.fast_classifier import FastClassifier
from measuring import PEER_KERNELS, print_hardware, ratio, take_turns

MODELS = {
    "toxic": ("unitary/toxic-bert", "stormfront"),
    "sentiment": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "cebab"),
}
TURNS = 3


def compare(folder: Path, turns: Sequence[list[str]], batch_sizes: Sequence[int]) -> None:
    """The first of `turns` only warms up. The peer counts at its best batch size."""
    device, ours = hardware.best_device(), FastClassifier(folder)
    precision = hardware.best_precision(device)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    peer = files.quiet_transformers().pipeline(
        "text-classification", str(folder), dtype=dtype, device=device
    )
    turns = [sorted(texts, key=lambda text: len(peer.tokenizer.tokenize(text))) for texts in turns]
    # An audit learns the size of bf16's errors once, which is left out as loading the model is.
    words = " ".join(turns[0]).split()
    ours.outputs([[" ".join(words[start : start + 12]) for start in range(100)]])
    checked_before, outputs = ours.rescorer.checked, list[np.ndarray]()

    def in_turn(work: Callable[[list[str]], object]) -> Callable[[], object]:
        remaining = iter(turns)
        return lambda: work(next(remaining))

    sides = {"despur": in_turn(lambda texts: outputs.append(ours.outputs([texts])))}
    for size in batch_sizes:
        sides[str(size)] = in_turn(partial(peer, batch_size=size, truncation=True))
    with sdpa_kernel(PEER_KERNELS):
        seconds = take_turns(sides, len(turns) - 1)
    mine, best = seconds.pop("despur"), min(seconds, key=lambda size: sum(seconds[size]))
    rows = sum(map(len, turns))
    print(
        f"  {ratio(seconds[best], mine)} times pipeline's speed in {precision}, at {best} a batch"
    )

    exact_nk = Classifier(folder).outputs([[text for texts in turns for text in texts]])
    mixed_nk = np.vstack(outputs)
    differing = (ours.boundary.says_yes(exact_nk) != ours.boundary.says_yes(mixed_nk)).any(1).sum()
    error = abs(ours.target.probabilities(exact_nk) - ours.target.probabilities(mixed_nk)).max()
    again = ours.rescorer.checked - checked_before
    print(
        f"  {again} of {rows} rows scored again; {differing} decisions differ from "
        f"fp32's, and probabilities by up to {error:.4f}"
    )
    assert not differing


def sorted_turns(texts: list[str], tokenizer: Any, tokens: int, batch: int) -> list[list[str]]:
    """Evenly spaced batches of the sorted texts, dealt out in turn."""
    lengths = [len(ids) for ids in tokenizer(texts, truncation=True).input_ids]
    ordered = [texts[row] for row in np.argsort(lengths)]
    count = (TURNS + 1) * max(1, round(tokens / np.mean(lengths) / batch))
    starts = ((np.arange(count) + 0.5) / count * (len(texts) - batch)).astype(int)
    return [
        [text for start in starts[turn :: TURNS + 1] for text in ordered[start : start + batch]]
        for turn in range(TURNS + 1)
    ]


def main(model: str, tokens: int = 4000) -> None:
    from workload import data_folder

    print_hardware()
    name, data = MODELS[model]
    folder = files.download(name)
    tokenizer = files.load_tokenizer(folder, name)
    short = pd.read_csv(f"{data_folder()}/{data}/train.csv.gz").text.sample(frac=1, random_state=0)
    long = [" ".join(short.iloc[start : start + 8]) for start in range(0, len(short), 8)]
    for kind, texts, sizes in (("short", short.tolist(), (16, 32)), ("long", long, (1, 4))):
        turns = sorted_turns(texts, tokenizer, tokens, max(sizes))
        print(f"{model}, {kind} texts, {len(turns[0])} to a turn")
        compare(folder, turns, sizes)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
