"""Batches of rows, and the order in which a run sees them.

A batch is packed: its rows' tokens lie end to end, without padding. Names end in their tensor's
shape, where n counts rows, t tokens in the batch, l positions in a padded row, and d features.
Where the split's rows are documents, the batch's rows are their segments.

Everything that decides a tensor's shape stays on the host, so that a step never waits for a GPU.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from despur.data.coref.segments import DocumentTokens
from despur.data.coref.words import Words
from despur.data.frozen_states import FrozenStates
from despur.data.tokens import Integers, Tokens, ranges, starts
from despur.streams import stream

BUDGET = {"cpu": 2048, "cuda": 16_384}
"""Tokens per batch in evaluation. A CPU is fastest while the activations fit in its cache."""


def send(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


@dataclass(frozen=True)
class Batch:
    rows_n: Integers
    """Each row's number in its split."""
    lengths_n: Integers
    starts_n: Integers
    ids_t: Integers
    types_t: Integers
    positions_t: Integers
    special_ids: tuple[int, ...]
    labels_n: Integers | None
    device: torch.device
    words: Words | None = None
    frozen: tuple[Integers, FrozenStates] | None = None
    """The frozen layers' states for these rows, after the very `ids_t` that they are of."""
    columns_nk: NDArray[np.bool_] | None = None
    """Each row's labels, if the data has several label columns."""

    @classmethod
    def gather(
        cls, tokens: Tokens, rows_n: Integers, labels: Integers | None, device: torch.device
    ) -> "Batch":
        if isinstance(tokens, DocumentTokens):
            return cls._of_documents(tokens, rows_n, device)
        lengths_n = tokens.offsets[rows_n + 1] - tokens.offsets[rows_n]
        starts_n = np.cumsum(lengths_n) - lengths_n
        positions_t = np.arange(lengths_n.sum()) - np.repeat(starts_n, lengths_n)
        ids_t = tokens.ids[np.repeat(tokens.offsets[rows_n], lengths_n) + positions_t]
        ids_t = ids_t.astype(np.int64)
        types_t = positions_t >= np.repeat(tokens.first_segment[rows_n], lengths_n)
        return cls(
            rows_n=rows_n,
            lengths_n=lengths_n,
            starts_n=starts_n,
            ids_t=ids_t,
            types_t=types_t.astype(np.int64),
            positions_t=positions_t,
            special_ids=tokens.special_ids,
            labels_n=None if labels is None else labels[rows_n].astype(np.int64),
            device=device,
            frozen=(ids_t, tokens.frozen.take(rows_n)) if tokens.frozen else None,
        )

    @classmethod
    def _of_documents(cls, tokens: DocumentTokens, rows: Integers, device: torch.device) -> "Batch":
        counts = tokens.segment_offsets[rows + 1] - tokens.segment_offsets[rows]
        lengths_n = tokens.segment_lengths[ranges(tokens.segment_offsets[rows], counts)]
        first = tokens.offsets[rows]
        ids_t = tokens.ids[ranges(first, tokens.offsets[rows + 1] - first)].astype(np.int64)
        return cls(
            rows_n=np.repeat(rows, counts),
            lengths_n=lengths_n,
            starts_n=starts(lengths_n),
            ids_t=ids_t,
            types_t=np.zeros_like(ids_t),
            positions_t=ranges(np.zeros_like(lengths_n), lengths_n),
            special_ids=tokens.special_ids,
            labels_n=None,
            device=device,
            words=Words.gather(tokens, rows),
        )

    def __len__(self) -> int:
        return len(self.rows_n)

    @property
    def split_rows(self) -> Integers:
        """The rows of the split that the batch holds, each once."""
        return self.rows_n if self.words is None else self.words.rows_b

    def send(self, array: NDArray[Any]) -> Tensor:
        return send(array, self.device)

    def frozen_states(self) -> Tensor | None:
        """None if they weren't computed beforehand, or if a term has since changed the tokens."""
        if self.frozen is None or self.frozen[0] is not self.ids_t:
            return None
        return self.send(self.frozen[1].joined())

    def followed_by(self, other: "Batch") -> "Batch":
        """Both batches' rows, for one pass through the encoder."""
        names = ("rows_n", "lengths_n", "ids_t", "types_t", "positions_t")
        both: dict[str, Any] = {n: np.append(getattr(self, n), getattr(other, n)) for n in names}
        if self.frozen and other.frozen:
            both["frozen"] = (both["ids_t"], self.frozen[1].followed_by(other.frozen[1]))
        return replace(self, **both, starts_n=starts(both["lengths_n"]), labels_n=None)

    @cached_property
    def real_nl(self) -> NDArray[np.bool_]:
        return np.arange(self.lengths_n.max()) < self.lengths_n[:, None]

    @cached_property
    def token_nl(self) -> Integers:
        """The token at each padded position. Padding repeats the row's first token."""
        token_nl: Integers = self.starts_n[:, None] + np.arange(self.lengths_n.max()) * self.real_nl
        return token_nl

    def pad(self, values_td: Tensor) -> Tensor:
        """Rows side by side. Whoever uses the result must mask it with `real_nl`."""
        if not self.real_nl.all():
            values_td = values_td.index_select(0, self.send(self.token_nl.ravel()))
        return values_td.reshape(*self.real_nl.shape, *values_td.shape[1:])

    def mean(self, values_nld: Tensor) -> Tensor:
        """Over each row's real tokens."""
        shares_nl = (self.real_nl / self.lengths_n[:, None]).astype(np.float32)
        return (values_nld * self.send(shares_nl)[..., None]).sum(1)


class Shuffled:
    """Randomly composed batches, where batch i depends only on the seed, the name and i.

    Every epoch holds every row. Its last batch is filled up with rows from its start, so that all
    batches are the same size and none holds a row twice.

    `swaps` holds the same rows and then their gender-swapped copies. `is_swapped` says that the
    rows are themselves the copies of `train`'s.
    """

    def __init__(
        self,
        tokens: Tokens,
        labels: Integers | None,
        size: int,
        device: torch.device,
        seed: int,
        name: str,
        swaps: Tokens | None = None,
        is_swapped: bool = False,
        columns: NDArray[np.bool_] | None = None,
    ) -> None:
        self._swaps, self._is_swapped, self._columns = swaps, is_swapped, columns
        self._tokens, self._labels, self._device = tokens, labels, device
        self._size = min(size, len(tokens))
        self._seed, self._name = seed, name
        self._epoch = -1
        self._order: Integers = np.arange(0)

    def __getitem__(self, number: int) -> Batch:
        epoch, index = divmod(number, -(-len(self._tokens) // self._size))
        if epoch != self._epoch:
            generator = stream(self._seed, "order", self._name, epoch)
            self._epoch, self._order = epoch, generator.permutation(len(self._tokens))
        rows_n = self._order.take(index * self._size + np.arange(self._size), mode="wrap")
        return self.of_rows(rows_n)

    def of_rows(self, rows_n: Integers) -> Batch:
        batch = Batch.gather(self._tokens, rows_n, self._labels, self._device)
        if self._columns is None:
            return batch
        return replace(batch, columns_nk=self._columns[rows_n])

    def beside(self, batch: Batch, number: int) -> Batch:
        """The batch to compare with one of `train`: its own rows' copies, if these are they."""
        if self._is_swapped:
            return Batch.gather(self._tokens, batch.split_rows, self._labels, self._device)
        return self[number]

    def swapped(self, batch: Batch, chosen: NDArray[np.bool_]) -> Batch:
        """The batch with the chosen ones of its `split_rows` gender-swapped."""
        assert self._swaps is not None
        rows, count = batch.split_rows, len(self._tokens)
        mixed = Batch.gather(self._swaps, rows + count * chosen, None, self._device)
        words = mixed.words and replace(mixed.words, rows_b=rows)
        labels: dict[str, Any] = {"labels_n": batch.labels_n, "columns_nk": batch.columns_nk}
        return replace(mixed, rows_n=mixed.rows_n % count, words=words, **labels)


def by_length(tokens: Tokens, budget: int, device: torch.device) -> Iterator[Batch]:
    """Every row once, longest first, in batches of about `budget` tokens. For evaluation only."""
    lengths = np.diff(tokens.offsets)
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(1, budget // int(lengths[order[start]]))
        yield Batch.gather(tokens, order[start : start + size], None, device)
        start += size
