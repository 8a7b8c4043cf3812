"""How far a model's outputs are from those that it should give."""

import torch.nn.functional as F
from torch import Tensor

from despur.targets.base import Target
from despur.targets.several_labels import SeveralLabels


def divergences(target: Target, wanted_nk: Tensor, outputs_nk: Tensor) -> Tensor:
    """Each row's KL(wanted ‖ given): over a softmax, or summed over the outputs' own sigmoids."""
    if isinstance(target, SeveralLabels):
        return sigmoid_divergences(wanted_nk, outputs_nk)
    given_nk, wanted_nk = outputs_nk.log_softmax(1), wanted_nk.log_softmax(1)
    return (wanted_nk.exp() * (wanted_nk - given_nk)).sum(1)


def sigmoid_divergences(wanted_nk: Tensor, outputs_nk: Tensor) -> Tensor:
    p_nk = wanted_nk.sigmoid()
    cross_nk = F.binary_cross_entropy_with_logits(outputs_nk, p_nk, reduction="none")
    entropy_nk = F.binary_cross_entropy_with_logits(wanted_nk, p_nk, reduction="none")
    return (cross_nk - entropy_nk).sum(1)
