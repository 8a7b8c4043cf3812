"""A run's whole state as bytes: a safetensors file, followed by its CRC-32.

The data position and the random state follow from the step count, so they aren't stored.
"""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from despur.training.loop import Run


class DamagedError(Exception):
    """The bytes aren't those that were saved. The run hasn't been touched."""


def save(run: Run, seconds: float, stage: str = "") -> bytes:
    """`seconds` is the time so far. `stage` names a model that is trained before the run's own."""
    parts = {"model": {n: p for n, p in run.model.parameters.items() if p.requires_grad}}
    parts |= {f"term.{name}": term.state() for name, term in run.terms.items()}
    parts |= {f"optimiser.{i}": optimiser.state() for i, optimiser in enumerate(run.optimisers)}
    parts |= {"best": run.best.state}
    tensors = {f"{part}/{name}": t for part, state in parts.items() for name, t in state.items()}
    progress = {"steps": run.steps_done, "seconds": seconds, "curves": run.logbook.curves}
    text = bytearray(json.dumps(progress | {"stage": stage}).encode())
    return sealed(serialise(tensors | {"progress": torch.frombuffer(text, dtype=torch.uint8)}))


def restore(run: Run, saved: bytes) -> float:
    """Returns the time that the run had taken."""
    tensors, progress = _read(saved)

    def part(prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): tensor.to(run.device, copy=True)
            for name, tensor in tensors.items()
            if name.startswith(prefix)
        }

    with torch.no_grad():
        for name, tensor in part("model/").items():
            run.model.parameters[name].copy_(tensor)
    for name, term in run.terms.items():
        term.restore(part(f"term.{name}/"))
    for i, optimiser in enumerate(run.optimisers):
        optimiser.restore(part(f"optimiser.{i}/"))
    run.best.state = {name: tensor.cpu() for name, tensor in part("best/").items()}
    run.steps_done = progress["steps"]
    run.logbook.curves = {
        name: [(step, value) for step, value in points]
        for name, points in progress["curves"].items()
    }
    return float(progress["seconds"])


def stage_of(saved: bytes) -> str:
    return str(_read(saved)[1]["stage"])


def _read(saved: bytes) -> tuple[dict[str, Tensor], Any]:
    tensors = safetensors.torch.load(unsealed(saved))
    return tensors, json.loads(tensors.pop("progress").numpy().tobytes())


def sealed(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4)


def unsealed(saved: bytes) -> bytes:
    content = saved[:-4]
    if not content or zlib.crc32(content).to_bytes(4) != saved[-4:]:
        raise DamagedError
    return content


def serialise(tensors: Mapping[str, Tensor]) -> bytes:
    copies = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    return safetensors.torch.save(copies, metadata={"format": "pt"})
