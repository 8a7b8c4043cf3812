"""A randomly initialised BERT-base on a GPU, against Trainer on the same batches.

It needs no network; `scripts/cuda` runs it. `gpu.py cpu` rehearses it, on a small encoder.
"""

import sys
import tempfile
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import transformers
from torch.nn.attention import sdpa_kernel

import peer
from despur.models.hardware import best_precision
from despur.training.evaluation import predict
from despur.training.loop import Run
from measuring import PEER_KERNELS, milliseconds, print_hardware, ratio, take_turns, timed
from support import runs
from support.families import save_model

METHODS = {"plain": {}} | {name: {name: {}} for name in runs.ALL_TERMS}


def take_steps(run: Run, count: int) -> None:
    """Several to a turn, so that the host may run ahead of the GPU as it does in a run."""
    for _ in range(count):
        run.step()


def against_trainer(run: Run, config: dict, size: int) -> tuple[list[float], list[float]]:
    """despur takes its turn after every `size` of Trainer's steps."""
    train, ours, theirs, done = run.corpus.splits["train"], [], [], 0
    texts = np.split(train.tokens.ids, train.tokens.offsets[1:-1])
    settings = replace(runs.make_config(), train=run.settings)
    order = peer.same_order(len(texts), settings, 0, size * (size + 1))
    rows = [{"input_ids": texts[i].tolist(), "label": int(train.gold.labels[i])} for i in order]

    def after_step() -> None:
        nonlocal done, resumed
        if (done := done + 1) % size == 0:
            timed(lambda: None)
            theirs.append(time.perf_counter() - resumed)
            # despur asks for repeatable kernels, which the peer needn't pay for.
            torch.use_deterministic_algorithms(run.device.type == "cuda")
            ours.append(timed(partial(take_steps, run, size)))
            torch.use_deterministic_algorithms(False)
            resumed = time.perf_counter()

    with tempfile.TemporaryDirectory() as folder, sdpa_kernel(PEER_KERNELS):
        sizes = {key: config[key] for key in runs.SMALL}
        tokenizer = transformers.AutoTokenizer.from_pretrained(save_model(folder, "bert", **sizes))
        settings = replace(settings, model=replace(settings.model, name=folder))
        torch.use_deterministic_algorithms(False)
        resumed = time.perf_counter()
        peer.trainer(settings, tokenizer, rows, after_step=after_step).train()
    return ours[1:], theirs[1:]


def main(device: torch.device) -> None:
    print_hardware()
    pretrained = runs.random_pretrained(sizes={} if device.type == "cuda" else runs.SMALL)
    corpus = runs.random_corpus(2000, vocabulary=pretrained.config["vocab_size"], typical=36)
    precision, size = best_precision(device, narrow=True), 10 if device.type == "cuda" else 2
    settings = {"steps": 1000, "batch_size": 32, "lr": 2e-5, "precision": precision}
    start = partial(runs.make_run, pretrained=pretrained, corpus=corpus, device=device, **settings)
    ours = {name: start(method) for name, method in METHODS.items()}
    seconds = take_turns({name: partial(take_steps, run, size) for name, run in ours.items()}, size)
    print(f"{size} plain steps in {precision}: {milliseconds(seconds['plain'])}")
    for name in runs.ALL_TERMS:
        print(f"  {name} over plain: {ratio(seconds[name], seconds['plain'])}")

    model, tokens = ours["plain"].model, corpus.splits["dev"].tokens
    with model.evaluating():
        took = take_turns({"evaluation": lambda: predict(model, tokens, device)}, 3)["evaluation"]
    print(f"evaluating {len(tokens):,} rows: {milliseconds(took)}")
    own, theirs = against_trainer(start(), pretrained.config, size)
    print(f"a step, times Trainer's speed: {ratio(theirs, own)}")


if __name__ == "__main__":
    main(torch.device("cpu") if sys.argv[1:] == ["cpu"] else torch.device("cuda", 0))
