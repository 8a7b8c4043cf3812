"""GroupDRO: shifts the weight of the loss, step by step, to the groups that are doing worst.

Groups are drawn equally often. With L_g the mean loss of group g's rows in the batch (0 if it has
none) and n_g its size in `train`, each batch updates

    q_g ← q_g · exp(step_size · (L_g + adjustment / √n_g)), normalised to a sum of 1

and the loss is Σ_g q_g · L_g (Sagawa et al. 2020). q is kept as its logarithm.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from despur.data.tokens import Integers
from despur.settings import Settings, setting
from despur.terms.auxiliary.balancing import EqualDraws
from despur.terms.base import Context, Step, Term


@dataclass(frozen=True, kw_only=True)
class GroupDroSettings(Settings):
    step_size: float = setting(0.01, "How fast weight moves between groups (η).", ge=0, le=10)
    adjustment: float = setting(0.0, "Favours small groups, which overfit sooner (C).", ge=0)


class GroupDro(Term[GroupDroSettings]):
    settings_type = GroupDroSettings
    needs = frozenset({"class_labels", "train_groups", "rows"})

    log_q_g: Tensor
    allowance_g: Tensor

    def __init__(self, settings: GroupDroSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._draws = EqualDraws(context.train_groups, context)
        sizes_g = torch.tensor(self._draws.sizes_g).float()
        self.register_buffer("log_q_g", torch.zeros_like(sizes_g).log_softmax(0))
        self.register_buffer("allowance_g", settings.adjustment / sizes_g.sqrt(), persistent=False)

    def rows(self, batch_number: int) -> Integers:
        return self._draws.rows(batch_number)

    @torch.no_grad()
    def row_weights(self, step: Step) -> Tensor:
        in_gn = np.arange(len(self.log_q_g))[:, None] == self._draws.groups_n[step.batch.rows_n]
        shares_gn = in_gn / np.maximum(in_gn.sum(1, keepdims=True), 1)
        means_gn = step.batch.send(shares_gn.astype(np.float32))
        ascent_g = self.settings.step_size * (means_gn @ step.losses_n + self.allowance_g)
        self.log_q_g.copy_((self.log_q_g + ascent_g).log_softmax(0))
        q_g = self.log_q_g.exp()
        self.context.log("largest_weight", q_g.max())
        # The loop takes the mean over the rows.
        return len(step.batch) * (q_g @ means_gn)


TERM = GroupDro
