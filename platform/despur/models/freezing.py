"""Fine-tuning only the top layers."""

import re

from despur.errors import InputError
from despur.models.base import Model

LAYER = re.compile(r"(?:^|\.)layers?\.(\d+)\.")
"""Finds the number of the layer that a weight's name belongs to."""


def keep_top_layers(model: Model, count: int) -> None:
    """Freezes the embeddings and all but the top `count` layers. The head always trains."""
    encoder = [name for name in model.parameters if not model.in_head(name)]
    layer_of = {name: int(found[1]) for name in encoder if (found := LAYER.search(name))}
    layers = len(set(layer_of.values()))
    if count > layers:
        raise InputError(f"train.top_layers is {count}, but the model has {layers} separate layers")
    for name in encoder:
        # What is in no layer lies below them all, unless it is a norm after the last.
        level = layer_of.get(name, layers - 1 if "final" in name else -1)
        if level < layers - count:
            model.parameters[name].requires_grad_(False)
