"""Lays a packed batch out for attention, in groups of rows of like length.

This only arranges the arithmetic within one batch. It doesn't decide which rows a batch holds.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import Integers

# Padding a group's rows to its longest wastes work, and each group costs a few calls. On a CPU, one
# more group is worth about this many query-key pairs times features.
_GROUP_COST = 768_000
_GROUPS_PER_FEATURE = 6 / 128


class Groups:
    def __init__(self, batch: Batch, heads: int, width: int) -> None:
        order = np.argsort(-batch.lengths_n, kind="stable")
        most = int(_GROUPS_PER_FEATURE * width) if batch.device.type == "cpu" else 1
        places = cuts(batch.lengths_n[order].astype(np.int64) ** 2 * width, _GROUP_COST, most)
        groups = [(rows, int(batch.lengths_n[rows[0]])) for rows in np.split(order, places)]
        self.real = [batch.real_nl[rows, :length] for rows, length in groups]
        self._shapes = [(len(rows), heads, length) for rows, length in groups]

        # Both moves are of single heads, straight to or from the order that the products need.
        tokens = [batch.token_nl[rows, None, :length] for rows, length in groups]
        real = [
            np.broadcast_to(r[:, None], s) for r, s in zip(self.real, self._shapes, strict=True)
        ]
        head, part = np.arange(heads)[:, None], np.arange(3)[:, None, None, None]
        inward = _joined((3 * token + part) * heads + head for token in tokens)
        outward = _joined(token * heads + head for token in tokens)
        real_inward = _joined(np.broadcast_to(r, (3, *r.shape)) for r in real)
        real_outward = _joined(real)
        self._inward = batch.send(inward), batch.send(_inverse(inward, real_inward)), None
        self._outward = (
            batch.send(_inverse(outward, real_outward)),
            batch.send(outward),
            batch.send(np.flatnonzero(~real_outward)),
        )

    def split(self, qkv_t3he: Tensor) -> list[list[Tensor]]:
        """Each group's queries, keys and values, as rows × h × positions × e."""
        shapes = [shape for shape in self._shapes for _ in "qkv"]
        padded = _Move.apply(qkv_t3he.flatten(0, 2), *self._inward)  # type: ignore[no-untyped-call]
        parts = padded.split([rows * heads * length for rows, heads, length in shapes])
        shaped = [part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True)]
        return [shaped[i : i + 3] for i in range(0, len(shaped), 3)]

    def join(self, mixed: list[Tensor]) -> Tensor:
        """The groups' results, packed again as t × d."""
        padded = torch.cat([group.flatten(0, 2) for group in mixed])
        packed: Tensor = _Move.apply(padded, *self._outward)  # type: ignore[no-untyped-call]
        return packed.view(-1, self._shapes[0][1] * packed.shape[1])


class _Move(torch.autograd.Function):
    """`index_select`, whose backward pass is one too, since padding never has a gradient.

    torch's own would add every row into a tensor of zeros.
    """

    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, index: Tensor, back: Tensor, unused: Tensor | None
    ) -> Tensor:
        ctx.back, ctx.unused = back, unused
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        gradient = gradient.index_select(0, ctx.back)
        if ctx.unused is not None:
            gradient.index_fill_(0, ctx.unused, 0)
        return gradient, None, None, None


def _joined(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([array.ravel() for array in arrays])


def _inverse(index: Integers, real: NDArray[np.bool_]) -> Integers:
    slots = np.flatnonzero(real)
    inverse = np.empty_like(slots)
    inverse[index[slots]] = slots
    return inverse


def cuts(costs: Integers, group_cost: int, most: int) -> list[int]:
    """Where to cut rows of falling cost into groups, in which each costs as much as the first.

    It cuts greedily, while a cut saves more than a further group costs.
    """
    rows = np.arange(len(costs))
    bounds = [0, len(costs)]
    while len(bounds) <= most:
        group = np.searchsorted(bounds, rows, side="right")
        first, end = np.take(bounds, group - 1), np.take(bounds, group)
        saved = (costs[first] - costs) * (end - rows)
        if saved.max() < group_cost:
            break
        bounds = sorted([*bounds, int(saved.argmax())])
    return bounds[1:-1]
