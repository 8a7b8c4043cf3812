"""Cross-risk minimisation: finds groups where none are labelled, for another term to use.

Two twins each fit a random half of `train`, with a loss that is balanced over the classes. After
each step, a row's label flips to the prediction of the twin that doesn't train on it, with chance

    (p − 1/K) · K / (K − 1)

where p is that twin's confidence and K the number of classes. The twins so come to follow the
easiest pattern. A row's attribute is then whether either twin gets its true label wrong, in `train`
and in dev (Pezeshki et al. 2024). Of the rates in `_RATES`, the one that flips the most labels is
kept, unless it leaves a class empty.

The twins are linear layers on the pretrained encoder's mean state. The authors do so for images,
and for text fine-tune two whole encoders.
"""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from despur.settings import Settings, setting
from despur.terms.auxiliary.recipes import GROUP_FINDER, Probe, Recipe
from despur.terms.base import Term

_RATES = (1e-3, 3e-3, 1e-2, 3e-2)
_BATCH = 512


@dataclass(frozen=True, kw_only=True)
class XrmSettings(Settings):
    steps: int = setting(100, "The twins' training steps.", ge=1)


def train_twins(
    x_nd: Tensor, labels_n: Tensor, classes: int, steps: int, rate: float, seed: int
) -> tuple[Tensor, Tensor]:
    """The twins' weights (2 × d × classes), and the labels after the flips."""
    generator = torch.Generator().manual_seed(seed)
    twin_n, labels_n = torch.randint(2, labels_n.shape, generator=generator), labels_n.clone()
    weights_2dc = torch.zeros(2, x_nd.shape[1], classes, requires_grad=True)
    # Adam moves every weight alike, and the twins would then come to follow noise.
    optimiser = torch.optim.SGD([weights_2dc], rate, momentum=0.9)
    for _ in range(steps):
        rows = torch.randperm(len(x_nd), generator=generator)[:_BATCH]
        logits_2bc, y_b, each = x_nd[rows] @ weights_2dc, labels_n[rows], torch.arange(len(rows))
        own_bc, other_bc = logits_2bc[twin_n[rows], each], logits_2bc[1 - twin_n[rows], each]
        optimiser.zero_grad()
        (F.cross_entropy(own_bc, y_b, reduction="none") / y_b.bincount()[y_b]).sum().backward()
        optimiser.step()
        p_b, predicted_b = other_bc.detach().softmax(1).max(1)
        chance_b = (p_b - 1 / classes) * classes / (classes - 1)
        flips_b = torch.rand(len(rows), generator=generator) < chance_b
        labels_n[rows] = predicted_b.where(flips_b, y_b)
    return weights_2dc.detach(), labels_n


def worse_twin(
    states_md: Tensor, labels_m: Tensor, rows: int, classes: int, seed: int, *, steps: int
) -> Tensor:
    """For each row, the logits of a twin that gets it wrong, if one does. They train on `rows`."""
    train_nd, labels_n = states_md[:rows], labels_m[:rows]
    x_md = (states_md - train_nd.mean(0)) / train_nd.std(0).clamp_min(1e-6)
    x_md = F.pad(x_md, (0, 1), value=1)

    def merit(twins: tuple[Tensor, Tensor]) -> tuple[int, int]:
        return len(twins[1].unique()), int((twins[1] != labels_n).sum())

    tried = (train_twins(x_md[:rows], labels_n, classes, steps, rate, seed) for rate in _RATES)
    one_mc, other_mc = x_md @ max(tried, key=merit)[0]
    return torch.where((one_mc.argmax(1) != labels_m)[:, None], one_mc, other_mc)


class Xrm(Term[XrmSettings]):
    settings_type = XrmSettings
    needs = frozenset({"class_labels", "infers_groups"})

    @classmethod
    def recipes(cls, settings: XrmSettings, train_rows: int) -> dict[str, Recipe]:
        fit = partial(worse_twin, steps=settings.steps)
        return {GROUP_FINDER: Probe(name=f"xrm {settings.steps}", fit=fit)}


TERM = Xrm
