"""Any encoder, through the library's own forward pass on padded rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.models.base import Output
from despur.models.freezing import Freezing
from despur.models.hardware import Precision
from despur.models.library import LibraryModel, close
from despur.targets.base import Target


def input_names(config: Any, tokenizer: Any) -> list[str]:
    """Those of a tokenizer's outputs that the model can take."""
    if _has_types(config) and "token_type_ids" in tokenizer.model_input_names:
        return ["input_ids", "token_type_ids", "attention_mask"]
    return ["input_ids", "attention_mask"]


def _has_types(config: Any) -> bool:
    return bool(getattr(config, "type_vocab_size", 0) > 1)


class EncoderModel(LibraryModel):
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
        encoder = self.module.base_model
        self._embeddings = getattr(encoder, "embeddings", None) or encoder.get_input_embeddings()
        self._by_mean = bool(target.outputs) and freezing.pretrained.pools_by_mean
        dense = self._dense_layers_of_head() if target.outputs else [torch.nn.Identity()]
        self._dense, self._last = dense[0], dense[-1]
        with self.evaluating("fp32"):
            self._try_out(device)
            self._check_head(device)

    def whole(self, batch: Batch) -> Output:
        real_t = batch.send(np.flatnonzero(batch.real_nl))
        seen: dict[str, Tensor] = {}

        def expose_embeddings(module: object, arguments: object, embedded_nld: Tensor) -> Tensor:
            # The packed copy is put back, so that the loss is a function of it.
            flat = embedded_nld.flatten(0, 1)
            seen["embedded"] = flat.index_select(0, real_t)
            if self.differentiable_embeddings and self.training:
                seen["embedded"].requires_grad_()
            return flat.index_copy(0, real_t, seen["embedded"]).view_as(embedded_nld)

        def keep_states(module: object, arguments: object, output: Any) -> None:
            seen["states"] = output[0].float()

        with (
            self._embeddings.register_forward_hook(expose_embeddings),
            self.module.base_model.register_forward_hook(keep_states),
            self._dense.register_forward_pre_hook(
                lambda _, given: self.into_head(given[0]) if self.into_head else None
            ),
            self._last.register_forward_pre_hook(lambda _, given: seen.update(last=given[0])),
            self._computing(batch.device),
        ):
            result = self.module(**self._inputs(batch))
        features_nd = seen["states"][:, 0]
        if self._by_mean:
            features_nd = batch.mean(seen["states"])
        return Output(
            target=self.target,
            embedded=lambda: seen["embedded"],
            features_nd=features_nd,
            outputs_nk=result.get("logits", seen["states"][:, 0, :0]).float(),
            states=lambda: seen["states"].flatten(0, 1).index_select(0, real_t),
            last_input_nh=seen.get("last"),
        )

    def frozen_output(self, batch: Batch) -> Tensor:
        with self._computing(batch.device), self._up_to_boundary() as states:
            self.module.base_model(**self._inputs(batch))
        return states[0].flatten(0, 1)[batch.send(np.flatnonzero(batch.real_nl))].float()

    def above(self, batch: Batch, frozen: Tensor) -> Output:
        with self._from_boundary(batch.pad(frozen)):
            return replace(self.whole(batch), frozen_td=frozen)

    def _inputs(self, batch: Batch) -> dict[str, Tensor]:
        ids_nl = np.where(batch.real_nl, batch.ids_t[batch.token_nl], self._padding_id)
        inputs = {"input_ids": ids_nl, "attention_mask": batch.real_nl.astype(np.int64)}
        if _has_types(self.module.config):
            inputs["token_type_ids"] = batch.types_t[batch.token_nl]
        return {name: batch.send(values) for name, values in inputs.items()}

    def _check_head(self, device: torch.device) -> None:
        read: list[Tensor] = []
        with self._dense.register_forward_pre_hook(lambda _, given: read.append(given[0])):
            output = self.whole(self._trial_batches(device)[1])
        if read and not close(read[-1], output.features_nd):
            raise self._refusal(
                "has a head that reads neither the first token nor the mean of the tokens; use "
                "another model"
            )
