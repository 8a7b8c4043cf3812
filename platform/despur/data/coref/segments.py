"""Tokenises documents word by word, and cuts them into segments that the encoder can take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.data.coref.documents import Document
from despur.data.tokens import Integers, Tokens, id_type, offsets_of, ranges, special_ids

WORD = np.dtype(
    [
        (name, np.int32)
        for name in ("first", "last", "segment", "sentence", "speaker", "form", "shape", "kind")
    ]
)
"""A word's first and last token, its segment and its sentence, each counted within its document;
numbers for its speaker and its lower-case spelling; and its place in `SHAPES` and `KINDS`."""

SHAPES = ("lower", "capital", "upper", "number", "other")
_PRONOUNS = (
    "i me my mine myself",
    "you your yours yourself yourselves thou thee thy",
    "we us our ours ourselves",
    "he him his himself",
    "she her hers herself",
    "it its itself",
    "they them their theirs themselves",
)
KINDS = ("common", "name", *(forms.split()[0] for forms in _PRONOUNS))
PRONOUN_KINDS = {form: kind for kind, forms in enumerate(_PRONOUNS, 2) for form in forms.split()}


@dataclass(frozen=True, kw_only=True)
class DocumentTokens(Tokens):
    """A row is a document. Each `_offsets` says where a document's share of its array begins."""

    segment_lengths: Integers
    segment_offsets: Integers
    words: np.ndarray
    word_offsets: Integers
    mentions: Integers
    """Each one's first word, last word and cluster. Only `train` has any."""
    mention_offsets: Integers
    probes: Integers
    """Each document's antecedent and anaphor as four word numbers, or -1."""

    def first_rows(self, rows: int) -> "DocumentTokens":
        offsets = self.offsets[: rows + 1]
        return replace(self, ids=self.ids[: offsets[-1]], offsets=offsets)


def tokenise_documents(
    tokenizer: Any, documents: Sequence[Document], max_length: int, *, answers: bool
) -> DocumentTokens:
    numbers: dict[str, int] = {}
    spelt = np.array([numbers.setdefault(w, len(numbers)) for d in documents for w in d.words])
    pieces = _pieces(tokenizer, list(numbers), max_length - 2)
    sizes = np.array([len(ids) for ids in pieces])
    counts = sizes[spelt]
    word_offsets = offsets_of([len(document.words) for document in documents])

    words = _described(list(numbers), spelt)
    for document, start, end in zip(documents, word_offsets, word_offsets[1:], strict=False):
        part = words[start:end]
        part["sentence"] = np.searchsorted(document.sentences, np.arange(end - start), "right") - 1
        if counts[start:end].sum() > max_length - 2:
            part["segment"] = _segments(document, counts[start:end], max_length - 2)
        if document.speakers:
            part["speaker"] = np.unique(document.speakers, return_inverse=True)[1]

    segment_offsets = offsets_of(words["segment"][word_offsets[1:] - 1] + 1)
    document_of = np.repeat(np.arange(len(documents)), np.diff(word_offsets))
    segment_of = segment_offsets[document_of] + words["segment"]
    segment_lengths = np.bincount(segment_of, counts).astype(np.int64) + 2
    bounds = offsets_of(segment_lengths)
    first = np.cumsum(counts) - counts + 2 * segment_of + 1
    ids = np.empty(bounds[-1], id_type(tokenizer))
    ids[bounds[:-1]], ids[bounds[1:] - 1] = tokenizer.cls_token_id, tokenizer.sep_token_id
    table = np.fromiter(chain.from_iterable(pieces), ids.dtype)
    ids[ranges(first, counts)] = table[ranges(offsets_of(sizes)[spelt], counts)]
    offsets = bounds[segment_offsets]
    words["first"] = first - offsets[document_of]
    words["last"] = words["first"] + counts - 1

    mentions = [
        [(*span, n) for n, spans in enumerate(document.clusters) for span in spans if answers]
        for document in documents
    ]
    probes = [chain(*document.probe) if document.probe else [-1] * 4 for document in documents]
    return DocumentTokens(
        ids=ids,
        offsets=offsets,
        first_segment=np.diff(offsets),
        special_ids=special_ids(tokenizer),
        segment_lengths=segment_lengths,
        segment_offsets=segment_offsets,
        words=words,
        word_offsets=word_offsets,
        mentions=np.array([*chain(*mentions)], np.int32).reshape(-1, 3),
        mention_offsets=offsets_of([len(spans) for spans in mentions]),
        probes=np.array([[*probe] for probe in probes], np.int32),
    )


def _described(spellings: Sequence[str], spelt: Integers) -> NDArray[Any]:
    """A record for each word, with what its spelling alone shows."""
    words = np.zeros(len(spelt), WORD)
    forms = np.unique([word.lower()[:50] for word in spellings], return_inverse=True)[1]
    words["form"] = forms[spelt]
    words["shape"] = np.array([_shape(word) for word in spellings])[spelt]
    kinds = [PRONOUN_KINDS.get(word.lower(), word[:1].isupper()) for word in spellings]
    words["kind"] = np.array(kinds)[spelt]
    return words


def _pieces(tokenizer: Any, words: list[str], most: int) -> list[list[int]]:
    """Each word's tokens, as inside a sentence: at least one, and no more than a segment holds."""
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    encoded = backend.encode_batch_fast([f" {word}" for word in words], add_special_tokens=False)
    unknown = tokenizer.sep_token_id if tokenizer.unk_token_id is None else tokenizer.unk_token_id
    return [row.ids[:most] or [unknown] for row in encoded]


def _segments(document: Document, counts: Integers, most: int) -> Integers:
    """Each word's segment. A sentence is cut only if no segment could hold it."""
    opens, used, sizes = np.zeros(len(counts), np.int64), 0, counts.tolist()
    for start, end in document.bounds():
        whole = sum(sizes[start:end])
        units = [(start, whole)] if whole <= most else enumerate(sizes[start:end], start)
        for word, size in units:
            if used + size > most:
                opens[word], used = 1, 0
            used += size
    return np.cumsum(opens)


def _shape(word: str) -> int:
    tests = (word[:1].islower(), word[:1].isupper() and not word.isupper(), word.isupper())
    return (*tests, word[:1].isdigit(), True).index(True)
