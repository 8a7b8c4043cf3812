"""What training changed in a mostly frozen model, and the whole model that this makes.

The changes are tensors under the library's names. A LoRA adapter is two factors, whose product is
added to the weight that they are named for. A study holds the pretrained weights once.
"""

from collections.abc import Callable, Mapping
from typing import Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from despur.models.checksums import tensor_metadata
from despur.models.pretrained import Pretrained
from despur.models.stored_precision import tensor_of

LEFT, RIGHT = ":left", ":right"
_PREFIX = "prefix"
"""Marks a set of changes, and holds what the classifier's names put before the encoder's."""


def as_changes(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {**tensors, _PREFIX: torch.frombuffer(bytearray(prefix.encode()), dtype=torch.uint8)}


def whole(
    stored: Mapping[str, Tensor], encoder: Callable[[], Mapping[str, Tensor]]
) -> dict[str, Tensor]:
    """A run's stored weights as the library loads them. `encoder` gives the pretrained ones."""
    found = dict(stored)
    if _PREFIX in found:
        prefix = found.pop(_PREFIX).numpy().tobytes().decode()
        # A pooler is part of the head, so the changes have it if the classifier does.
        found = {prefix + n: t for n, t in encoder().items() if not n.startswith("pooler.")} | found
    return merged(found)


def merged(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """In fp32, since a narrower weight would round an adapter's small change away."""
    found = {n: t.float() if t.is_floating_point() else t for n, t in tensors.items()}
    for name in [name.removesuffix(LEFT) for name in found if name.endswith(LEFT)]:
        found[name] = found[name].addmm(found.pop(name + LEFT), found.pop(name + RIGHT))
    return found


def serialise(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """As a safetensors file, with its checksum."""
    tensors = {name: tensor_of(array).contiguous() for name, array in arrays.items()}
    return safetensors.torch.save(tensors, metadata=tensor_metadata(tensors))


def tensors_of(pretrained: Pretrained) -> dict[str, Tensor]:
    return {name: tensor_of(array) for name, array in pretrained.weights.items()}
