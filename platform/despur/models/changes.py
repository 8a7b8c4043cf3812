"""What training changed in a mostly frozen model, and the whole model that this makes.

The changes are tensors under the library's names. A LoRA adapter is two factors, whose product is
added to the weight that they are named for. A study holds the pretrained weights once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from despur.data.tensor_files import from_text, text_array
from despur.models.checksums import tensor_metadata
from despur.models.pretrained import Pretrained
from despur.models.stored_precision import tensor_of
from despur.models.trained_head import merged_classes
from despur.targets.base import Target
from despur.targets.boundaries import Boundary
from despur.targets.one_class import OneClass
from despur.targets.several_labels import SeveralLabels

LEFT, RIGHT = ":left", ":right"
_PREFIX = "prefix"
"""Marks a set of changes, and holds what the classifier's names put before the encoder's."""
SIGMOIDS = "sigmoids"
"""If the outputs are sigmoids, their names as JSON, so that the weights alone can be exported."""
THRESHOLD = "threshold"
"""If the run decided at one, it and the boundary's `added_outputs`, as JSON."""


def with_target(
    arrays: Mapping[str, NDArray[Any]], target: Target, boundary: Boundary | None
) -> Mapping[str, NDArray[Any]]:
    facts: dict[str, object] = {}
    if target.has_sigmoids:
        facts[SIGMOIDS] = target.outputs
    if boundary and boundary.threshold is not None:
        facts[THRESHOLD] = boundary.threshold, boundary.added_outputs
    return {**arrays, **{name: text_array(fact) for name, fact in facts.items()}}


def stored_threshold(weights: Mapping[str, Tensor]) -> tuple[float | None, list[int]]:
    threshold, outputs = (
        from_text(weights[THRESHOLD].numpy()) if THRESHOLD in weights else (None, [])
    )
    return threshold, outputs


def stored_target(
    weights: Mapping[str, Tensor], labels: tuple[str, ...], renamed: Sequence[object] | None
) -> Target | None:
    """As far as an export needs it, given the task's labels and the job's `model.labels`.

    None for coreference.
    """
    if SIGMOIDS in weights:
        return SeveralLabels(tuple(from_text(weights[SIGMOIDS].numpy())))
    if not labels:
        return None
    return merged_classes(renamed or (), labels) or OneClass(labels)


def as_changes(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {**tensors, _PREFIX: torch.frombuffer(bytearray(prefix.encode()), dtype=torch.uint8)}


def whole(
    stored: Mapping[str, Tensor], encoder: Callable[[], Mapping[str, Tensor]]
) -> dict[str, Tensor]:
    """A run's stored weights as the library loads them. `encoder` gives the pretrained ones."""
    weights = dict(stored)
    if _PREFIX in weights:
        prefix = weights.pop(_PREFIX).numpy().tobytes().decode()
        # A pooler is part of the head, so the changes have it if the classifier does.
        weights = {
            prefix + n: t for n, t in encoder().items() if not n.startswith("pooler.")
        } | weights
    return merged(weights)


def merged(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """In fp32, since a narrower weight would round an adapter's small change away."""
    weights = {n: t.float() if t.is_floating_point() else t for n, t in tensors.items()}
    for name in [name.removesuffix(LEFT) for name in weights if name.endswith(LEFT)]:
        weights[name] = weights[name].addmm(weights.pop(name + LEFT), weights.pop(name + RIGHT))
    return weights


def serialise(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """As a safetensors file, with its checksum."""
    tensors = {name: tensor_of(array).contiguous() for name, array in arrays.items()}
    return safetensors.torch.save(tensors, metadata=tensor_metadata(tensors))


def tensors_of(pretrained: Pretrained) -> dict[str, Tensor]:
    return {name: tensor_of(array) for name, array in pretrained.weights.items()}
