"""Weights the rows so that the encoder's features are independent (DePro, section 3.1).

Each of the d features of Z goes through k random Fourier maps √2·cos(ωz + φ), giving U (n × d × k).
Sample weights w ≥ 0 with mean 1 minimise the summed squared cross-covariance between every two
different features (equations 9 and 10), and then weight the task loss (equation 11). Z is detached
for the first, and w for the second.

Where we depart from the paper:
- Equation 9 takes the covariance of w·U (`estimator: scaled`). U isn't centred, so uneven weights
  create covariance by themselves, and the weights that equation 8 asks for raise it. The default,
  `weighted`, is the covariance of U under the weights.
- That is also zero when one row has all the weight, hence `penalty` × (mean w² − 1).
- The paper leaves the solver open. w is n times the softmax of a logit per row. The objective is
  divided by its value at uniform weights, so that `lr` means the same at any d and k. A row is seen
  once an epoch, so each visit takes several momentum steps. A step that would leave the objective
  above where the visit began is undone, and the visit goes on from rest at half the rate: `scaled`
  is so steep while the features hardly vary that one row would otherwise get all the weight.
- The paper doesn't say which steps its decay counts. Over the 60 that one weight takes in three
  epochs it would be only 6%, so the papers' jobs have none.
- `weights: batch` solves them anew for each batch, beside a moving average of earlier batches'
  features and weights. The authors' code does too, but differs in ways that docs/methods.md lists.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from despur.settings import Settings, setting
from despur.terms.base import Context, Step, Term

Estimator = Literal["weighted", "scaled"]


@dataclass(frozen=True, kw_only=True)
class DecorrelationSettings(Settings):
    rff_multiplier: int = setting(4, "Random Fourier features per encoder feature.", ge=1, le=64)
    estimator: Estimator = setting("weighted", "The covariance of U under w, or that of w·U.")
    weights: Literal["global", "batch"] = setting(
        "global", "One weight per training row, kept across epochs, or new ones for each batch."
    )
    lr: float = setting(0.01, "The weights' learning rate. At 0 they stay uniform.", ge=0)
    lr_decay: float = setting(1e-3, "The rate at step s is lr / (1 + lr_decay · s).", ge=0)
    steps: int = setting(20, "Steps on the weights for each batch.", ge=1, le=10_000)
    momentum: float = setting(0.9, "Momentum of those steps.", ge=0, lt=1)
    penalty: float = setting(0.3, "Weight of mean w² − 1, which keeps the weights spread.", ge=0)
    memory: float = setting(
        0.9, "For `batch` weights: the moving average's decay. At 0 there is none.", ge=0, lt=1
    )
    redraw: bool = setting(False, "Draw ω and φ anew at each step, not once per run.")
    control: Literal["none", "shuffled"] = setting(
        "none", "`shuffled` deals the same weights to the wrong rows."
    )

    def __post_init__(self) -> None:
        if self.estimator == "weighted" and self.penalty == 0:
            raise ValueError(
                "the `weighted` estimator needs a `penalty` above 0, or one row gets all weight"
            )


class CrossCovariance:
    """Σ over features i < j of ‖Cov(U_i, U_j)‖², as a function of the weights.

    Both estimators have the form C = Σ a_r u_r u_rᵀ − m mᵀ, with m = Σ b_r u_r over the rows r:
        weighted:  a = b = w / n
        scaled:    a = w² / (n − 1),  b = w / √(n (n − 1))
    C has (dk)² entries, so it is never formed. With G_i = U_i U_iᵀ for feature i, and G = Σ G_i,
        2 · sum = aᵀ (G ∘ G − Σ G_i ∘ G_i) a − 2 aᵀ Σ P_i ∘ Q_i + Σ (bᵀ P_i) (bᵀ Q_i)
    where P_i = G_i b, and Q_i = G b − P_i. These terms nearly cancel, hence fp64.

    A GPU waits for Python between small operations, so a call has as few as can be.
    """

    def __init__(self, u_ndk: Tensor, estimator: Estimator) -> None:
        u_ndk = u_ndk.double()
        self.scaled = estimator == "scaled"
        self.n, self.d, self.k = u_ndk.shape
        self.u_nf, self.u_dkn = u_ndk.flatten(1), u_ndk.permute(1, 2, 0).contiguous()
        outer_gn = (self.u_dkn[:, :, None] * self.u_dkn[:, None]).flatten(0, 2)
        self.pairs_nn = (self.u_nf @ self.u_nf.T).square().addmm(outer_gn.T, outer_gn, alpha=-1)

    def __call__(self, w_n: Tensor) -> tuple[Tensor, Tensor]:
        """The value, and its gradient with respect to w."""
        twice, by_shares_n = self.of_shares(w_n / self.n, w_n.new_zeros(()))
        return twice / 2, by_shares_n / self.n

    def of_shares(self, shares_n: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """Twice the value at shares w / n, plus spread · Σ shares²; and half of that's gradient."""
        n, root = self.n, math.sqrt(self.n / (self.n - 1))
        b_n = shares_n * root if self.scaled else shares_n
        a_n = b_n.square() * n if self.scaled else shares_n
        m_d1k = self.u_nf.T.mv(b_n).view(self.d, 1, self.k)
        p_dn = torch.bmm(m_d1k, self.u_dkn)[:, 0]
        q_dn = p_dn.sum(0) - p_dn
        by_a_n = (p_dn * q_dn).sum(0).addmv(self.pairs_nn, a_n, beta=-1)
        pull_d1k = m_d1k * (q_dn @ b_n)[:, None, None]
        pull_f = pull_d1k.baddbmm((q_dn * a_n)[:, None], self.u_dkn.mT, alpha=-1).flatten()
        # Euler's identity gives the value from the gradients by a and by b, of which this is half.
        if self.scaled:
            by_a_n, by_b_n = by_a_n.add(spread, alpha=1 / (n * root**2)), self.u_nf @ pull_f
            halved_n = by_a_n.sub(spread, alpha=0.5 / (n * root**2))
            return a_n @ by_a_n + b_n @ by_b_n, by_b_n.addcmul(halved_n, b_n, value=n) * (2 * root)
        by_a_n = by_a_n.addcmul(shares_n, spread)
        both_n = by_a_n.addmv(self.u_nf, pull_f)
        return shares_n @ both_n, by_a_n.lerp(both_n, 2)


def fourier_features(z_nd: Tensor, omega_dk: Tensor, phase_dk: Tensor) -> Tensor:
    return math.sqrt(2) * torch.cos(z_nd[..., None] * omega_dk + phase_dk)


def sample_weights(logits_n: Tensor) -> Tensor:
    """n times the softmax, written so that equal logits give exactly 1."""
    scores_n = (logits_n - logits_n.max()).exp()
    return scores_n / scores_n.mean()


def solve(
    covariance: CrossCovariance,
    logits_n: Tensor,
    fixed_m: Tensor,
    settings: DecorrelationSettings,
    lr: float,
) -> tuple[Tensor, Tensor]:
    """Descends on the first n rows' logits, while the m rows after them keep their weights.

    Returns the new logits, and the cross-covariance at uniform weights.
    """
    n, rows = len(logits_n), covariance.n
    uniform, _ = covariance(logits_n.new_ones(rows))
    if lr == 0:
        return logits_n, uniform
    # The objective is taken times `rows`, so that a row's gradient doesn't shrink as they grow.
    # That factor, and the division by `uniform`, are moved into the rate.
    scale = rows / uniform.clamp_min(1e-12)
    spread, fixed_m = 2 * settings.penalty * rows**2 / scale, fixed_m / rows

    def objective(at_n: Tensor) -> tuple[Tensor, Tensor]:
        own_n = at_n.softmax(0)
        shares_n = own_n * (n / rows) if len(fixed_m) else own_n
        all_n = torch.cat([shares_n, fixed_m]) if len(fixed_m) else own_n
        twice, by_n = covariance.of_shares(all_n, spread)
        by_n = by_n[:n] * shares_n
        return twice, by_n.addcmul(own_n, by_n.sum(), value=-1)

    start, gradient_n = objective(logits_n)
    velocity_n, rate = torch.zeros_like(logits_n), lr * scale
    for _ in range(settings.steps):
        velocity_n = gradient_n.add(velocity_n, alpha=settings.momentum)
        next_n = logits_n.addcmul(velocity_n, rate, value=-1)
        value, next_gradient_n = objective(next_n)
        kept = value <= start
        logits_n, gradient_n = next_n.where(kept, logits_n), next_gradient_n.where(kept, gradient_n)
        velocity_n, rate = velocity_n * kept, rate.where(kept, rate / 2)
    return logits_n, uniform


class Decorrelation(Term[DecorrelationSettings]):
    settings_type = DecorrelationSettings
    needs = frozenset({"several_rows", "whole_rows"})

    omega_dk: Tensor
    phase_dk: Tensor
    logits: Tensor
    memory_nd: Tensor
    memory_weights_n: Tensor

    def __init__(self, settings: DecorrelationSettings, context: Context) -> None:
        super().__init__(settings, context)
        shape = (context.model.width, settings.rff_multiplier)
        kept = context.train_rows if settings.weights == "global" else 0
        self.remembers = settings.weights == "batch" and settings.memory > 0
        self.register_buffer("omega_dk", torch.randn(shape))
        self.register_buffer("phase_dk", torch.rand(shape) * 2 * math.pi)
        self.register_buffer("logits", torch.zeros(kept, dtype=torch.float64))
        self.register_buffer("memory_nd", torch.zeros(context.batch_size, shape[0]))
        self.register_buffer("memory_weights_n", torch.ones(context.batch_size).double())

    @torch.no_grad()
    def row_weights(self, step: Step) -> Tensor:
        settings, z_nd = self.settings, step.output.features_nd
        if settings.redraw:
            self.omega_dk.normal_()
            self.phase_dk.uniform_(0, 2 * math.pi)
        m = len(z_nd) if self.remembers and step.batch_number else 0
        fixed_m = self.memory_weights_n[:m]
        rows = torch.cat([z_nd, self.memory_nd[:m]])
        u_ndk = fourier_features(rows, self.omega_dk, self.phase_dk)
        covariance = CrossCovariance(u_ndk, settings.estimator)

        lr = settings.lr / (1 + settings.lr_decay * step.number)
        if settings.weights == "global":
            rows_n = step.batch.send(step.batch.rows_n)
            logits_n, before = solve(covariance, self.logits[rows_n], fixed_m, settings, lr)
            _, once = np.unique(step.batch.rows_n, return_index=True)
            # Another term may have drawn a row twice, and then its first weight is kept.
            kept = step.batch.send(once) if len(once) < len(z_nd) else slice(None)
            self.logits.index_copy_(0, rows_n[kept], logits_n[kept])
        else:
            logits_n, before = solve(
                covariance, fixed_m.new_zeros(len(z_nd)), fixed_m, settings, lr
            )
        w_n = sample_weights(logits_n)

        pairs = max(1, math.comb(z_nd.shape[1], 2))
        after, _ = covariance(torch.cat([w_n, fixed_m]))
        self.context.log("covariance_uniform", before / pairs)
        self.context.log("covariance_weighted", after / pairs)
        self.context.log("effective_sample_size", w_n.sum().square() / w_n.square().sum())
        if self.remembers:
            share = max(1 - settings.memory, 1 / (step.batch_number + 1))
            self.memory_nd.lerp_(z_nd, share)
            self.memory_weights_n.lerp_(w_n, share)
        if settings.control == "shuffled":
            # Along a random cycle, so that no row keeps its own weight.
            order_n = torch.rand_like(w_n).argsort()
            w_n = w_n.index_copy(0, order_n, w_n[order_n.roll(1)])
        return w_n.float()

    def warnings(self, curves: Mapping[str, Sequence[float]]) -> list[str]:
        sizes = curves["effective_sample_size"]
        share = sum(sizes) / len(sizes) / self.context.batch_size
        if share > 0.99 and self.settings.lr > 0:
            return ["the sample weights stayed almost uniform; raise its lr or lower its penalty"]
        if share < 0.2:
            return ["the sample weights piled onto a few rows; lower its lr or raise its penalty"]
        return []


TERM = Decorrelation
