"""Ratios measured in one run. A machine's speed drifts, so the sides always take turns."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend

# cuDNN's attention plans each new length anew, which would slow the peer and flatter despur.
PEER_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def timed(work: Callable[[], object]) -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def take_turns(sides: Mapping[str, Callable[[], object]], turns: int) -> dict[str, list[float]]:
    """Each side's seconds in each turn, after one turn to warm up. The order rotates."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    names = list(sides)
    for turn in range(turns + 1):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            seconds[name].append(timed(sides[name]))
    return {name: values[1:] for name, values in seconds.items()}


def ratio(above: Sequence[float], below: Sequence[float], blocks: int = 5) -> str:
    """The ratio of the totals, then the least and greatest among consecutive blocks of turns."""
    size = max(1, len(above) // blocks)
    parts = [
        sum(above[i : i + size]) / sum(below[i : i + size])
        for i in range(0, len(above) - size + 1, size)
    ]
    return f"{sum(above) / sum(below):.2f} ({min(parts):.2f} to {max(parts):.2f})"


def milliseconds(seconds: Sequence[float]) -> str:
    return f"{1000 * statistics.fmean(seconds):,.0f} ms"


def print_hardware() -> None:
    name, info = platform.processor(), Path("/proc/cpuinfo")
    if info.exists():
        lines = [line for line in info.read_text().splitlines() if line.startswith("model name")]
        name = f"{len(lines)} × {lines[0].partition(': ')[2]}" if lines else name
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    print(f"{name}, {torch.backends.cpu.get_cpu_capability()}{gpu}, torch {torch.__version__}")
