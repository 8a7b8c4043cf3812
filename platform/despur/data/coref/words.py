"""The words of a batch of documents, and the spans that may be mentions.

In names, w counts the batch's words, k a span's possible widths, and b its documents. A span is
known by its place in a w × k grid: its first word, and its width less one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from despur.data.coref.segments import DocumentTokens
from despur.data.tokens import Integers, ranges, starts

_HASH_BASE = 1_000_003


@dataclass(frozen=True)
class Words:
    rows_b: Integers
    """Each document's number in its split."""
    sizes_b: Integers
    table_w: np.ndarray
    """As in `segments.WORD`, but counted through the batch, and so are the two below."""
    mentions: Integers
    probes_b4: Integers

    @classmethod
    def gather(cls, tokens: DocumentTokens, rows_b: Integers) -> "Words":
        def share(offsets: Integers) -> tuple[Integers, Integers]:
            sizes = offsets[rows_b + 1] - offsets[rows_b]
            return ranges(offsets[rows_b], sizes), sizes

        index_w, sizes_b = share(tokens.word_offsets)
        table_w, first_b = tokens.words[index_w], starts(sizes_b)
        last_b = table_w[first_b + sizes_b - 1]
        lengths_b = tokens.offsets[rows_b + 1] - tokens.offsets[rows_b]
        counts = {"first": lengths_b, "last": lengths_b}
        counts |= {name: last_b[name] + 1 for name in ("segment", "sentence")}
        for name, count_b in counts.items():
            table_w[name] += np.repeat(starts(count_b), sizes_b)

        index, counts_b = share(tokens.mention_offsets)
        mentions = tokens.mentions[index].astype(np.int64)
        mentions[:, :2] += np.repeat(first_b, counts_b)[:, None]
        probes_b4 = tokens.probes[rows_b]
        probes_b4 = np.where(probes_b4 < 0, -1, probes_b4 + first_b[:, None])
        return cls(rows_b, sizes_b, table_w, mentions, probes_b4)

    def candidates(self, max_width: int) -> NDArray[np.bool_]:
        """Which spans lie within one sentence (w × k)."""
        sentence_w = self.table_w["sentence"]
        widths = min(max_width, int(np.bincount(sentence_w).max()))
        within: NDArray[np.bool_] = _windows(sentence_w, widths) == sentence_w[:, None]
        return within

    def spellings(self, widths: int) -> Integers:
        """A hash of each span's lower-case words (w × k)."""
        powers_k = np.cumprod(np.full(widths, _HASH_BASE, dtype=np.int64))
        return np.cumsum((_windows(self.table_w["form"], widths) + 1) * powers_k, axis=1)

    def clusters(self, candidates_wk: NDArray[np.bool_]) -> Integers:
        """Each candidate's cluster within its document, or -1 (w × k)."""
        clusters_wk: Integers = np.full(candidates_wk.shape, -1)
        first, last, cluster = self.mentions.T
        fits = last - first < clusters_wk.shape[1]
        clusters_wk[first[fits], (last - first)[fits]] = cluster[fits]
        return np.where(candidates_wk, clusters_wk, -1)


def _windows(values_w: Integers, widths: int) -> Integers:
    return sliding_window_view(np.append(values_w, np.full(widths - 1, -1)), widths)
