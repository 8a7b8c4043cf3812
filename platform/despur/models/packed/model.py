"""The fast path: BERT, RoBERTa and DistilBERT, computing only what the loss depends on.

It equals the library's forward and backward pass, and saves work in three ways.
- Dense layers see real tokens only, never padding.
- The last layer computes only [CLS], unless a term asks for the other tokens.
- Only the embedding rows that `train` and `aux` can reach are parameters.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from despur.data.batches import Batch, send
from despur.data.tokens import Integers
from despur.models.base import Model, Output
from despur.models.changes import as_changes, merged
from despur.models.freezing import Freezing
from despur.models.hardware import Precision, autocast
from despur.models.onednn import onednn_linear, prepacked, suits_bf16
from despur.models.packed.attention import Attention, dropout
from despur.models.packed.families import architecture_of
from despur.models.stored_precision import fp32_copy, linear, tensor_of
from despur.targets.base import Target


def is_narrow(config: dict[str, Any]) -> bool:
    """Whether its steps, which each have new shapes, hold little arithmetic. See docs/speed.md."""
    architecture = architecture_of(config)
    return architecture is not None and architecture.width < 256


class PackedModel(Model):
    def __init__(
        self,
        freezing: Freezing,
        target: Target,
        reachable: Integers,
        device: torch.device,
        precision: Precision,
        *,
        recompute: bool = False,
    ) -> None:
        self.target, pretrained = target, freezing.pretrained
        architecture = architecture_of(pretrained.config)
        assert architecture is not None
        self._architecture, self._dropout = architecture, architecture.dropout
        self.precision, self._recompute, self._freezing = precision, recompute, freezing
        self.prefix = architecture.prefix
        self.width = self.embedding_width = architecture.width
        self._layers = [
            architecture.parts.under(f"{self.prefix}{architecture.layers}.{number}")
            for number in range(freezing.layers)
        ]
        self.has_boundary = freezing.fixed_layers > 0
        self._prepacked: dict[tuple[str, ...], tuple[Tensor, Tensor]] = {}

        arrays = {
            self.prefix + name: array
            for name, array in pretrained.weights.items()
            if "pooler" in architecture.head[0] or not name.startswith("pooler.")
        }
        arrays |= pretrained.head.weights_for(target)
        self._words = self.prefix + "embeddings.word_embeddings.weight"
        self._pretrained_words, self._reachable = arrays[self._words], reachable
        self._slots: Integers | None = None
        self._all_words: Tensor | None = None
        if freezing.trains(self._words):
            self._slots = np.full(len(self._pretrained_words), -1)
            self._slots[reachable] = np.arange(len(reachable))
            # Weight decay is all that happens to the rows out of reach. A last row of ones, which
            # no token uses, decays with them and so records by how much.
            rows = fp32_copy(self._pretrained_words[reachable])
            arrays[self._words] = F.pad(rows, (0, 0, 0, 1), value=1).numpy()

        sizes = (self.width, len(target.outputs)) if target.outputs else ()
        for layer, size in zip(architecture.head, sizes, strict=False):
            weight = torch.randn(size, self.width) * pretrained.config["initializer_range"]
            arrays.setdefault(f"{layer}.weight", weight.numpy())
            arrays.setdefault(f"{layer}.bias", np.zeros(size, np.float32))
        self.parameters = {}
        for name, array in arrays.items():
            trains = self.in_head(name) or freezing.trains(name)
            tensor = fp32_copy(array) if trains or array.ndim == 1 else tensor_of(array)
            self.parameters[name] = tensor.to(device).requires_grad_(trains)
        # A key's bias affects no output. In the last layer it is used only if a term reads all
        # tokens, and its gradient would then change the rounding of the clipped norm.
        self.parameters[f"{self._layers[-1].key}.bias"].requires_grad_(False)

    def whole(self, batch: Batch) -> Output:
        with autocast(batch.device, self.precision):
            embedded_td = self._embed(batch)
        return self._from_layer(0, batch, embedded_td, lambda: embedded_td)

    def frozen_output(self, batch: Batch) -> Tensor:
        with autocast(batch.device, self.precision):
            states_td, attention = self._embed(batch), self._attention(batch, 0)
            for number in range(min(self._freezing.fixed_layers, len(self._layers) - 1)):
                states_td = self._layer(number, attention, states_td)
            if self._freezing.top_layers == 0:
                return self._layer_at_cls(attention, states_td, batch).float()
        return states_td.float()

    def above(self, batch: Batch, frozen: Tensor) -> Output:
        def embedded() -> Tensor:
            return self._embed(batch)

        if self._freezing.top_layers == 0:
            return self._from_features(batch, frozen, embedded, lambda: self.whole(batch).states())
        output = self._from_layer(self._freezing.fixed_layers, batch, frozen, embedded)
        return replace(output, frozen_td=frozen)

    @contextmanager
    def evaluating(self, precision: Precision | None = None) -> Iterator[None]:
        self._all_words = self._whole_table()
        try:
            with super().evaluating(precision):
                yield
        finally:
            self._all_words = None
            self._prepacked = {
                names: layer for names, layer in self._prepacked.items() if not self._trains(names)
            }

    def weights(self) -> dict[str, Tensor]:
        tensors = {name: parameter.detach() for name, parameter in self.parameters.items()}
        return merged(tensors | {self._words: self._whole_table()})

    def stored(self) -> dict[str, Tensor]:
        if self._freezing.mostly_frozen:
            return as_changes(self.trained(), self.prefix)
        return self.weights()

    def _whole_table(self) -> Tensor:
        trained = self.parameters[self._words].detach()
        if self._slots is None:
            return trained
        table = fp32_copy(self._pretrained_words).to(trained.device).mul_(trained[-1])
        return table.index_copy_(0, send(self._reachable, trained.device), trained[:-1])

    def _from_layer(
        self, first: int, batch: Batch, states_td: Tensor, embedded: Callable[[], Tensor]
    ) -> Output:
        last, attention = len(self._layers) - 1, cache(partial(self._attention, batch))
        rates = [self._rate(self._dropout.attention, n) for n in range(last + 1)]
        with autocast(batch.device, self.precision):
            for number in range(first, last):
                layer = partial(self._layer, number, attention(rates[number]))
                if self._recompute and self.training:
                    layer = partial(checkpoint, layer, use_reentrant=False)
                states_td = layer(states_td)
            features_nd = self._layer_at_cls(attention(rates[last]), states_td, batch)

        def last_states() -> Tensor:
            with autocast(batch.device, self.precision):
                return self._layer(last, attention(rates[last]), states_td).float()

        return self._from_features(batch, features_nd, embedded, last_states)

    def _from_features(
        self,
        batch: Batch,
        features_nd: Tensor,
        embedded: Callable[[], Tensor],
        states: Callable[[], Tensor],
    ) -> Output:
        hidden_nh, outputs_nk = None, features_nd[:, :0]
        if self.target.outputs:
            # Outputs in bf16 have so few digits that many rows would tie.
            with autocast(batch.device, "fp32" if self.precision == "mixed" else self.precision):
                hidden_nh = self._below_logits(features_nd)
                outputs_nk = self._linear(hidden_nh, self._architecture.head[1])
        return Output(
            self.target, embedded, features_nd.float(), outputs_nk.float(), states, hidden_nh
        )

    def _attention(self, batch: Batch, rate: float) -> Attention:
        return Attention(batch, self._architecture.heads, self.width, rate)

    def _embed(self, batch: Batch) -> Tensor:
        name, table = self.prefix + "embeddings", self.parameters[self._words]
        if self._slots is None or self._all_words is not None:
            table = table if self._all_words is None else self._all_words
            embedded_td = F.embedding(batch.send(batch.ids_t), table).float()
        else:
            # On a CPU, a dense gradient for the table costs more than the rest of a small model's.
            slots_t, sparse = batch.send(self._slots[batch.ids_t]), batch.device.type == "cpu"
            embedded_td = F.embedding(slots_t, table, sparse=sparse)
        indices = {}
        if types := self._architecture.token_types:
            indices["token_type"] = batch.types_t.clip(max=types - 1)
        indices["position"] = batch.positions_t + self._architecture.first_position
        for kind, index_t in indices.items():
            weight = self.parameters[f"{name}.{kind}_embeddings.weight"]
            # With so many repeats, `index_select` has a very slow deterministic backward on CUDA.
            embedded_td += F.embedding(batch.send(index_t), weight)
        embedded_td = self._norm(f"{name}.LayerNorm", embedded_td)
        embedded_td = dropout(embedded_td, self._rate(self._dropout.hidden, -1))
        if self.differentiable_embeddings and self.training:
            embedded_td.requires_grad_()
        return embedded_td

    def _layer(self, number: int, attention: Attention, states_td: Tensor) -> Tensor:
        names = self._layers[number]
        mixed_td = attention.over_all(self._dense(states_td, names.query, names.key, names.value))
        return self._after_attention(number, mixed_td, states_td)

    def _layer_at_cls(self, attention: Attention, states_td: Tensor, batch: Batch) -> Tensor:
        names = self._layers[-1]
        first_nd = states_td.index_select(0, batch.send(batch.starts_n))
        mixed_nd = attention.from_first(
            self._dense(first_nd, names.query),
            states_td,
            self.parameters[f"{names.key}.weight"].float(),
            self.parameters[f"{names.value}.weight"].float(),
            self.parameters[f"{names.value}.bias"],
        )
        return self._after_attention(len(self._layers) - 1, mixed_nd, first_nd)

    def _after_attention(self, number: int, mixed: Tensor, states: Tensor) -> Tensor:
        names = self._layers[number]
        update = self._dense(mixed, names.attention_out)
        update = dropout(update, self._rate(self._dropout.after_attention, number))
        states = self._residual(names.attention_norm, update, states)
        update = self._dense(self._dense(states, names.inner, gelu=True), names.out)
        update = dropout(update, self._rate(self._dropout.hidden, number))
        return self._residual(names.norm, update, states)

    def _residual(self, norm: str, update: Tensor, states: Tensor) -> Tensor:
        return self._norm(norm, update.to(torch.result_type(update, states)).add_(states))

    def _below_logits(self, features_nd: Tensor) -> Tensor:
        features_nd = dropout(features_nd, self._rate(self._dropout.before_head, None))
        if self.into_head is not None:
            features_nd = self.into_head(features_nd)
        hidden_nh = self._linear(features_nd, self._architecture.head[0])
        hidden_nh = self._architecture.activation(hidden_nh)
        return dropout(hidden_nh, self._rate(self._dropout.in_head, None))

    def _dense(self, values: Tensor, *names: str, gelu: bool = False) -> Tensor:
        """Of one of the encoder's dense layers, or of several side by side."""
        if suits_bf16(values) and not (self.training and self._trains(names)):
            if names not in self._prepacked:
                self._prepacked[names] = prepacked(*self._weight_and_bias(*names))
            return onednn_linear(values.bfloat16(), *self._prepacked[names], gelu=gelu)
        product = self._linear(values, *names)
        return F.gelu(product) if gelu else product

    def _linear(self, values: Tensor, *names: str) -> Tensor:
        return linear(values, *self._weight_and_bias(*names))

    def _weight_and_bias(self, *names: str) -> tuple[Tensor, Tensor]:
        weights = [self.parameters[f"{name}.weight"] for name in names]
        biases = [self.parameters[f"{name}.bias"] for name in names]
        if len(names) == 1:
            return weights[0], biases[0]
        return torch.cat(weights), torch.cat(biases)

    def _trains(self, names: tuple[str, ...]) -> bool:
        return self.parameters[f"{names[0]}.weight"].requires_grad

    def _norm(self, name: str, values: Tensor) -> Tensor:
        weight, bias = self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]
        return F.layer_norm(values, (self.width,), weight, bias, self._architecture.norm_epsilon)

    def _rate(self, rate: float, layer: int | None) -> float:
        """Of dropout in a layer, in the embeddings (-1) or in the head (None)."""
        fixed = (
            layer is not None and self._freezing.is_fixed and layer < self._freezing.fixed_layers
        )
        return float(rate) if self.training and not fixed else 0.0
