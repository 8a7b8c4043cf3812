"""The squared maximum mean discrepancy between two samples (Gretton et al. 2012), without bias.

    MMD² = mean over i ≠ j of k(x_i, x_j) + the same for y − 2 · mean over i, j of k(x_i, y_j)
    k(a, b) = mean over five widths s of exp(−‖a − b‖² / s)

Being unbiased, the estimate is negative about half the time when the two are alike.
"""

import torch
from torch import Tensor

WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)


def mmd(train_nd: Tensor, aux_md: Tensor, scale: float | None = None) -> Tensor:
    """The widths are multiples of `scale`: by default, the mean squared distance of two rows.

    An encoder then gains nothing by shrinking its features. That scale ignores which sample a row
    is from, so the estimate still averages zero when the two are alike.
    """
    n, m = len(train_nd), len(aux_md)
    if min(n, m) < 2:
        return train_nd.sum() * 0
    rows = torch.cat([train_nd, aux_md])
    # Rows of Z lie close together and far from the origin, where the differences would cancel.
    rows = rows - rows.mean(0)
    norms = rows.square().sum(1)
    squares = (norms[:, None] + norms - 2 * rows @ rows.T).clamp_min(0)
    squares = squares / (scale or squares.sum() / ((n + m) * (n + m - 1)) + 1e-12)
    kernel = torch.stack([(-squares / width).exp() for width in WIDTHS]).mean(0)
    within = [
        (k.sum() - k.diagonal().sum()) / (len(k) * (len(k) - 1))
        for k in (kernel[:n, :n], kernel[n:, n:])
    ]
    return within[0] + within[1] - 2 * kernel[:n, n:].mean()
