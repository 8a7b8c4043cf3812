"""Counts the operations that a GPU would launch, and checks where their tensors are."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_MOVES = ("aten._to_copy", "aten.copy_")


class Operations(TorchDispatchMode):
    """The meta device lets a tensor of the host's pass where CUDA would refuse it, or wait."""

    def __init__(self, device):
        super().__init__()
        self.device, self.count = device.type, 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        given = [t for t in tree_leaves((arguments, options)) if isinstance(t, torch.Tensor)]
        devices = {t.device.type for t in given if t.ndim or t.device.type != "cpu"}
        assert len(devices) < 2 or str(operation).startswith(_MOVES), (
            f"{operation} on {sorted(devices)}"
        )
        made = {t.device.type for t in tree_leaves(result) if isinstance(t, torch.Tensor)}
        self.count += self.device in devices | made and not operation.is_view
        return result
