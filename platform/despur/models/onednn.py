"""Dense layers through oneDNN's own kernels, for passes without gradients on a CPU.

These are the operators that `torch.compile` emits for such a pass, which itself needs a compiler.
"""

import torch
from torch import Tensor

_USUAL_ROWS = 1024
"""oneDNN chooses a weight's layout for so many rows. Any other number works too."""


def suits_fp32(values: Tensor, weight: Tensor) -> bool:
    """torch multiplies fp32 with MKL, which has under half of oneDNN's speed on AMD's AVX-512.

    With AVX2 alone, MKL is a tenth faster. oneDNN compiles a kernel for each shape, so only large
    products gain.
    """
    return (
        _is_inference(values)
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and not torch.is_autocast_enabled("cpu")
        and min(weight.shape) >= 256
        and values.numel() >= 128 * weight.shape[1]
    )


def suits_bf16(values: Tensor) -> bool:
    return (
        _is_inference(values)
        and torch.is_autocast_enabled("cpu")
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def prepacked(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """In bf16 and the kernel's layout, to which `F.linear` would convert them at every call."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), _USUAL_ROWS), bias.bfloat16()


def onednn_linear(
    values: Tensor, weight: Tensor, bias: Tensor | None, *, gelu: bool = False
) -> Tensor:
    """GELU is applied while the product is still in the cache."""
    # GELU's algorithm "none" is the exact function, not the approximation by tanh.
    activation, algorithm = ("gelu", "none") if gelu else ("none", "")
    product: Tensor = torch.ops.mkldnn._linear_pointwise(
        values, weight, bias, activation, [], algorithm
    )
    return product


def _is_inference(values: Tensor) -> bool:
    return values.is_cpu and not torch.is_grad_enabled() and torch.backends.mkldnn.is_available()
