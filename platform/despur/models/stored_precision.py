"""Frozen weights in the precision of their files, read in place from the arrays that runs share.

NumPy has no bf16, so an array of uint16 holds its bits. A layer widens its weight only while it
multiplies by it.
"""

import warnings
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from despur.models.onednn import onednn_linear, suits_fp32


def array_of(tensor: Tensor) -> NDArray[Any]:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def tensor_of(array: NDArray[Any]) -> Tensor:
    """It shares the array's memory, so nothing may write to it."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if array.dtype == np.uint16 else tensor


def fp32_copy(array: NDArray[Any]) -> Tensor:
    """In fp32, to be trained."""
    tensor = tensor_of(array)
    return tensor.to(torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True)


def linear(values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if weight.dtype == torch.float32:
        if suits_fp32(values, weight):
            return onednn_linear(values, weight, bias)
        return F.linear(values, weight, bias)
    kind = values.device.type
    if kind != "meta" and torch.is_autocast_enabled(kind):
        values = values.to(torch.get_autocast_dtype(kind))
    product: Tensor = _Widened.apply(values, weight)  # type: ignore[no-untyped-call]
    return product if bias is None else product + bias.to(product.dtype)


def speed_up_inference(model: nn.Module) -> None:
    for module in filter(is_dense, model.modules()):
        _compute_with_linear(module)


def keep_narrow(module: nn.Module, *, is_table: bool) -> bool:
    """Has one of the library's layers compute with its narrow weight. False if it can't.

    Of embeddings, only the table of words can, since models read the others' weights directly.
    """
    if is_table:
        module.register_forward_hook(lambda _, given, rows: rows.float())
    elif is_dense(module):
        _compute_with_linear(module)
    return is_table or is_dense(module)


def is_dense(module: nn.Module) -> bool:
    return type(module) is nn.Linear or is_transposed(module)


def is_transposed(module: nn.Module) -> bool:
    """GPT-2's dense layers hold their weight as inputs × outputs."""
    return type(module).__name__ == "Conv1D"


def _compute_with_linear(module: nn.Module) -> None:
    # A layer that held itself would keep its weights until the garbage collector next runs.
    module.forward = partial(_dense, weakref.ref(module))


def _dense(reference: Callable[[], Any], values: Tensor) -> Tensor:
    module = reference()
    return linear(values, module.weight.T if is_transposed(module) else module.weight, module.bias)


class _Widened(torch.autograd.Function):
    """torch would keep the wide copy for the backward pass, and so all layers' copies at once."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        return F.linear(values, weight.to(values.dtype))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ ctx.weight.to(gradient.dtype), None
