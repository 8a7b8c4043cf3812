"""Small convex fits, made once before a run: logistic regression, and the two calibrations.

    temperature  softmax(log b / t)
    dirichlet    softmax(W log b + a)

Each minimises the summed cross-entropy plus half the squared distance of its parameters from "no
change". That keeps them finite where the rows are separable or a class never occurs. scikit-learn's
logistic regression would leave the bias unpenalised, and drop a class that has no rows.
"""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Calibration = Literal["none", "temperature", "dirichlet"]


def calibrated(log_b_nc: Tensor, labels_n: Tensor, fitted_n: Tensor, kind: Calibration) -> Tensor:
    """Every row's new log probabilities. Only the labels of the rows `fitted_n` are read."""
    if kind == "none":
        return log_b_nc
    classes = log_b_nc.shape[1]

    def logits(x_nc: Tensor, theta: Tensor) -> Tensor:
        return x_nc * theta.exp() if kind == "temperature" else x_nc + affine(x_nc, theta)

    shape = () if kind == "temperature" else (classes + 1, classes)
    theta = _fit(logits, shape, log_b_nc[fitted_n], labels_n[fitted_n])
    return logits(log_b_nc.double(), theta).log_softmax(1).float()


def logistic_regression(x_nf: Tensor, labels_n: Tensor, fitted_n: Tensor, classes: int) -> Tensor:
    """Every row's logits."""
    theta = _fit(affine, (x_nf.shape[1] + 1, classes), x_nf[fitted_n], labels_n[fitted_n])
    return affine(x_nf.double(), theta).float()


def affine(x_nf: Tensor, theta: Tensor) -> Tensor:
    """The last row of θ is the bias."""
    return x_nf @ theta[..., :-1, :] + theta[..., -1:, :]


def _fit(
    logits: Callable[[Tensor, Tensor], Tensor], shape: tuple[int, ...], x_nf: Tensor, y_n: Tensor
) -> Tensor:
    theta, x_nf = torch.zeros(shape, dtype=torch.float64, requires_grad=True), x_nf.double()
    optimiser = torch.optim.LBFGS(
        [theta], max_iter=500, tolerance_change=1e-12, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        total = F.cross_entropy(logits(x_nf, theta), y_n, reduction="sum")
        loss = (total + theta.square().sum() / 2) / max(1, len(y_n))
        (theta.grad,) = torch.autograd.grad(loss, theta)
        return loss.detach()

    optimiser.step(objective)
    return theta.detach()
