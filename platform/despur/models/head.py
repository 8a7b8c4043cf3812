"""A classifier's head, for the terms that read it or fold themselves into it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import BUDGET, Batch, by_length, send
from despur.data.tokens import Tokens
from despur.errors import InputError
from despur.models.base import Model, Output
from despur.models.hardware import Precision


def head_layer(model: Model, place: int) -> tuple[str, str]:
    """The names of the weight and the bias of the head's first (0) or last (-1) dense layer."""
    weight, bias = layer_names(model, place)
    if bias is None:
        raise InputError(
            f"the method is exported by way of a bias beside {weight}, and this model's head has "
            "none"
        )
    return weight, bias


def layer_names(model: Model, place: int) -> tuple[str, str | None]:
    """The same for a layer that may have no bias, as a decoder's doesn't."""
    weights = [name for name, p in model.parameters.items() if model.in_head(name) and p.ndim == 2]
    bias = weights[place].removesuffix("weight") + "bias"
    return weights[place], bias if bias in model.parameters else None


def all_logits(model: Model, tokens: Tokens, device: torch.device) -> Tensor:
    """Each row's class logits."""
    return for_every_row(model, tokens, device, lambda output, _: output.logits_nc)


def for_every_row(
    model: Model,
    tokens: Tokens,
    device: torch.device,
    read: Callable[[Output, Batch], Tensor],
    precision: Precision | None = None,
) -> Tensor:
    """Some part of the model's output, without dropout."""
    with model.evaluating(precision):
        return in_order(tokens, device, lambda batch: [read(model(batch), batch)])[0]


def in_order(
    tokens: Tokens, device: torch.device, compute: Callable[[Batch], list[Tensor]]
) -> list[Tensor]:
    """Each of the values that `compute` gives for a batch's rows, over all rows in their order."""
    rows, parts = [], []
    for batch in by_length(tokens, BUDGET[device.type], device):
        rows.append(batch.rows_n)
        # A view would keep all of the batch's states alive.
        parts.append([values.clone() for values in compute(batch)])
    places_n = send(np.argsort(np.concatenate(rows)), device)
    return [torch.cat(values)[places_n] for values in zip(*parts, strict=True)]
