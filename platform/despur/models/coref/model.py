"""End-to-end coreference by ranking spans (Lee et al. 2017), on any encoder.

Each kept span i chooses an antecedent j by a softmax over s(i, j), in which having none scores 0.
A document's loss is the negative marginal log-likelihood of the right choices, summed over spans:

    − Σ_i log Σ_{j in i's cluster} P(j | i)

To that we add `mention_loss` times the logistic loss of s_m, over the kept spans and the true
mentions. Without it the first pruning is random, and learning starts slowly.

The encoder's rows are segments. Each holds the loss of the spans that start in it, scaled so that
their mean is the mean over documents.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from despur.data.batches import Batch
from despur.data.coref.documents import Resolved
from despur.data.coref.words import Words
from despur.data.tokens import Integers
from despur.models.base import Model, Output
from despur.models.coref.antecedents import AntecedentScorer, Facts, Links
from despur.models.coref.decoding import Choices, decode
from despur.models.coref.mentions import MentionScorer, prune, take
from despur.models.hardware import Precision
from despur.targets.spans import Spans

HEAD = "coreference."
SETTINGS = HEAD + "settings"
"""Among the weights, the head's settings as JSON, so that the weights alone can be exported."""


@dataclass(frozen=True)
class Ranked:
    widths: int
    kept_b: Integers
    spans_m: Tensor
    mention_m: Tensor
    links: Links
    clusters_m: Tensor
    true_spans: Tensor
    true_scores: Tensor


class CoreferenceModel(Model):
    def __init__(self, encoder: Model, target: Spans, device: torch.device) -> None:
        """`encoder` is a model without a head."""
        settings = self.settings = target.head
        self.encoder, self.target = encoder, target
        self.prefix, self.width = encoder.prefix, encoder.width
        self.embedding_width, self.precision = encoder.embedding_width, encoder.precision
        self.mentions = MentionScorer(self.width, settings)
        self.antecedents = AntecedentScorer(self.width, settings)
        parts = {"mentions": self.mentions, "antecedents": self.antecedents}
        self.head = nn.ModuleDict(parts).to(device)
        self.parameters = encoder.parameters | dict(self.head.named_parameters(HEAD[:-1]))

    def whole(self, batch: Batch) -> Output:
        """Only encodes, which is all that a critic needs."""
        self.encoder.differentiable_embeddings = self.differentiable_embeddings
        self.encoder.differentiable_frozen = self.differentiable_frozen
        output = self.encoder(batch)
        return replace(output, states=cache(output.states))

    def losses(self, output: Output, batch: Batch) -> Tensor:
        ranked, words = self.rank(output, batch), _words(batch)
        clusters_m, (antecedents_mc, scores_mc) = ranked.clusters_m, ranked.links
        right_mc = (take(clusters_m, antecedents_mc) == clusters_m[:, None]) & (
            scores_mc > -torch.inf
        )
        right_mc &= clusters_m[:, None] >= 0
        right = torch.cat([~right_mc.any(1, keepdim=True), right_mc], dim=1)
        scores = F.pad(scores_mc, (1, 0))
        kept_m = scores.logsumexp(1) - scores.masked_fill(~right, -torch.inf).logsumexp(1)

        weight = self.settings.mention_loss
        kept_m = kept_m + weight * F.softplus(ranked.mention_m) * (clusters_m < 0)
        losses = torch.cat([kept_m, weight * F.softplus(-ranked.true_scores)])
        first = torch.cat([ranked.spans_m, ranked.true_spans]) // ranked.widths
        segments = take(batch.send(words.table_w["segment"].astype(np.int64)), first)
        losses_n = losses.new_zeros(len(batch)).index_add(0, segments, losses)
        return losses_n * (len(batch) / len(words.rows_b))

    def rank(self, output: Output, batch: Batch) -> Ranked:
        words, settings = _words(batch), self.settings
        candidates_wk = words.candidates(settings.max_width)
        widths, clusters = candidates_wk.shape[1], words.clusters(candidates_wk).ravel()
        x = self.mentions.read(output.states(), batch, words)
        scores_wk = self.mentions.score_all(x, widths)
        spans_m, kept_b = prune(scores_wk, candidates_wk, batch, words, settings.spans_per_word)

        true_spans, m = batch.send(np.flatnonzero(clusters >= 0)), len(spans_m)
        scores, vectors = self.mentions(x, torch.cat([spans_m, true_spans]), widths)
        facts = Facts.of(spans_m, widths, batch, words)
        links = self.antecedents(vectors[:m], scores[:m], facts, kept_b, batch)
        clusters_m = take(batch.send(clusters), spans_m)
        return Ranked(
            widths, kept_b, spans_m, scores[:m], links, clusters_m, true_spans, scores[m:]
        )

    def predict(self, batches: Iterable[Batch]) -> list[Resolved | None]:
        """None for a document whose scores aren't finite."""
        by_row: dict[int, Resolved | None] = {}
        for batch in batches:
            ranked, words = self.rank(self(batch), batch), _words(batch)
            spans_m, *rest = (
                t.cpu().numpy() for t in (ranked.spans_m, ranked.mention_m, *ranked.links)
            )
            first_m = spans_m // ranked.widths
            choices = Choices(ranked.kept_b, first_m, first_m + spans_m % ranked.widths, *rest)
            resolved = decode(choices, words, singletons=self.settings.singletons)
            by_row.update(zip(words.rows_b.tolist(), resolved, strict=True))
        return [by_row[row] for row in sorted(by_row)]

    def all_finite(self, outputs: list[Resolved | None]) -> bool:
        return None not in outputs

    def weights(self) -> dict[str, Tensor]:
        """The encoder's are under the names that the library's bare encoder uses."""
        text = bytearray(json.dumps(asdict(self.settings)).encode())
        weights = {n.removeprefix(self.prefix): t for n, t in self.encoder.weights().items()}
        weights |= self.head.state_dict(prefix=HEAD)
        return weights | {SETTINGS: torch.frombuffer(text, dtype=torch.uint8)}

    @contextmanager
    def evaluating(self, precision: Precision | None = None) -> Iterator[None]:
        self.head.eval()
        try:
            with self.encoder.evaluating(precision), super().evaluating(precision):
                yield
        finally:
            self.head.train()


def _words(batch: Batch) -> Words:
    assert batch.words is not None
    return batch.words
