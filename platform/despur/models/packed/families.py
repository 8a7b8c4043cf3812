"""How the families on the fast path differ: in their weights' names, their dropout and head."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class LayerNames:
    """The library's names for a layer's parts."""

    query: str
    key: str
    value: str
    attention_out: str
    attention_norm: str
    inner: str
    out: str
    norm: str

    def under(self, layer: str) -> "LayerNames":
        return LayerNames(*(f"{layer}.{name}" for name in vars(self).values()))


@dataclass(frozen=True, kw_only=True)
class Dropout:
    hidden: float
    """After the embeddings, and after each feed-forward block."""
    attention: float
    after_attention: float
    before_head: float = 0
    in_head: float


@dataclass(frozen=True, kw_only=True)
class Architecture:
    prefix: str
    layers: str
    """What the name of a layer is, without its number."""
    parts: LayerNames
    head: tuple[str, str]
    """A dense layer, and after `activation` the one that gives the outputs."""
    activation: Callable[[Tensor], Tensor]
    width: int
    heads: int
    norm_epsilon: float
    token_types: int
    first_position: int = 0
    dropout: Dropout


def architecture_of(config: dict[str, Any]) -> Architecture | None:
    """None if the fast path can't compute this model."""
    family = _FAMILIES.get(config["model_type"])
    is_plain = (
        config.get("activation" if family is _distilbert else "hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )
    return family(config) if family and is_plain else None


def _bert(config: dict[str, Any]) -> Architecture:
    hidden, in_head = config["hidden_dropout_prob"], config.get("classifier_dropout")
    return Architecture(
        prefix="bert.",
        layers="encoder.layer",
        parts=LayerNames(
            query="attention.self.query",
            key="attention.self.key",
            value="attention.self.value",
            attention_out="attention.output.dense",
            attention_norm="attention.output.LayerNorm",
            inner="intermediate.dense",
            out="output.dense",
            norm="output.LayerNorm",
        ),
        head=("bert.pooler.dense", "classifier"),
        activation=torch.tanh,
        width=config["hidden_size"],
        heads=config["num_attention_heads"],
        norm_epsilon=config["layer_norm_eps"],
        token_types=config["type_vocab_size"],
        dropout=Dropout(
            hidden=hidden,
            attention=config["attention_probs_dropout_prob"],
            after_attention=hidden,
            in_head=hidden if in_head is None else in_head,
        ),
    )


def _roberta(config: dict[str, Any]) -> Architecture:
    bert = _bert(config)
    return replace(
        bert,
        prefix="roberta.",
        head=("classifier.dense", "classifier.out_proj"),
        first_position=config["pad_token_id"] + 1,
        dropout=replace(bert.dropout, before_head=bert.dropout.in_head),
    )


def _distilbert(config: dict[str, Any]) -> Architecture:
    return Architecture(
        prefix="distilbert.",
        layers="transformer.layer",
        parts=LayerNames(
            query="attention.q_lin",
            key="attention.k_lin",
            value="attention.v_lin",
            attention_out="attention.out_lin",
            attention_norm="sa_layer_norm",
            inner="ffn.lin1",
            out="ffn.lin2",
            norm="output_layer_norm",
        ),
        head=("pre_classifier", "classifier"),
        activation=torch.relu,
        width=config["dim"],
        heads=config["n_heads"],
        norm_epsilon=1e-12,
        token_types=0,
        dropout=Dropout(
            hidden=config["dropout"],
            attention=config["attention_dropout"],
            after_attention=0,
            in_head=config["seq_classif_dropout"],
        ),
    )


_FAMILIES = {
    "bert": _bert,
    "roberta": _roberta,
    "xlm-roberta": _roberta,
    "camembert": _roberta,
    "distilbert": _distilbert,
}
