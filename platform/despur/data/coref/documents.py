"""A document: words in sentences, and the clusters of mentions that refer to one thing."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

Span = tuple[int, int]
"""A mention's first word and its last, counted from 0 through the document."""
Clusters = tuple[tuple[Span, ...], ...]

_WORD = re.compile(
    r"(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr)\.|(?:[A-Z]\.){2,}|\d+(?:[.,:]\d+)+"
    r"|\w+(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|d|m|re|ve|ll)\b|\w+(?:-\w+)*|\S"
)
_STOPS = frozenset(".!?")
_CLOSERS = frozenset(".!?”’)]")


@dataclass(frozen=True)
class Document:
    name: str
    words: tuple[str, ...]
    sentences: tuple[int, ...] = (0,)
    """Each sentence's first word."""
    clusters: Clusters = ()
    speakers: tuple[str, ...] = ()
    """One for each word, or none."""
    probe: tuple[Span, Span] | None = None
    """An antecedent and an anaphor, whose link score a prediction is to hold."""

    def bounds(self) -> Iterator[tuple[int, int]]:
        """Each sentence's first word, and the one after its last."""
        return pairwise((*self.sentences, len(self.words)))

    def text(self) -> str:
        return "\n".join(" ".join(self.words[start:end]) for start, end in self.bounds())

    def without_singletons(self) -> "Document":
        return replace(self, clusters=linked(self.clusters))

    def pieces(self, most: int) -> list["Document"]:
        """Runs of whole sentences, each of at most `most` words unless it is one sentence."""
        cuts = [0]
        for start, end in self.bounds():
            if end - cuts[-1] > most and start > cuts[-1]:
                cuts.append(start)
        return [self._piece(start, end) for start, end in pairwise((*cuts, len(self.words)))]

    def _piece(self, start: int, end: int) -> "Document":
        clusters = (
            [(first - start, last - start) for first, last in spans if start <= first <= last < end]
            for spans in self.clusters
        )
        return Document(
            self.name,
            self.words[start:end],
            tuple(first - start for first in self.sentences if start <= first < end),
            ordered(clusters),
            self.speakers[start:end],
        )


class Resolved(NamedTuple):
    """A model's prediction for one document."""

    clusters: Clusters
    link: float | None = None
    """The score of the document's probe, unless pruning took that pair away."""


def ordered(clusters: Iterable[Iterable[Span]]) -> Clusters:
    """The one way to write these clusters, so that equal partitions compare equal."""
    return tuple(sorted(spans for cluster in clusters if (spans := tuple(sorted(cluster)))))


def linked(clusters: Clusters) -> Clusters:
    return tuple(spans for spans in clusters if len(spans) > 1)


def sentence_starts(words: tuple[str, ...]) -> tuple[int, ...]:
    """A guess from the punctuation, for text that doesn't mark its sentences."""
    starts, stopped = [0], False
    for i, word in enumerate(words):
        if stopped and word not in _CLOSERS:
            if not word[:1].islower():
                starts.append(i)
            stopped = False
        stopped = stopped or word in _STOPS
    return tuple(starts)


def from_text(name: str, text: str) -> tuple[Document, list[tuple[int, int]]]:
    """Running English text as a document, with the characters that each word takes up."""
    matches = list(_WORD.finditer(text))
    words = tuple(match[0] for match in matches)
    gaps = (text[one.end() : other.start()] for one, other in pairwise(matches))
    paragraphs = (i for i, gap in enumerate(gaps, 1) if gap.count("\n") > 1)
    sentences = tuple(sorted({*sentence_starts(words), *paragraphs}))
    return Document(name, words, sentences), [match.span() for match in matches]
