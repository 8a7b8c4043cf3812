"""Scores every span as a mention, and keeps the best of each document.

    g      = [x before, x first, Σ softmax(a·x) x over the span, x last, x after]
    s_m(g) = v · gelu(W g + the width's embedding)

x is a word's state. The two neighbours are ours: they help a small encoder to find boundaries.
Only the kept spans have a gradient, so all the others are scored without ever forming g. Spans
that cross each other may both be kept, since telling them apart would make a GPU wait for the host;
prediction drops the lesser.

In names, m counts the spans that are kept, and h hidden features.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from despur.data.batches import Batch
from despur.data.coref.segments import KINDS, SHAPES
from despur.data.coref.words import Words
from despur.data.tokens import Integers, ranges, starts
from despur.models.packed.attention import dropout
from despur.targets.spans import SpanRanking

FEATURE_SCALE = 0.3
"""The spread of a new feature's embedding, large enough to count from the first step."""


@dataclass(frozen=True)
class WordStates:
    own_wd: Tensor
    before_wd: Tensor
    """The previous word's state, or zeros at the start of a sentence."""
    after_wd: Tensor
    weight_w: Tensor
    """a·x, the logit of being a span's head."""


class MentionScorer(nn.Module):
    def __init__(self, width: int, settings: SpanRanking) -> None:
        super().__init__()
        self.settings = settings
        self.headness = nn.Linear(width, 1, bias=False)
        self.hidden = nn.Linear(5 * width, settings.hidden)
        self.widths = nn.Parameter(torch.randn(settings.max_width, settings.hidden) * FEATURE_SCALE)
        self.score = nn.Linear(settings.hidden, 1)
        if settings.word_features:
            self.looks = nn.Parameter(torch.randn(len(SHAPES) * len(KINDS), width) * FEATURE_SCALE)

    def read(self, states_td: Tensor, batch: Batch, words: Words) -> WordStates:
        """A word's state is the mean of its first token's and its last's."""
        table_w = words.table_w
        first_wd, last_wd = (
            states_td.index_select(0, batch.send(table_w[end].astype(np.int64)))
            for end in ("first", "last")
        )
        own_wd = (first_wd + last_wd) / 2
        if self.settings.word_features:
            look_w = table_w["shape"].astype(np.int64) * len(KINDS) + table_w["kind"]
            own_wd = own_wd + F.embedding(batch.send(look_w), self.looks)
        own_wd = dropout(own_wd, self.settings.dropout if self.training else 0.0)
        joined = batch.send((np.diff(table_w["sentence"]) == 0).astype(np.float32)[:, None])
        before_wd = F.pad(own_wd[:-1] * joined, (0, 0, 1, 0))
        after_wd = F.pad(own_wd[1:] * joined, (0, 0, 0, 1))
        return WordStates(own_wd, before_wd, after_wd, self.headness(own_wd)[:, 0])

    @torch.no_grad()
    def score_all(self, x: WordStates, widths: int) -> Tensor:
        """Every span's score (w × k). W is linear, so it can apply before words are pooled."""
        before, first, inside, last, after = self.hidden.weight.chunk(5, dim=1)
        opens_wh = F.linear(x.before_wd, before, self.hidden.bias) + F.linear(x.own_wd, first)
        closes_wh = F.linear(x.own_wd, last) + F.linear(x.after_wd, after)
        inside_wh = F.linear(x.own_wd, inside)
        scores_kw = x.weight_w.new_zeros(widths, len(x.weight_w))
        pooled, total = inside_wh, x.weight_w
        for k in range(widths):
            if k:
                # The softmax over one more word, from that over the words so far.
                total = torch.logaddexp(total[:-1], x.weight_w[k:])
                pooled = pooled[:-1].lerp(inside_wh[k:], (x.weight_w[k:] - total).exp()[:, None])
            hidden = (opens_wh[: len(pooled)] + closes_wh[k:]).add_(pooled).add_(self.widths[k])
            scores_kw[k, : len(pooled)] = F.gelu(hidden) @ self.score.weight[0]
        return scores_kw.T + self.score.bias

    def forward(self, x: WordStates, spans_m: Tensor, widths: int) -> tuple[Tensor, Tensor]:
        """These spans' scores, and their vectors without the neighbours (m × 3d)."""
        first_m, extra_m = spans_m // widths, spans_m % widths
        last_m, steps_k = first_m + extra_m, torch.arange(widths, device=spans_m.device)
        words_mk = torch.minimum(first_m[:, None] + steps_k, last_m[:, None])
        weights_mk = take(x.weight_w, words_mk).masked_fill(steps_k > extra_m[:, None], -torch.inf)
        pooled_md = (weights_mk.softmax(1)[:, None] @ take(x.own_wd, words_mk))[:, 0]
        inside = [take(x.own_wd, first_m), pooled_md, take(x.own_wd, last_m)]
        whole = torch.cat([take(x.before_wd, first_m), *inside, take(x.after_wd, last_m)], dim=1)
        hidden_mh = F.gelu(self.hidden(whole) + take(self.widths, extra_m))
        width = pooled_md.shape[1]
        return self.score(hidden_mh)[:, 0], whole[:, width:-width]


def prune(
    scores_wk: Tensor, candidates_wk: NDArray[np.bool_], batch: Batch, words: Words, share: float
) -> tuple[Tensor, Integers]:
    """The best spans of each document in the order of the text, and how many each has."""
    counts_b = np.add.reduceat(candidates_wk.sum(1), starts(words.sizes_b))
    kept_b = np.minimum(counts_b, np.ceil(share * words.sizes_b - 1e-9).astype(np.int64).clip(1))
    spans = batch.send(np.flatnonzero(candidates_wk))
    order = take(scores_wk.flatten(), spans).argsort(descending=True, stable=True)
    if len(counts_b) > 1:
        documents = batch.send(np.repeat(np.arange(len(counts_b)), counts_b))
        order = take(order, take(documents, order).argsort(stable=True))
    best = take(order, batch.send(ranges(starts(counts_b), kept_b)))
    return take(spans, best.sort().values), kept_b


def take(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, whose backward pass is faster this way."""
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])
