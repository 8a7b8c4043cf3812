"""Gives every group of rows an equal say, by drawing or by weighting them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from despur.data.tokens import Integers
from despur.settings import Settings, setting
from despur.terms.base import Context, Need, Step, Term


class EqualDraws:
    """Draws a group at random and then one of its rows, with replacement."""

    def __init__(self, groups_n: Integers, context: Context) -> None:
        _, self.groups_n, self.sizes_g = np.unique(groups_n, False, True, True)
        self._by_group_n = np.argsort(groups_n, kind="stable")
        self._starts_g, self._context = np.cumsum(self.sizes_g) - self.sizes_g, context

    def rows(self, batch_number: int) -> Integers:
        generator = self._context.stream(batch_number)
        drawn = generator.integers(len(self.sizes_g), size=self._context.batch_size)
        return self._by_group_n[self._starts_g[drawn] + generator.integers(self.sizes_g[drawn])]


@dataclass(frozen=True, kw_only=True)
class BalancingSettings(Settings):
    by: Literal["sampling", "weights"] = setting(
        "sampling", "Draw rare rows more often, or weight their loss more."
    )


class Balancing(Term[BalancingSettings]):
    settings_type = BalancingSettings

    weights: Tensor

    @classmethod
    def needs_with(cls, settings: BalancingSettings) -> frozenset[Need]:
        return cls.needs | {"rows"} if settings.by == "sampling" else cls.needs

    def __init__(self, settings: BalancingSettings, context: Context, groups_n: Integers) -> None:
        super().__init__(settings, context)
        draws = self._draws = EqualDraws(groups_n, context)
        weights_g = len(groups_n) / (len(draws.sizes_g) * draws.sizes_g)
        weights_n = torch.tensor(weights_g[draws.groups_n]).float()
        self.register_buffer("weights", weights_n, persistent=False)

    def rows(self, batch_number: int) -> Integers:
        return self._draws.rows(batch_number)

    def row_weights(self, step: Step) -> Tensor | None:
        if self.settings.by == "sampling":
            return None
        return self.weights[step.batch.send(step.batch.rows_n)]
