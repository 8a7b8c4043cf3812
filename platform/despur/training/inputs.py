"""What a run reads besides its config and its seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from despur.data.tokens import Tokens
from despur.errors import InputError
from despur.hashing import digest
from despur.models.freezing import LAYER
from despur.models.pretrained import Pretrained
from despur.models.trained_head import Head
from despur.terms.auxiliary.recipes import Prepared
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.training.corpus import EDITS, Corpus

if TYPE_CHECKING:
    from despur.training.trained import Trained

Artifact = Mapping[str, NDArray[Any]]
_DEPTH_KEYS = ("n_layers", "n_layer", "num_hidden_layers")


@dataclass(frozen=True)
class WeakEncoder:
    """A term's own encoder, cut to size, with `train` as its tokenizer writes it."""

    pretrained: Pretrained
    tokens: Tokens


@dataclass(frozen=True)
class RunInputs:
    """Each stage adds to it, and hands it on to the next."""

    corpus: Corpus
    pretrained: Pretrained
    weak_encoders: Mapping[WeakLearner, WeakEncoder] = field(default_factory=dict)
    frozen_shards: tuple[NDArray[Any], ...] = ()
    """The frozen states of a split that isn't whole yet. Once it is, they are in the corpus."""
    prepared: Mapping[tuple[str, str], Prepared] = field(default_factory=dict)
    """What came of the terms' recipes, by term and name."""
    untouched: Artifact = field(default_factory=dict)
    """By split, the head's outputs before any training."""
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    """Those of any other stages, by their names. Terms find them in their `Context`."""
    trained: "Trained | None" = None

    def with_untouched(self, outputs: Artifact) -> "RunInputs":
        """Those splits are then scored against these outputs too."""
        splits, target = dict(self.corpus.splits), self.corpus.target
        for name, outputs_nk in outputs.items():
            split = splits[scored := name.removesuffix(EDITS)]
            if split.gold is None or split.role == "train":
                continue
            if name == scored:
                gold = split.gold.with_untouched(target.predictions(outputs_nk))
            else:
                logits_ec = target.of_classes().predictions(outputs_nk)
                gold = split.gold.with_edited(logits_ec, untouched=True)
            splits[scored] = replace(split, gold=gold)
        corpus = replace(self.corpus, splits=splits)
        return replace(self, corpus=corpus, untouched={**self.untouched, **outputs})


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
