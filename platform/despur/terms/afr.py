"""Automatic feature reweighting: refits the last layer on held-out rows, favouring the hard ones.

The model trains on all but `held_out` of the rows. On the rest, with p_i its probability of row
i's label, the last layer θ then minimises

    Σ_i μ_i · cross-entropy_i(θ) + penalty · ‖θ − θ_trained‖²,   μ_i ∝ exp(− gamma · p_i)

where μ sums to 1, and to the same in every class (Qiu et al. 2023). The paper takes a number of
gradient steps. The problem is convex, so it is solved here, and `penalty` alone restrains it.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.tokens import Integers
from despur.settings import Settings, setting
from despur.stats.folds import folds
from despur.targets.last_layer import LastLayer
from despur.terms.auxiliary.recipes import Mask
from despur.terms.base import Context, HeldOut, Stream, Term

_PARTS = 100


@dataclass(frozen=True, kw_only=True)
class AfrSettings(Settings):
    gamma: float = setting(2.0, "How much more the hard rows weigh.", ge=0, le=1e3)
    penalty: float = setting(0.1, "Holds the layer near the trained one.", gt=0)
    held_out: float = setting(0.2, "The share of `train` that is kept for it.", ge=0.01, le=0.5)


class Afr(Term[AfrSettings]):
    settings_type = AfrSettings
    needs = frozenset({"class_labels", "rows", "fit_on_train", "last_layer"})

    def __init__(self, settings: AfrSettings, context: Context) -> None:
        super().__init__(settings, context)
        assert context.train_labels is not None
        generator = context.stream("held out")
        shares_n = folds(context.train_labels, context.train_clusters, _PARTS, generator) / _PARTS
        self._held_out_n = shares_n >= 1 - settings.held_out - 1e-9
        self._trained_on = np.flatnonzero(~self._held_out_n)
        self._epoch, self._order = -1, self._trained_on

    @classmethod
    def in_training(cls, settings: AfrSettings) -> AfrSettings:
        return AfrSettings(held_out=settings.held_out)

    def holds_out(self) -> Mask:
        return self._held_out_n

    def rows(self, batch_number: int) -> Integers:
        size = self.context.batch_size
        epoch, index = divmod(batch_number, -(-len(self._trained_on) // size))
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self.context.stream(epoch).permutation(self._trained_on)
        return self._order.take(index * size + np.arange(size), mode="wrap")

    @classmethod
    def refit(
        cls, settings: AfrSettings, layer: LastLayer, rows: HeldOut, stream: Stream
    ) -> LastLayer:
        x_nh = F.pad(torch.tensor(rows.inputs_nh), (0, 1), value=1)
        y_n = torch.tensor(rows.labels_n)
        trained_ch = torch.tensor(np.column_stack([layer.weight_ch, layer.bias_c]))
        p_n = (x_nh @ trained_ch.T).softmax(1).gather(1, y_n[:, None])[:, 0]
        mu_n, present = torch.zeros_like(p_n), y_n.unique()
        for c in present:
            mu_n[y_n == c] = (-settings.gamma * p_n[y_n == c]).softmax(0) / len(present)

        theta_ch = trained_ch.contiguous().clone().requires_grad_()
        solver = torch.optim.LBFGS([theta_ch], max_iter=200, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            solver.zero_grad()
            loss = mu_n @ F.cross_entropy(x_nh @ theta_ch.T, y_n, reduction="none")
            loss = loss + settings.penalty * (theta_ch - trained_ch).square().sum()
            loss.backward()
            return loss

        solver.step(objective)
        fitted_ch = theta_ch.detach().numpy()
        return LastLayer(fitted_ch[:, :-1], fitted_ch[:, -1])


TERM = Afr
