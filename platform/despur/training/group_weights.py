"""Where a method puts its weight: the mean weight of each group's rows over a whole training."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.metrics.groups import GROUP_WEIGHT, Groups


class GroupWeights:
    """Plain training gives every group 1. A row that a method draws twice as often weighs 2."""

    def __init__(self, groups: Groups | None, device: torch.device, *, by_drawing: bool) -> None:
        self._groups, self._device, self._by_drawing = groups, device, by_drawing
        self.state: Mapping[str, Tensor] = {}
        """Each training row's `draws` and summed `weights`. Empty until a row is weighted."""

    @torch.no_grad()
    def add(self, batch: Batch, factors: Sequence[Tensor]) -> None:
        """A row's weight is the product of the terms' `factors`."""
        if self._groups is None or not (factors or self._by_drawing):
            return
        if not self.state:
            rows = len(self._groups.labels_n)
            self.state = {
                name: torch.zeros(rows, device=self._device) for name in ("draws", "weights")
            }
        rows_n, ones_n = batch.send(batch.rows_n), torch.ones(len(batch), device=self._device)
        self.state["draws"].index_add_(0, rows_n, ones_n)
        self.state["weights"].index_add_(0, rows_n, math.prod(factors, start=ones_n).float())

    def means(self) -> dict[str, float]:
        """By the name of each group's curve. A group that by chance was never drawn has none."""
        if self._groups is None or not self.state:
            return {}
        draws_n, weights_n = (self.state[n].cpu().double().numpy() for n in ("draws", "weights"))
        means = {}
        for group, rows in self._groups.members.items():
            plain_draws = len(rows) * draws_n.mean() if self._by_drawing else draws_n[rows].sum()
            if plain_draws:
                means[GROUP_WEIGHT + group.name] = float(weights_n[rows].sum() / plain_draws)
        return means
