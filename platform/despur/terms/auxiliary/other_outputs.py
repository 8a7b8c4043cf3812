"""Holds a multi-label model's outputs that have no labels where they were before training.

Training one output moves the encoder under all the others. So for each of those, with p the
untouched model's probability and q the run's, the loss gains

    KL(p ‖ q) = p · log(p / q) + (1 − p) · log((1 − p) / (1 − q))

with the weight that a labelled output has. Every run with such outputs has this term.
"""

import torch
from torch import Tensor

from despur.settings import Settings
from despur.terms.base import Context, Step, Term

HOLDER = "other_outputs"
"""The name under which it logs."""


class OtherOutputs(Term[Settings]):
    held: Tensor
    before: Tensor

    def __init__(self, settings: Settings, context: Context) -> None:
        super().__init__(settings, context)
        target = context.model.target
        self._labelled = len(target.outputs) - len(target.unlabelled)
        assert context.untouched_nk is not None
        before_nk = torch.tensor(context.untouched_nk[:, target.unlabelled])
        self.register_buffer("held", torch.tensor(target.unlabelled), persistent=False)
        self.register_buffer("before", before_nk, persistent=False)

    def penalty(self, step: Step) -> Tensor:
        before_nk = self.before[step.batch.send(step.batch.rows_n)]
        now_nk = step.output.outputs_nk.index_select(1, self.held)
        divergence = step.output.target.divergences(before_nk, now_nk).mean()
        self.context.log("divergence", divergence)
        return divergence / self._labelled
