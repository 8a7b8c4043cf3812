"""Self-attention over a packed batch. h counts heads, and e a head's features."""

from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.batches import Batch
from despur.models.packed.length_groups import Groups


def dropout(values: Tensor, rate: float) -> Tensor:
    if rate == 0 or values.device.type != "cpu":
        return F.dropout(values, rate)
    # The CPU generator is serial, so each 64-bit draw is cut in four. The rate is kept to 2⁻¹⁶.
    draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    dropped = round(rate * 2**16)
    kept = draws.view(torch.int16)[: values.numel()].numpy() >= dropped - 2**15
    scale = np.float32(2**16 / max(1, 2**16 - dropped))
    mask = torch.from_numpy(np.multiply(kept, scale, dtype=np.float32))
    return (values * mask.view(values.shape)).to(values.dtype)


class Attention:
    """Lays one batch out for attention once, for all layers."""

    def __init__(self, batch: Batch, heads: int, width: int, rate: float) -> None:
        self._batch, self._heads, self._width, self._rate = batch, heads, width, rate

    def over_all(self, qkv_t3d: Tensor) -> Tensor:
        """Every token attends to its own row. Returns t × d."""
        qkv_t3he = qkv_t3d.unflatten(1, (3, self._heads, -1))
        if _has_flash_kernel(qkv_t3he):
            return self.variable_length(qkv_t3he)
        if self._batch.real_nl.all():
            return self._of_one_length(qkv_t3he, self._batch.real_nl.shape[1])
        if qkv_t3he.is_cpu and not torch.is_grad_enabled() and self._is_longest_first:
            # Rows of one length lie together, so nothing need be padded or moved.
            lengths, counts = (
                v[::-1] for v in np.unique(self._batch.lengths_n, return_counts=True)
            )
            runs = zip(qkv_t3he.split((lengths * counts).tolist()), lengths.tolist(), strict=True)
            return torch.cat([self._of_one_length(run, length) for run, length in runs])
        groups, masks = self._groups
        parts = zip(groups.split(qkv_t3he), masks, strict=True)
        return groups.join([self._attend(q, k, v, mask) for (q, k, v), mask in parts])

    def variable_length(self, qkv_t3he: Tensor) -> Tensor:
        # torch's public wrapper of this kernel has no dropout.
        q, k, v = qkv_t3he.unbind(1)
        longest = int(self._batch.lengths_n.max())
        mixed_the: Tensor = torch.ops.aten._flash_attention_forward(
            q, k, v, self._bounds, self._bounds, longest, longest, self._rate, False, False
        )[0]
        return mixed_the.flatten(1)

    def from_first(
        self, query_nd: Tensor, states_td: Tensor, key_dd: Tensor, value_dd: Tensor, bias_d: Tensor
    ) -> Tensor:
        """Only [CLS] attends. Returns n × d.

        With one query to a row, no token's key or value is needed: q·(Kx) is (Kᵀq)·x, and a sum of
        values Vx is V times the sum. The key's bias shifts all scores alike, and drops out.
        """
        heads = (self._heads, -1)
        states_nld = self._batch.pad(states_td)
        query_nhe = query_nd.unflatten(1, heads)
        probe_nhd = torch.einsum("nhe,hed->nhd", query_nhe, key_dd.unflatten(0, heads))
        scores_nhl = probe_nhd * query_nhe.shape[2] ** -0.5 @ states_nld.mT
        scores_nhl = scores_nhl + self._mask(self._batch.real_nl)[:, 0]
        shares_nhl = dropout(scores_nhl.softmax(-1), self._rate)
        value_hed = value_dd.unflatten(0, heads)
        mixed_nhe = torch.einsum("nhd,hed->nhe", shares_nhl @ states_nld, value_hed)
        return (mixed_nhe + shares_nhl.sum(-1, keepdim=True) * bias_d.view(heads)).flatten(1)

    def _of_one_length(self, qkv_t3he: Tensor, length: int) -> Tensor:
        q, k, v = qkv_t3he.unflatten(0, (-1, length)).permute(2, 0, 3, 1, 4)
        return self._attend(q, k, v, None).transpose(1, 2).flatten(0, 1).flatten(1)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        if self._rate == 0 or q.device.type != "cpu":
            return F.scaled_dot_product_attention(q, k, v, mask, self._rate)
        # The CPU's fused kernel has no dropout, and its fallback is slower than this.
        scores = q * q.shape[-1] ** -0.5 @ k.mT
        return dropout((scores if mask is None else scores + mask).softmax(-1), self._rate) @ v

    def _mask(self, real_nl: np.ndarray) -> Tensor:
        return self._batch.send(np.where(real_nl, 0, -np.inf).astype(np.float32)[:, None, None])

    @cached_property
    def _is_longest_first(self) -> bool:
        return bool((np.diff(self._batch.lengths_n) <= 0).all())

    @cached_property
    def _bounds(self) -> Tensor:
        return self._batch.send(np.append(0, np.cumsum(self._batch.lengths_n)).astype(np.int32))

    @cached_property
    def _groups(self) -> tuple[Groups, list[Tensor | None]]:
        groups = Groups(self._batch, self._heads, self._width)
        return groups, [None if real.all() else self._mask(real) for real in groups.real]


def _has_flash_kernel(qkv_t3he: Tensor) -> bool:
    return (
        qkv_t3he.is_cuda
        and qkv_t3he.dtype == torch.bfloat16
        and qkv_t3he.shape[-1] % 8 == 0
        and qkv_t3he.shape[-1] <= 128
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(qkv_t3he.device) >= (8, 0)
    )
