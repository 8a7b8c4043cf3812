"""Adds what the attribute says about the label to the logits, so the model needn't learn it.

For a row with logits z, label y and attribute a, the task loss becomes

    − log softmax(z + tau · log p(· | a))_y

(Menon et al. 2021; Liu et al. 2023). p is counted on `train`, with one row added to each group.
Only z is evaluated and exported.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from despur.settings import Settings, setting
from despur.terms.base import Context, Step, Term


@dataclass(frozen=True, kw_only=True)
class LogitAdjustmentSettings(Settings):
    tau: float = setting(1.0, "At 1, the attribute's whole effect is taken out.", ge=0, le=100)


class LogitAdjustment(Term[LogitAdjustmentSettings]):
    settings_type = LogitAdjustmentSettings
    needs = frozenset({"class_labels", "train_groups", "label_prior", "task_loss"})

    shifts: Tensor

    def __init__(self, settings: LogitAdjustmentSettings, context: Context) -> None:
        super().__init__(settings, context)
        # A class that `train` lacks must still be ruled out by the model itself.
        present_c = torch.tensor(context.train_labels).bincount(minlength=context.classes) > 0
        shifts_nc = settings.tau * context.log_prior_nc * present_c
        self.register_buffer("shifts", shifts_nc, persistent=False)

    def row_losses(self, step: Step) -> Tensor:
        batch = step.batch
        assert batch.labels_n is not None
        logits_nc = step.output.logits_nc + self.shifts[batch.send(batch.rows_n)]
        return F.cross_entropy(logits_nc, batch.send(batch.labels_n), reduction="none")


TERM = LogitAdjustment
