"""A randomly initialised BERT-base on a GPU, against the library's model in a plain loop.

It needs only torch and transformers, and no network; `scripts/cuda` runs it. Trainer needs more
than that, so the peer here is its inner loop: dynamic padding, autocast, clipping and fused AdamW.
`gpu.py cpu` checks this script itself, on a small encoder.
"""

import sys
from collections.abc import Callable
from itertools import count

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from despur.models.hardware import autocast, best_precision
from despur.training.evaluation import predict
from measuring import milliseconds, print_hardware, ratio, take_turns
from support import runs

METHODS = {"plain": {}} | {name: {name: {}} for name in runs.ALL_TERMS}
# cuDNN's attention plans each new length anew, which would slow the peer and flatter despur.
PEER_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def repeated(step: Callable[[], object], times: int) -> Callable[[], None]:
    """Several steps to a turn, so that the host may run ahead of the GPU as it does in a run."""

    def turn() -> None:
        for _ in range(times):
            step()

    return turn


def main(device: torch.device) -> None:
    print_hardware()
    pretrained = runs.random_pretrained(sizes={} if device.type == "cuda" else runs.SMALL)
    corpus = runs.random_corpus(2000, vocabulary=pretrained.config["vocab_size"], typical=36)
    precision, size = best_precision(device), 10 if device.type == "cuda" else 1
    settings = {"steps": 1000, "batch_size": 32, "lr": 2e-5, "precision": precision}
    ours = {
        name: runs.make_run(method, pretrained=pretrained, corpus=corpus, device=device, **settings)
        for name, method in METHODS.items()
    }
    twin = runs.library_twin(ours["plain"].model, pretrained).train()
    twin.set_attn_implementation("sdpa")
    optimiser, numbers = torch.optim.AdamW(twin.parameters(), 2e-5, fused=True), count()
    batches = [
        runs.library_inputs(ours["plain"]._batches[i], pretrained.config) for i in range(110)
    ]

    def peer_step() -> None:
        # despur asks for repeatable kernels, which the peer needn't pay for.
        repeatable = torch.are_deterministic_algorithms_enabled()
        torch.use_deterministic_algorithms(False)
        with autocast(device, precision), sdpa_kernel(PEER_KERNELS):
            loss = twin(**batches[next(numbers)]).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        torch.use_deterministic_algorithms(repeatable)

    steps = {name: run.step for name, run in ours.items()} | {"peer": peer_step}
    seconds = take_turns({name: repeated(step, size) for name, step in steps.items()}, size)
    print(f"{size} plain steps in {precision}: {milliseconds(seconds['plain'])}")
    print(f"  times the peer's speed: {ratio(seconds['peer'], seconds['plain'])}")
    for name in runs.ALL_TERMS:
        print(f"  {name} over plain: {ratio(seconds[name], seconds['plain'])}")

    model, tokens = ours["plain"].model, corpus.splits["dev"].tokens
    with model.evaluating():
        took = take_turns({"evaluation": lambda: predict(model, tokens, device)}, 3)["evaluation"]
    print(f"evaluating {len(tokens):,} rows: {milliseconds(took)}")


if __name__ == "__main__":
    main(torch.device("cpu") if sys.argv[1:] == ["cpu"] else torch.device("cuda", 0))
