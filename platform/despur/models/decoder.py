"""A decoder such as GPT-2, Llama or Qwen, which classifies a row from its last real token.

A token sees only those before it, so padding at a row's end needs no mask. On a CPU a batch goes
through in a few groups of rows of like length, which leaves little padding to compute.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import Integers
from despur.models.base import Output
from despur.models.freezing import Freezing
from despur.models.hardware import Precision
from despur.models.library import LibraryModel, close
from despur.models.packed.length_groups import cuts
from despur.targets.base import Target

# Each group reads every weight once more, which takes about as long as this many tokens do.
_GROUP_COST, _MOST_GROUPS = 64, 6


class DecoderModel(LibraryModel):
    reads_first_token = False

    def __init__(
        self,
        freezing: Freezing,
        target: Target,
        device: torch.device,
        precision: Precision,
        *,
        recompute: bool = False,
    ) -> None:
        super().__init__(freezing, target, device, precision, recompute=recompute)
        with self.evaluating("fp32"):
            self._try_out(device)
            alone, _ = self._trial_batches(device)
            expected = self.module(input_ids=alone.send(alone.ids_t[None]), use_cache=False).logits
            if not close(self.whole(alone).outputs_nk, expected):
                raise self._refusal("doesn't classify from its last token; use another model")

    def whole(self, batch: Batch) -> Output:
        return self._classify(batch, None)

    def above(self, batch: Batch, frozen: Tensor) -> Output:
        return self._classify(batch, frozen)

    def frozen_output(self, batch: Batch) -> Tensor:
        embedded_td, parts = self._embed(batch), []
        for tokens_nl, _ in _groups(batch):
            with self._computing(batch.device), self._up_to_boundary() as states:
                self._decode(embedded_td[batch.send(tokens_nl)])
            parts += states
        return _packed(batch, parts)

    def _classify(self, batch: Batch, frozen_td: Tensor | None) -> Output:
        embedded_td, parts = self._embed(batch), []
        with self._computing(batch.device):
            for tokens_nl, _ in _groups(batch):
                index_nl = batch.send(tokens_nl)
                with self._from_boundary(None if frozen_td is None else frozen_td[index_nl]):
                    parts.append(self._decode(embedded_td[index_nl]))
            states_td = _packed(batch, parts)
            features_nd = states_td[batch.send(self._last_tokens(batch))]
            read_nd = self.into_head(features_nd) if self.into_head else features_nd
            outputs_nk = self.module.score(read_nd).float()
        return Output(
            self.target,
            lambda: embedded_td,
            features_nd,
            outputs_nk,
            lambda: states_td,
            read_nd,
            frozen_td,
        )

    def _embed(self, batch: Batch) -> Tensor:
        embedded_td: Tensor = self.module.get_input_embeddings()(batch.send(batch.ids_t))
        if self.differentiable_embeddings and self.training:
            embedded_td.requires_grad_()
        return embedded_td

    def _decode(self, embedded_nld: Tensor) -> Tensor:
        states_nld: Tensor = self.module.base_model(inputs_embeds=embedded_nld, use_cache=False)[0]
        return states_nld

    def _last_tokens(self, batch: Batch) -> Integers:
        """As the library does, it passes over padding tokens that a row's own text ends with."""
        places_t = np.where(batch.ids_t == self._padding_id, 0, batch.positions_t)
        last_n: Integers = batch.starts_n + np.maximum.reduceat(places_t, batch.starts_n)
        return last_n


def _groups(batch: Batch) -> Iterator[tuple[Integers, np.ndarray]]:
    """Each group's tokens by row and position, and which of those are real."""
    order = np.argsort(-batch.lengths_n, kind="stable")
    most = _MOST_GROUPS if batch.device.type == "cpu" else 1
    for rows in np.split(order, cuts(batch.lengths_n[order], _GROUP_COST, most)):
        length = batch.lengths_n[rows[0]]
        yield batch.token_nl[rows, :length], batch.real_nl[rows, :length]


def _packed(batch: Batch, parts: list[Tensor]) -> Tensor:
    """The groups' states in the batch's own order, without padding."""
    groups = list(_groups(batch))
    tokens, real = (np.concatenate([group[i].ravel() for group in groups]) for i in (0, 1))
    slots_t = np.flatnonzero(real)[tokens[real].argsort()]
    return torch.cat([part.flatten(0, 1) for part in parts])[batch.send(slots_t)].float()
