"""Turns the scores of each span's antecedents into clusters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from despur.data.coref.documents import Resolved, Span, linked, ordered
from despur.data.coref.words import Words
from despur.data.tokens import Integers, starts


class Choices(NamedTuple):
    kept_b: Integers
    first_m: Integers
    last_m: Integers
    mention_m: NDArray[np.float32]
    antecedents_mc: Integers
    scores_mc: NDArray[np.float32]


def decode(choices: Choices, words: Words, *, singletons: bool) -> Iterator[Resolved | None]:
    """For each document. A span without a link is a singleton if its own score is above 0."""
    kept_b, first_m, last_m, mention_m, antecedents_mc, scores_mc = choices
    best_m = scores_mc.max(1)
    roots = _roots(antecedents_mc, scores_mc)
    used_m = np.bincount(roots)[roots] > 1
    if singletons:
        used_m |= mention_m > 0
    begins_b = starts(kept_b)
    finite_b = np.logical_and.reduceat(np.isfinite(mention_m) & (best_m < np.inf), begins_b)
    shift_m = np.repeat(starts(words.sizes_b), kept_b)
    spans = list(zip((first_m - shift_m).tolist(), (last_m - shift_m).tolist(), strict=True))
    used, scores, links = used_m.tolist(), mention_m.tolist(), _probed(choices, words)

    for begin, count, finite, link in zip(begins_b, kept_b, finite_b, links, strict=True):
        clusters: dict[int, list[Span]] = {}
        extents = _Extents()
        mentions = (i for i in range(begin, begin + count) if used[i])
        for i in sorted(mentions, key=lambda i: -scores[i]):
            if extents.admit(*spans[i]):
                clusters.setdefault(roots[i], []).append(spans[i])
        entities = ordered(clusters.values())
        yield Resolved(entities if singletons else linked(entities), link) if finite else None


def _roots(antecedents_mc: Integers, scores_mc: NDArray[np.float32]) -> list[int]:
    """The first span of each span's cluster.

    Lee et al. follow the best single link. But the loss is content with probability that is spread
    over a cluster's mentions, so a span joins the cluster with most in all, if that beats none.
    """
    with np.errstate(invalid="ignore"):
        top_m = scores_mc.max(1).clip(0)
        odds_mc, alone_m = np.exp(scores_mc - top_m[:, None]), np.exp(-top_m)
    roots = list(range(len(scores_mc)))
    for i in np.flatnonzero(odds_mc.sum(1) > alone_m).tolist():
        totals: dict[int, float] = {}
        for j, odds in zip(antecedents_mc[i].tolist(), odds_mc[i].tolist(), strict=True):
            totals[roots[j]] = totals.get(roots[j], 0.0) + odds
        if totals[best := max(totals, key=totals.__getitem__)] > alone_m[i]:
            roots[i] = best
    return roots


class _Extents:
    """Admits spans unless they cross an earlier one. One may hold another."""

    def __init__(self) -> None:
        self._latest_end: dict[int, int] = {}
        self._earliest_start: dict[int, int] = {}

    def admit(self, first: int, last: int) -> bool:
        for word in range(first, last):
            if self._latest_end.get(word + 1, last) > last:
                return False
            if self._earliest_start.get(word, first) < first:
                return False
        self._latest_end[first] = max(last, self._latest_end.get(first, last))
        self._earliest_start[last] = min(first, self._earliest_start.get(last, first))
        return True


def _probed(choices: Choices, words: Words) -> list[float | None]:
    """The score of each document's probe, if pruning kept it."""
    wanted = np.repeat(words.probes_b4, choices.kept_b, axis=0)
    spans_m2 = np.column_stack([choices.first_m, choices.last_m])
    antecedent_m, anaphor_m = ((spans_m2 == wanted[:, i : i + 2]).all(1) for i in (0, 2))
    hit_mc = anaphor_m[:, None] & antecedent_m[choices.antecedents_mc]
    hit_mc &= choices.scores_mc > -np.inf
    documents = np.repeat(np.arange(len(choices.kept_b)), choices.kept_b)[hit_mc.nonzero()[0]]
    by_document = dict(zip(documents.tolist(), choices.scores_mc[hit_mc].tolist(), strict=True))
    return [by_document.get(document) for document in range(len(choices.kept_b))]
