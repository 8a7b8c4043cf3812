"""Scores each kept span i against earlier ones j, coarse to fine (Lee et al. 2018).

    s_c(i, j) = p_i · W p_j + a prior for their distance + a prior for their matching words
    s_a(i, j) = v · gelu(A g_i + B g_j + C (p_i ∘ p_j) + the embeddings of φ(i, j))
    s(i, j)   = s_m(i) + s_m(j) + s_c(i, j) + s_a(i, j)

p is a projection of g. φ is the distance in spans and in sentences, whether the speaker is the same
and whether j holds i; with `word_features`, also which words match and the two kinds of word. Only
each span's best antecedents by s_m(j) + s_c get s_a. They are found a block of spans at a time and
without a gradient, so memory is linear in the number of spans.

In names, c counts a span's antecedents.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from despur.data.batches import Batch
from despur.data.coref.segments import KINDS
from despur.data.coref.words import Words
from despur.data.tokens import Integers, starts
from despur.models.coref.mentions import FEATURE_SCALE, take
from despur.targets.spans import SpanRanking

_BLOCK = 256
_DISTANCES = (0, 1, 2, 3, 4, 7, 15, 31, 63)
_BUCKETS = len(_DISTANCES) + 1
# By `_match`. A few hundred steps couldn't move a lone number this far from zero.
_MATCH_PRIOR = (0.0, 0.5, 1.0, 2.0)
_DISTANCE_PRIOR = -0.25


class Facts(NamedTuple):
    """What φ is made from, for some spans."""

    number: Tensor
    last: Tensor
    sentence: Tensor
    speaker: Tensor
    kind: Tensor
    first_form: Tensor
    last_form: Tensor
    spelling: Tensor

    @classmethod
    def of(cls, spans_m: Tensor, widths: int, batch: Batch, words: Words) -> "Facts":
        columns = [words.table_w[name] for name in ("sentence", "speaker", "kind", "form")]
        table_w4 = batch.send(np.column_stack(columns).astype(np.int64))
        first_m = spans_m // widths
        last_m = first_m + spans_m % widths
        sentence, speaker, kind, last_form = take(table_w4, last_m).unbind(1)
        # A span of several words that ends in a pronoun isn't one.
        kind = kind.masked_fill((last_m > first_m) & (kind > 1), 0)
        spelling = take(batch.send(words.spellings(widths).ravel()), spans_m)
        number = torch.arange(len(spans_m), device=spans_m.device)
        first_form = take(table_w4[:, 3], first_m)
        return cls(number, last_m, sentence, speaker, kind, first_form, last_form, spelling)


class Links(NamedTuple):
    antecedents_mc: Tensor
    scores_mc: Tensor
    """-∞ where a span has fewer than c antecedents."""


class AntecedentScorer(nn.Module):
    distances: Tensor

    def __init__(self, width: int, settings: SpanRanking) -> None:
        super().__init__()
        self.settings, size = settings, settings.hidden
        self.project = nn.Linear(3 * width, 3 * size)
        self.bilinear = nn.Linear(size, size, bias=False)
        self.product = nn.Linear(size, size, bias=False)
        self.score = nn.Linear(size, 1)
        self.distance_prior = nn.Parameter(torch.arange(_BUCKETS) * _DISTANCE_PRIOR)
        self._sizes = [_BUCKETS, _BUCKETS, 2, 2]
        if settings.word_features:
            self._sizes += [len(_MATCH_PRIOR), len(KINDS) ** 2]
            self.match_prior = nn.Parameter(torch.tensor([*_MATCH_PRIOR, 0, 0, 0, 0]))
        self.features = nn.Parameter(torch.randn(sum(self._sizes), size) * FEATURE_SCALE)
        self.register_buffer("distances", torch.tensor(_DISTANCES), persistent=False)

    def forward(
        self, vectors: Tensor, mention_m: Tensor, facts: Facts, kept_b: Integers, batch: Batch
    ) -> Links:
        anaphor_mh, antecedent_mh, p_mh = self.project(vectors).chunk(3, dim=1)
        query_mh = self.bilinear(p_mh) * p_mh.shape[1] ** -0.5
        earliest = np.repeat(starts(kept_b), kept_b)
        count = min(self.settings.antecedents, int(kept_b.max()))
        earliest_m1 = batch.send(earliest[:, None])
        j_mc = self._best(query_mh, p_mh, mention_m, facts, earliest, earliest_m1, count)

        i, j = Facts(*(f[:, None] for f in facts)), Facts(*(take(f, j_mc) for f in facts))
        p_mch = take(p_mh, j_mc)
        coarse_mc = (p_mch @ query_mh[:, :, None])[..., 0] + self._priors(i, j)
        hidden_mch = self.product(p_mh[:, None] * p_mch) + self._phi(i, j) @ self.features
        hidden_mch = hidden_mch + anaphor_mh[:, None] + take(antecedent_mh, j_mc)
        scores_mc = mention_m[:, None] + take(mention_m, j_mc) + coarse_mc
        scores_mc = scores_mc + self.score(F.gelu(hidden_mch))[..., 0]
        return Links(j_mc, scores_mc.masked_fill(_barred(i, j, earliest_m1), -torch.inf))

    @torch.no_grad()
    def _best(
        self,
        query_mh: Tensor,
        p_mh: Tensor,
        mention_m: Tensor,
        facts: Facts,
        earliest: Integers,
        earliest_m1: Tensor,
        count: int,
    ) -> Tensor:
        best = []
        for start in range(0, len(earliest), _BLOCK):
            block = slice(start, start + _BLOCK)
            end = max(min(start + _BLOCK, len(earliest)), count)
            reach = slice(min(int(earliest[start]), end - count), end)
            i, j = Facts(*(f[block, None] for f in facts)), Facts(*(f[None, reach] for f in facts))
            scores = query_mh[block] @ p_mh[reach].T + mention_m[reach] + self._priors(i, j)
            scores.masked_fill_(_barred(i, j, earliest_m1[block]), -torch.inf)
            best.append(scores.topk(count, sorted=False).indices + reach.start)
        return torch.cat(best)

    def _priors(self, i: Facts, j: Facts) -> Tensor:
        priors = take(self.distance_prior, torch.bucketize(i.number - j.number, self.distances))
        if self.settings.word_features:
            # Two pronouns that match say much less than two names.
            row = (i.kind > 1) * len(_MATCH_PRIOR)
            priors = priors + take(self.match_prior, row + _match(i, j))
        return priors

    def _phi(self, i: Facts, j: Facts) -> Tensor:
        """Each feature one-hot, so that one product sums their embeddings."""
        values = [
            torch.bucketize(i.number - j.number, self.distances),
            torch.bucketize(i.sentence - j.sentence, self.distances),
            (i.speaker == j.speaker).long(),
            (i.last <= j.last).long(),
        ]
        if self.settings.word_features:
            values += [_match(i, j), i.kind * len(KINDS) + j.kind]
        shifts = starts(np.array(self._sizes)).tolist()
        index = torch.stack([v + shift for v, shift in zip(values, shifts, strict=True)], dim=-1)
        return self.features.new_zeros(*index.shape[:2], len(self.features)).scatter_(2, index, 1.0)


def _match(i: Facts, j: Facts) -> Tensor:
    """3 if all words match, 2 if the last do, and 1 if one's first is the other's last."""
    crosswise = (i.first_form == j.last_form) | (i.last_form == j.first_form)
    return torch.where(i.last_form == j.last_form, 2 + (i.spelling == j.spelling), crosswise)


def _barred(i: Facts, j: Facts, earliest: Tensor) -> Tensor:
    return (j.number >= i.number) | (j.number < earliest)
