"""A term's own encoder, cut to size, with `train` as its tokenizer writes it."""

from dataclasses import dataclass, replace

from despur.data.tokens import Tokens
from despur.errors import InputError
from despur.hashing import digest
from despur.models.freezing import LAYER
from despur.models.pretrained import Pretrained
from despur.models.trained_head import Head

_DEPTH_KEYS = ("n_layers", "n_layer", "num_hidden_layers")


@dataclass(frozen=True)
class WeakEncoder:
    pretrained: Pretrained
    tokens: Tokens


def lowest_layers(pretrained: Pretrained, count: int | None, main: Pretrained) -> Pretrained:
    """Without a count, as many as leave it at most half as deep as the main model."""
    key = _depth_key(pretrained)
    depth = pretrained.config[key]
    count = count or max(1, min(depth, main.config[_depth_key(main)] // 2))
    if count > depth:
        raise InputError(f"this is {count}, but the encoder has only {depth} layers")
    config = pretrained.config | {key: count}
    if kinds := pretrained.config.get("layer_types"):
        config["layer_types"] = kinds[:count]
    weights = {
        name: array
        for name, array in pretrained.weights.items()
        if not (match := LAYER.search(name)) or int(match[1]) < count
    }
    fingerprint = digest([pretrained.fingerprint, count])
    # A head was trained on the top layer, which may be gone.
    return replace(pretrained, config=config, weights=weights, fingerprint=fingerprint, head=Head())


def _depth_key(pretrained: Pretrained) -> str:
    return next(key for key in _DEPTH_KEYS if key in pretrained.config)
