"""The terms' mathematics on plain tensors, for a training loop of your own.

Each function calls the code that a study's runs use. n counts rows, l positions and d features.
"""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import Tokens
from despur.stats import mmd as discrepancy
from despur.terms import alignment, decorrelation, purification

__all__ = ["critic_distance", "critic_loss", "decorrelation_weights", "mmd", "salient_information"]

Distance = Literal["js", "nonsaturating", "wasserstein"]
Critic = Callable[[Tensor], Tensor]

_SOLVER = decorrelation.DecorrelationSettings()


@torch.no_grad()
def decorrelation_weights(
    features: Tensor,
    *,
    rff_multiplier: int = _SOLVER.rff_multiplier,
    estimator: Literal["weighted", "scaled"] = _SOLVER.estimator,
    lr: float = _SOLVER.lr,
    steps: int = _SOLVER.steps,
    penalty: float = _SOLVER.penalty,
    generator: torch.Generator | None = None,
) -> Tensor:
    """A weight for each row of `features` (n × d), with mean 1, solved for this batch alone."""
    _check(features.ndim == 2 and len(features) > 1, "features must be n × d, with n above 1")
    _check(estimator in ("weighted", "scaled"), f"no estimator {estimator!r}")
    settings = decorrelation.DecorrelationSettings(
        estimator=estimator, steps=steps, penalty=penalty
    )
    shape = (features.shape[1], rff_multiplier)
    where = features.device if generator is None else generator.device
    omega = torch.randn(shape, generator=generator, device=where).to(features.device)
    phase = torch.rand(shape, generator=generator, device=where).to(features.device) * 2 * math.pi
    mapped = decorrelation.fourier_features(features.float(), omega, phase)
    start = features.new_zeros(len(features), dtype=torch.float64)
    covariance = decorrelation.CrossCovariance(mapped, estimator)
    logits, _ = decorrelation.solve(covariance, start, start[:0], settings, lr)
    return decorrelation.sample_weights(logits).float()


def salient_information(
    losses: Tensor,
    embedded: Tensor,
    mask: Tensor,
    features: Tensor,
    scorer: Callable[[Tensor, Tensor], Tensor],
    *,
    ratio: float = purification.PurificationSettings.ratio,
) -> Tensor:
    """Purification's InfoNCE bound, summed over each row's salient tokens and averaged over rows.

    `losses` (n) must have been computed from `embedded` (n × l × d). `mask` (n × l) is true at the
    tokens that may be kept. `scorer` takes m tokens and the n rows' `features`, and gives m × n.
    """
    _check(mask.shape == embedded.shape[:2], "mask must be n × l, like embedded's first two axes")
    _check(0 < ratio <= 1, "ratio must be above 0 and at most 1")
    n, length = mask.shape
    # A batch whose tokens are the mask itself, with 0 for a special token.
    ids = mask.bool().cpu().numpy().ravel().astype(np.int64)
    tokens = Tokens(ids, np.arange(n + 1) * length, np.full(n, length), (0,))
    batch = Batch.gather(tokens, np.arange(n), None, embedded.device)
    saliency = purification.saliency(losses, embedded).flatten()
    kept, rows = purification.most_salient(saliency, batch, ratio)
    return purification.info_nce(scorer(embedded.flatten(0, 1)[kept], features), rows).sum() / n


def critic_loss(
    critic: Critic,
    train: Tensor,
    aux: Tensor,
    *,
    distance: Distance = "js",
    gradient_penalty: float = alignment.AlignmentSettings.gradient_penalty,
) -> Tensor:
    """What the critic minimises. It scores each row of `train` and `aux` (n × d), both detached."""
    one, other = (
        alignment.Points(x.detach()[:, None], x.new_zeros(len(x), 1)) for x in (train, aux)
    )
    settings = _alignment(distance, gradient_penalty)
    return alignment.critic_loss(
        lambda p: critic(p.states_nld[:, 0]).flatten(), one, other, settings
    )


def critic_distance(
    critic: Critic, train: Tensor, aux: Tensor, *, distance: Distance = "js"
) -> Tensor:
    """What the encoder minimises, times beta."""
    return alignment.distance(critic(train).flatten(), critic(aux).flatten(), _alignment(distance))


def mmd(train: Tensor, aux: Tensor) -> Tensor:
    """The unbiased squared maximum mean discrepancy between the rows of `train` and of `aux`."""
    return discrepancy.mmd(train, aux)


def _alignment(distance: Distance, gradient_penalty: float = 0.0) -> alignment.AlignmentSettings:
    _check(distance in ("js", "nonsaturating", "wasserstein"), f"no distance {distance!r}")
    return alignment.AlignmentSettings(distance=distance, gradient_penalty=gradient_penalty)


def _check(holds: bool, cause: str) -> None:
    if not holds:
        raise ValueError(cause)
