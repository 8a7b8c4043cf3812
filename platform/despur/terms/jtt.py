"""Just Train Twice: trains briefly, then trains anew with more weight on that model's errors.

The rows of `train` that the first model gets wrong weigh `weight` times as much as the others (Liu
et al. 2021). The paper repeats those rows. Here their loss is weighted, with a mean weight of 1, so
that a run takes as many steps as the baseline's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from despur.settings import Settings, setting
from despur.terms.auxiliary.recipes import FineTuned, Recipe
from despur.terms.base import Context, Step, Term

_FIRST = "first model"


@dataclass(frozen=True, kw_only=True)
class JttSettings(Settings):
    epochs: float = setting(1.0, "The first model's passes over `train`.", gt=0)
    weight: float = setting(6.0, "Of the rows that it gets wrong (λ).", ge=1, le=1e4)


class Jtt(Term[JttSettings]):
    settings_type = JttSettings
    needs = frozenset({"class_labels"})

    weights: Tensor

    @classmethod
    def recipes(cls, settings: JttSettings, train_rows: int) -> dict[str, Recipe]:
        return {_FIRST: FineTuned(epochs=settings.epochs)}

    def __init__(self, settings: JttSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._wrong_n = context.prepared[_FIRST].logits_nc.argmax(1) != context.train_labels
        weights_n = torch.tensor(np.where(self._wrong_n, settings.weight, 1.0))
        self.register_buffer("weights", (weights_n / weights_n.mean()).float(), persistent=False)

    def row_weights(self, step: Step) -> Tensor:
        return self.weights[step.batch.send(step.batch.rows_n)]

    def warnings(self, curves: Mapping[str, Sequence[float]]) -> list[str]:
        if self._wrong_n.mean() < 0.001:
            return ["the first model got almost no row wrong; lower its epochs"]
        return []


TERM = Jtt
