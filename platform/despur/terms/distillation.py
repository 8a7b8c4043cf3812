"""Holds a trained classifier to the outputs that it gave before this training.

With p the untouched model's probabilities for a row and q the run's, the loss gains

    weight · mean over the rows of KL(p ‖ q)

For a multi-label model, that is the sum of its outputs' own divergences.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from despur.settings import Settings, setting
from despur.terms.auxiliary.divergence import divergences
from despur.terms.base import Context, Step, Term


@dataclass(frozen=True, kw_only=True)
class DistillationSettings(Settings):
    weight: float = setting(1.0, "Weight of the divergence from the untouched model.", ge=0)


class Distillation(Term[DistillationSettings]):
    settings_type = DistillationSettings
    needs = frozenset({"untouched"})

    untouched_nk: Tensor

    def __init__(self, settings: DistillationSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.register_buffer("untouched_nk", torch.tensor(context.untouched_nk), persistent=False)

    def penalty(self, step: Step) -> Tensor:
        wanted_nk = self.untouched_nk[step.batch.send(step.batch.rows_n)]
        divergence = divergences(step.output.target, wanted_nk, step.output.outputs_nk).mean()
        self.context.log("divergence", divergence)
        return self.settings.weight * divergence


TERM = Distillation
