"""Makes [CLS] keep the information of the salient tokens (DePro, section 3.2).

A token's saliency is the ℓ2 norm of the task loss's gradient at its embedding T (equation 12). Each
row keeps its most salient tokens, and the loss gains (equation 14, as a mean over the n rows)

    − alpha · (1 / n) · Σ over rows i, and their kept tokens j, of InfoNCE(T_ij; Z_i)
    InfoNCE(T_ij; Z_i) = s(T_ij, Z_i) − log( (1 / n) · Σ over rows r of exp s(T_ij, Z_r) )

The paper doesn't describe the scorer s. Ours projects each side to `scorer_width` features and
takes their scaled dot product. A token's negatives are the other rows' Z, never its own row's
tokens. A row keeps `ratio` of its tokens, rounded, and at least one; special tokens never count.

`tokens: frozen` is ours. It takes T where the frozen layers end, so that a step needs no pass
through them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from despur.data.batches import Batch
from despur.errors import InputError
from despur.settings import Settings, setting
from despur.terms.base import Context, Need, Step, Term


@dataclass(frozen=True, kw_only=True)
class PurificationSettings(Settings):
    ratio: float = setting(0.7, "Share of each row's tokens kept as salient.", gt=0, le=1)
    alpha: float = setting(1e-4, "Weight of the InfoNCE term.", ge=0)
    scorer_width: int = setting(
        64, "Features in which tokens and rows are compared.", ge=1, le=8192
    )
    tokens: Literal["embeddings", "frozen"] = setting(
        "embeddings", "T is the embedding layer's output, or the frozen layers'.", added=True
    )


def saliency(losses_n: Tensor, embedded_td: Tensor) -> Tensor:
    """One more backward pass, to T alone. It leaves no gradient in the parameters."""
    (gradient_td,) = torch.autograd.grad(losses_n.sum(), embedded_td, retain_graph=True)
    return gradient_td.float().square().sum(-1).sqrt()


def most_salient(saliency_t: Tensor, batch: Batch, ratio: float) -> tuple[Tensor, Tensor]:
    """The kept tokens' places in the batch, and the row of each."""
    counts_nl = batch.real_nl & ~np.isin(batch.ids_t, batch.special_ids)[batch.token_nl]
    available_n = counts_nl.sum(1)
    kept_n = np.minimum(available_n, np.maximum(1, np.floor(ratio * available_n + 0.5 + 1e-9)))
    rows_m, ranks_m = map(batch.send, np.nonzero(np.arange(counts_nl.shape[1]) < kept_n[:, None]))
    saliency_nl = batch.pad(saliency_t).masked_fill(batch.send(~counts_nl), -math.inf)
    ranked_nl = saliency_nl.argsort(dim=1, descending=True, stable=True)
    return batch.send(batch.starts_n)[rows_m] + ranked_nl[rows_m, ranks_m], rows_m


def info_nce(scores_mn: Tensor, rows_m: Tensor) -> Tensor:
    """Each kept token's bound, which is at most log n."""
    return math.log(scores_mn.shape[1]) - F.cross_entropy(scores_mn, rows_m, reduction="none")


class Purification(Term[PurificationSettings]):
    settings_type = PurificationSettings
    needs = frozenset({"several_rows", "saliency"})

    @classmethod
    def needs_with(cls, settings: PurificationSettings) -> frozenset[Need]:
        frozen = settings.tokens == "frozen"
        return cls.needs - {"saliency"} | {"frozen_saliency"} if frozen else cls.needs

    def __init__(self, settings: PurificationSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._frozen, model = settings.tokens == "frozen", context.model
        self.token_side = nn.Linear(
            model.width if self._frozen else model.embedding_width, settings.scorer_width
        )
        self.row_side = nn.Linear(context.model.width, settings.scorer_width, bias=False)

    def trained_with_head(self) -> Iterable[Tensor]:
        return self.parameters()

    def scores(self, tokens_md: Tensor, features_nd: Tensor) -> Tensor:
        # (A·T + a)·Z', grouped so that the many tokens are multiplied by one narrow matrix.
        rows_nh = self.row_side(features_nd) / math.sqrt(self.settings.scorer_width)
        return F.linear(tokens_md, rows_nh @ self.token_side.weight, rows_nh @ self.token_side.bias)

    def penalty(self, step: Step) -> Tensor:
        embedded_td = step.output.frozen_td if self._frozen else step.output.embedded_td
        if embedded_td is None:
            raise InputError(
                "purification with `tokens: frozen` needs some layers frozen and some trained, by "
                "train.top_layers, without train.frozen_dropout"
            )
        saliency_t = saliency(step.losses_n, embedded_td)
        tokens_m, rows_m = most_salient(saliency_t, step.batch, self.settings.ratio)
        scores_mn = self.scores(embedded_td.float(), step.output.features_nd)
        total = info_nce(scores_mn.index_select(0, tokens_m), rows_m).sum()
        self.context.log("info_nce", total / max(1, len(rows_m)))
        return -self.settings.alpha * total / len(step.batch)


TERM = Purification
