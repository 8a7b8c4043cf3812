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
    weight = [name for name, p in model.parameters.items() if model.in_head(name) and p.ndim == 2][
        place
    ]
    if (bias := weight.removesuffix("weight") + "bias") not in model.parameters:
        raise InputError(f"the method is exported by way of {bias}, which this model's head lacks")
    return weight, bias


def all_logits(model: Model, tokens: Tokens, device: torch.device) -> Tensor:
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
        found = [
            (batch.rows_n, read(model(batch), batch))
            for batch in by_length(tokens, BUDGET[device.type], device)
        ]
    places_n = np.argsort(np.concatenate([rows_n for rows_n, _ in found]))
    return torch.cat([values for _, values in found])[send(places_n, device)]
