"""The fast path: the BERT and RoBERTa families, computing only what the loss depends on.

It equals the library's forward and backward pass, and saves work in three ways.
- Dense layers see real tokens only, never padding.
- The last layer computes only [CLS], unless a term asks for the other tokens.
- Only the embedding rows that `train` and `aux` can reach are parameters.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from despur.data.batches import Batch, send
from despur.data.tokens import Integers
from despur.models.base import Model, Output
from despur.models.hardware import Precision, autocast
from despur.models.packed.attention import Attention, dropout
from despur.models.pretrained import Pretrained

_FAMILIES = {"bert": "bert", "roberta": "roberta", "xlm-roberta": "roberta", "camembert": "roberta"}
# Each family's head: a dense layer with tanh, then the logits.
_HEADS = {
    "bert": ("bert.pooler.dense", "classifier"),
    "roberta": ("classifier.dense", "classifier.out_proj"),
}


def supports(config: dict[str, Any]) -> bool:
    return (
        config["model_type"] in _FAMILIES
        and config["hidden_act"] == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def is_narrow(config: dict[str, Any]) -> bool:
    """Whether its steps, which each have new shapes, hold little arithmetic. See docs/speed.md."""
    return supports(config) and config["hidden_size"] < 256


class PackedModel(Model):
    def __init__(
        self,
        pretrained: Pretrained,
        labels: tuple[str, ...],
        reachable: Integers,
        device: torch.device,
        precision: Precision,
        *,
        recompute: bool = False,
    ) -> None:
        config = self._config = pretrained.config
        self._family = _FAMILIES[config["model_type"]]
        self.precision, self._recompute = precision, recompute
        self.prefix = self._family + "."
        self.width = self.embedding_width = config["hidden_size"]

        # Weight decay is all that happens to the rows out of reach. A last row of ones, which no
        # token uses, decays with them and so records by how much.
        self._words = self.prefix + "embeddings.word_embeddings.weight"
        self._pretrained_words = pretrained.weights[self._words.removeprefix(self.prefix)]
        self._reachable = reachable
        self._slots = np.full(len(self._pretrained_words), -1)
        self._slots[reachable] = np.arange(len(reachable))
        self._all_words: Tensor | None = None
        ones = np.ones((1, self.width), dtype=np.float32)

        arrays = {
            self.prefix + name: array
            for name, array in pretrained.weights.items()
            if self._family == "bert" or not name.startswith("pooler.")
        }
        arrays[self._words] = np.concatenate([self._pretrained_words[reachable], ones])
        arrays |= pretrained.head.weights_for(labels)
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        self._classifies = bool(labels)
        sizes = (self.width, len(labels)) if labels else ()
        for layer, size in zip(_HEADS[self._family], sizes, strict=False):
            weight = torch.randn(size, self.width) * config["initializer_range"]
            tensors.setdefault(f"{layer}.weight", weight)
            tensors.setdefault(f"{layer}.bias", torch.zeros(size))
        self.parameters = {name: t.to(device).requires_grad_() for name, t in tensors.items()}
        # A key's bias affects no output. In the last layer it is used only if a term reads all
        # tokens, and its gradient would then change the rounding of the clipped norm.
        last = f"{self.prefix}encoder.layer.{config['num_hidden_layers'] - 1}"
        self.parameters[f"{last}.attention.self.key.bias"].requires_grad_(False)

    def __call__(self, batch: Batch) -> Output:
        rate = self._rate("attention_probs_dropout_prob")
        attention = Attention(batch, self._config["num_attention_heads"], self.width, rate)
        *lower, last = (
            f"{self.prefix}encoder.layer.{i}" for i in range(self._config["num_hidden_layers"])
        )
        with autocast(batch.device, self.precision):
            states_td = embedded_td = self._embed(batch)
            for name in lower:
                layer = partial(self._layer, name, attention)
                if self._recompute and self.training:
                    layer = partial(checkpoint, layer, use_reentrant=False)
                states_td = layer(states_td)
            features_nd = self._layer_at_cls(last, attention, states_td, batch)
            hidden_nh, logits_nc = None, features_nd[:, :0]
            if self._classifies:
                hidden_nh = self._below_logits(features_nd)
                logits_nc = self._linear(_HEADS[self._family][1], hidden_nh)

        def last_states() -> Tensor:
            with autocast(batch.device, self.precision):
                return self._layer(last, attention, states_td).float()

        return Output(embedded_td, features_nd.float(), logits_nc.float(), last_states, hidden_nh)

    @contextmanager
    def evaluating(self, precision: Precision | None = None) -> Iterator[None]:
        self._all_words = self._whole_table()
        try:
            with super().evaluating(precision):
                yield
        finally:
            self._all_words = None

    def weights(self) -> dict[str, Tensor]:
        return self.parameters | {self._words: self._whole_table()}

    def _whole_table(self) -> Tensor:
        trained = self.parameters[self._words].detach()
        table = torch.tensor(self._pretrained_words, device=trained.device).mul_(trained[-1])
        return table.index_copy_(0, send(self._reachable, trained.device), trained[:-1])

    def _embed(self, batch: Batch) -> Tensor:
        name = self.prefix + "embeddings"
        if self._all_words is not None:
            embedded_td = F.embedding(batch.send(batch.ids_t), self._all_words)
        else:
            # On a CPU, a dense gradient for the table costs more than the rest of a small model's.
            slots_t, sparse = batch.send(self._slots[batch.ids_t]), batch.device.type == "cpu"
            embedded_td = F.embedding(slots_t, self.parameters[self._words], sparse=sparse)
        first = self._config["pad_token_id"] + 1 if self._family == "roberta" else 0
        types_t = batch.types_t if self._config["type_vocab_size"] > 1 else batch.types_t * 0
        for table, index_t in (("token_type", types_t), ("position", batch.positions_t + first)):
            weight = self.parameters[f"{name}.{table}_embeddings.weight"]
            embedded_td += weight.index_select(0, batch.send(index_t))
        embedded_td = self._dropout(self._norm(name, embedded_td))
        if self.differentiable_embeddings and self.training:
            embedded_td.requires_grad_()
        return embedded_td

    def _layer(self, name: str, attention: Attention, states_td: Tensor) -> Tensor:
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        weight = torch.cat([self.parameters[f"{part}.weight"] for part in parts])
        bias = torch.cat([self.parameters[f"{part}.bias"] for part in parts])
        mixed_td = attention.over_all(F.linear(states_td, weight, bias))
        return self._after_attention(name, mixed_td, states_td)

    def _layer_at_cls(
        self, name: str, attention: Attention, states_td: Tensor, batch: Batch
    ) -> Tensor:
        first_nd = states_td.index_select(0, batch.send(batch.starts_n))
        mixed_nd = attention.from_first(
            self._linear(f"{name}.attention.self.query", first_nd),
            states_td,
            self.parameters[f"{name}.attention.self.key.weight"],
            self.parameters[f"{name}.attention.self.value.weight"],
            self.parameters[f"{name}.attention.self.value.bias"],
        )
        return self._after_attention(name, mixed_nd, first_nd)

    def _after_attention(self, name: str, mixed: Tensor, states: Tensor) -> Tensor:
        states = self._residual(f"{name}.attention.output", mixed, states)
        inner = F.gelu(self._linear(f"{name}.intermediate.dense", states))
        return self._residual(f"{name}.output", inner, states)

    def _residual(self, name: str, values: Tensor, states: Tensor) -> Tensor:
        update = self._dropout(self._linear(f"{name}.dense", values))
        return self._norm(name, update.to(torch.result_type(update, states)).add_(states))

    def _below_logits(self, features_nd: Tensor) -> Tensor:
        dense, _ = _HEADS[self._family]
        own_rate = self._config.get("classifier_dropout") is not None
        rate = self._rate("classifier_dropout" if own_rate else "hidden_dropout_prob")
        if self._family == "roberta":
            features_nd = dropout(features_nd, rate)
        if self.into_head is not None:
            features_nd = self.into_head(features_nd)
        return dropout(self._linear(dense, features_nd).tanh(), rate)

    def _linear(self, name: str, values: Tensor) -> Tensor:
        return F.linear(values, self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"])

    def _norm(self, name: str, values: Tensor) -> Tensor:
        weight, bias = (self.parameters[f"{name}.LayerNorm.{p}"] for p in ("weight", "bias"))
        return F.layer_norm(values, (self.width,), weight, bias, self._config["layer_norm_eps"])

    def _dropout(self, values: Tensor) -> Tensor:
        return dropout(values, self._rate("hidden_dropout_prob"))

    def _rate(self, key: str) -> float:
        return float(self._config[key]) if self.training else 0.0
