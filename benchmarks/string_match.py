"""What matching strings alone scores on a coreference corpus.

Usage: string_match.py CORPUS SPLIT [singletons]

Mentions that are spelt alike, case aside, form a cluster, and so do the forms of one pronoun.
`rules` takes pronouns and runs of capitalised words as mentions. `lexicon` takes the strings that
are a mention in most of their occurrences in `train`, and the capitalised runs that `train` lacks.
`true mentions` is handed the key's, which no model is.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from despur.data.coref.documents import Document, Resolved, Span, ordered
from despur.data.coref.segments import PRONOUN_KINDS
from despur.tasks.coref import Coref

WIDEST = 5


def spelling(document: Document, span: Span) -> str:
    return " ".join(document.words[span[0] : span[1] + 1]).lower()


def matched(document: Document, spans: Iterable[Span]) -> Resolved:
    clusters: dict[object, list[Span]] = {}
    for span in set(spans):
        text = spelling(document, span)
        clusters.setdefault(PRONOUN_KINDS.get(text, text), []).append(span)
    return Resolved(ordered(clusters.values()))


def short_spans(document: Document) -> Iterator[Span]:
    for start, end in document.bounds():
        for first in range(start, end):
            yield from ((first, last) for last in range(first, min(first + WIDEST, end)))


def names(document: Document, common: set[str]) -> Iterator[Span]:
    words = document.words
    for start, end in document.bounds():
        runs = groupby(
            range(start, end), lambda i: words[i].istitle() and words[i].lower() not in common
        )
        for is_name, run in runs:
            if is_name and (places := list(run)):
                yield places[0], places[-1]


def finders(train: Sequence[Document]) -> dict[str, object]:
    common = {word for d in train for word in d.words if word.islower()} | set(PRONOUN_KINDS)
    seen = Counter(spelling(d, span) for d in train for span in short_spans(d))
    marked = Counter(spelling(d, span) for d in train for spans in d.clusters for span in spans)

    def rules(d: Document) -> list[Span]:
        pronouns = [(i, i) for i, word in enumerate(d.words) if word.lower() in PRONOUN_KINDS]
        return [*pronouns, *names(d, common)]

    def lexicon(d: Document) -> list[Span]:
        known = [s for s in short_spans(d) if 2 * marked[spelling(d, s)] > seen[spelling(d, s)]]
        return [*known, *(s for s in names(d, common) if spelling(d, s) not in seen)]

    return {
        "rules": rules,
        "lexicon": lexicon,
        "true mentions": lambda d: [span for spans in d.clusters for span in spans],
    }


def main(corpus: str, name: str, singletons: str = "") -> None:
    task = Coref(name="coref", corpus=corpus, singletons=bool(singletons), winobias=False)
    data = task.load(Path(os.environ["DESPUR_DATA"]))
    split = data.splits[name]
    for label, find in finders(data.splits["train"].documents).items():
        scores = split.gold.score([matched(d, find(d)) for d in split.documents])
        print(f"{label:14}", *(f"{m} {100 * v:.1f}" for m, v in scores.items() if m.endswith("f1")))


if __name__ == "__main__":
    main(*sys.argv[1:])
