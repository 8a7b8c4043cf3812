"""Trains a small model beside the main one, to take the simple patterns (Clark et al. 2020).

Each model's logits x pass through a layer r(x) = x + x W + a, refitted on every batch to be the
best classifier that this model and the class prior π can make without the other model:

    W, a = argmin  mean CE(r(x) + log π) + refit_penalty · (‖W‖² + ‖a‖²)
    loss = CE(r(x_small) + r(x_main) + log π) + small_weight · CE(r(x_small) + log π)

Adding two such classifiers is right only if they are independent given the label, which the loss
therefore favours. The gradient passes through the argmin. For evaluation and export, the main
model's r is fitted on a sample of `train` and folded into its last layer, with the prior.

The authors' small model is a decomposable attention network, and their penalty is ‖W‖, not squared.
Ours has one minimum, which Newton's method finds in a fixed number of steps on the device.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.batches import Batch, send
from despur.data.parts import some_rows
from despur.errors import InputError
from despur.models.head import all_logits, head_layer
from despur.settings import setting
from despur.terms.auxiliary.calibration import affine
from despur.terms.auxiliary.weak_learner import WeakLearner, WeakLearnerSettings
from despur.terms.base import Context, Step, Term

_NEWTON_STEPS = 14
_HALVINGS = 14
_FINAL_ROWS = 4096
# Each Newton step solves for c² unknowns.
_MAX_CLASSES = 20


@dataclass(frozen=True, kw_only=True)
class MixedCapacitySettings(WeakLearnerSettings):
    small_weight: float = setting(0.2, "Weight of the small model's own loss.", ge=0)
    refit_penalty: float = setting(0.002, "Keeps the refitted layers near the identity.", ge=1e-5)
    lr: float = setting(3e-4, "The small model's peak learning rate.", gt=0)


def refit(x_mnc: Tensor, labels_n: Tensor, prior_c: Tensor, penalty: float) -> Tensor:
    """W above a, for each of m models, as a differentiable function of their logits."""
    m, n, c = x_mnc.shape
    device, x_mnc = x_mnc.device, x_mnc.double()
    y_nc = (labels_n[:, None] == torch.arange(c, device=device)).double()
    base_mnc, inputs_mnf = x_mnc + prior_c, F.pad(x_mnc, (0, 1), value=1)
    outer_mng = (inputs_mnf[..., None] * inputs_mnf[..., None, :]).flatten(2).detach() / n
    ridge = 2 * penalty * torch.eye((c + 1) * c, dtype=torch.float64, device=device)

    def newton_step(theta_mfc: Tensor) -> Tensor:
        p_mnc = (base_mnc + inputs_mnf @ theta_mfc).softmax(2)
        gradient_mfc = inputs_mnf.mT @ (p_mnc - y_nc) / n + 2 * penalty * theta_mfc
        p_mnc = p_mnc.detach()
        spread_mncc = p_mnc.diag_embed() - p_mnc[..., None] * p_mnc[..., None, :]
        hessian = (outer_mng.mT @ spread_mncc.flatten(2)).view(m, c + 1, c + 1, c, c)
        hessian = hessian.transpose(2, 3).reshape(m, *ridge.shape) + ridge
        step: Tensor = torch.linalg.solve_ex(hessian, gradient_mfc.reshape(m, -1, 1))[0]
        return step.view(m, c + 1, c)

    theta_mfc = x_mnc.new_zeros(m, c + 1, c)
    sizes_s = 0.5 ** torch.arange(_HALVINGS, dtype=torch.float64, device=device)
    with torch.no_grad():
        for _ in range(_NEWTON_STEPS):
            # All step sizes are tried at once, since choosing among them in turn would wait.
            tried_smfc = theta_mfc - sizes_s.view(-1, 1, 1, 1) * newton_step(theta_mfc)
            log_p_smnc = (base_mnc + inputs_mnf @ tried_smfc).log_softmax(3)
            values_sm = penalty * tried_smfc.square().sum((2, 3))
            values_sm -= (log_p_smnc * y_nc).sum((2, 3)) / n
            theta_mfc = tried_smfc.take_along_dim(values_sm.argmin(0).view(1, m, 1, 1), 0)[0]
    # At the minimum a Newton step is zero, and its derivative is that of the argmin.
    last_mfc = newton_step(theta_mfc)
    return theta_mfc - (last_mfc - last_mfc.detach())


class MixedCapacity(Term[MixedCapacitySettings]):
    settings_type = MixedCapacitySettings
    needs = frozenset({"class_labels", "several_rows", "task_loss"})

    prior_c: Tensor

    def __init__(self, settings: MixedCapacitySettings, context: Context) -> None:
        super().__init__(settings, context)
        self.lr, self._last_layer = settings.lr, head_layer(context.model, -1)
        classes = context.classes
        if classes > _MAX_CLASSES:
            raise InputError(f"mixed_capacity takes at most {_MAX_CLASSES} classes, not {classes}")
        if not context.model.target.is_linear:
            raise InputError(
                "mixed_capacity is exported by folding a linear map of the classes' logits into "
                "the last layer, and none exists when several of the model's labels share a name "
                "in model.labels. Use bias_model"
            )
        assert context.train_labels is not None
        self._labels = context.train_labels.astype(np.int64)
        counts_c = np.bincount(self._labels, minlength=classes) + 1
        self.register_buffer("prior_c", torch.tensor(np.log(counts_c / counts_c.sum())), False)
        self.small, self._tokens = context.weak_model(
            WeakLearner(settings.encoder, settings.layers)
        )

    def trained_with_head(self) -> Iterable[Tensor]:
        return self.state().values()

    def row_losses(self, step: Step) -> Tensor:
        batch = Batch.gather(self._tokens, step.batch.rows_n, self._labels, self.context.device)
        labels_n = batch.send(self._labels[batch.rows_n])
        x_mnc = torch.stack([self.small(batch).logits_nc, step.output.logits_nc]).double()
        theta_mfc = refit(x_mnc, labels_n, self.prior_c, self.settings.refit_penalty)
        small_nc, main_nc = x_mnc + affine(x_mnc, theta_mfc)
        small_n, joint_n = (
            F.cross_entropy(logits_nc + self.prior_c, labels_n, reduction="none")
            for logits_nc in (small_nc, small_nc + main_nc)
        )
        self.context.log("small_loss", small_n.mean())
        self.context.log("joint_loss", joint_n.mean())
        return (joint_n + self.settings.small_weight * small_n).float()

    def folded(self) -> dict[str, Tensor]:
        model, device = self.context.model, self.context.device
        chosen_n = self.context.stream("final").permutation(len(self._labels)) < _FINAL_ROWS
        x_nc = all_logits(model, some_rows(self.context.train_tokens, chosen_n), device)
        labels_n = send(self._labels[chosen_n], device)
        theta_fc = refit(x_nc[None], labels_n, self.prior_c, self.settings.refit_penalty)[0]
        weight_kd, bias_k = (model.parameters[name].double() for name in self._last_layer)
        target = model.target
        weight_cd, bias_c = target.class_logits(weight_kd.T).T, target.class_logits(bias_k)
        weight_cd = weight_cd + theta_fc[:-1].T @ weight_cd
        bias_c = bias_c + affine(bias_c[None], theta_fc)[0] + self.prior_c
        weight_kd = target.with_class_logits(weight_kd.T, weight_cd.T).T
        bias_k = target.with_class_logits(bias_k, bias_c)
        return dict(zip(self._last_layer, (weight_kd, bias_k), strict=True))

    def state(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.small.parameters.items() if p.requires_grad}

    @torch.no_grad()
    def restore(self, state: Mapping[str, Tensor]) -> None:
        for name, parameter in self.state().items():
            parameter.copy_(state[name])


TERM = MixedCapacity
