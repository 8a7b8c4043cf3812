"""Loads a Hugging Face encoder, decoder or classifier, by name or from a folder, into plain arrays.

The arrays travel to the workers, which therefore need neither the hub nor the user's folder.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from despur.data.paths import beside
from despur.errors import InputError, how_many
from despur.hashing import digest
from despur.models import adapters, files
from despur.models.trained_head import (
    Head,
    Weights,
    output_names,
    trained_target,
    why_no_classifier,
)
from despur.settings import Settings, in_id, required, setting
from despur.targets.base import Target


@dataclass(frozen=True, kw_only=True)
class Lora(Settings):
    rank: int = setting(8, "The rank of each adapter.", ge=1, le=4096)
    alpha: float | None = setting(
        None, "Scales it by alpha / rank; twice the rank by default.", gt=0
    )
    dropout: float = setting(0.0, "On an adapter's input.", ge=0, lt=1)
    targets: tuple[str, ...] | None = setting(
        None, "The dense layers to adapt, such as [q_proj, v_proj]; all by default."
    )

    def __post_init__(self) -> None:
        if self.targets == ():
            raise ValueError("`targets` is an empty list; leave it out to adapt every dense layer")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    name: str = required("A hub name, or a folder relative to the job file.", scope="content")
    revision: str | None = setting(None, "A branch, tag or commit on the hub.", scope="content")
    max_length: int = setting(
        128, "Rows are cut to this many tokens. If not given, it is fitted to the data.", ge=8
    )
    labels: tuple[str | int | bool, ...] | None = setting(
        None, "The task's name for each of a classifier's labels, in its order.", scope="content"
    )
    lora: Lora | None = setting(None, "Train LoRA adapters and the head, and freeze the rest.")

    @property
    def label(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name

    def shaping(self) -> list[Any]:
        """What tells two configs' models apart, besides their weights."""
        given = {name: value for name, value in in_id(self).items() if value is not None}
        return [given.pop("max_length"), *([given] if given else [])]

    def anchored(self, folder: Path) -> Self:
        local = beside(folder, self.name)
        is_local = self.name.startswith((".", "~")) or (self.name and local.is_dir())
        return replace(self, name=str(local)) if is_local else self


@dataclass(frozen=True)
class Pretrained:
    config: dict[str, Any]
    weights: Weights
    """Under the names that the library's bare encoder uses, and in the precision of their files."""
    fingerprint: str
    """A hash of the weights, the architecture and the tokenizer."""
    head: Head = field(default_factory=Head)
    positions: int | None = None
    """The most tokens that a row may have, if the architecture sets a limit."""
    truncates_left: bool = False
    is_decoder: bool = False
    vocabulary: dict[str, bytes] = field(default_factory=dict)
    """A slow tokenizer's files, since the library doesn't write all such tokenizers back whole."""

    @property
    def width(self) -> int:
        names = ("hidden_size", "dim", "n_embd", "d_model")
        return next(int(self.config[name]) for name in names if name in self.config)

    def with_labels(self, names: Sequence[object]) -> "Pretrained":
        """The classifier with other names for its labels."""
        if len(names) != len(labels := self.head.labels):
            has = f"{len(labels)}: {', '.join(labels[:30])}" if labels else "no trained head"
            raise InputError(f"this gives {how_many(len(names), 'label')}, and the model has {has}")
        return replace(self, head=replace(self.head, labels=tuple(map(str, names))))

    @property
    def pools_by_mean(self) -> bool:
        """Whether its classifier reads the mean of a row's tokens, and not [CLS]."""
        return self.config.get("classifier_pooling") == "mean"

    def identity(self, target: Target) -> str:
        """A hash of what a run for this target starts from, and of how it reads a row."""
        use: dict[str, object] = {
            "head": sorted(self.head.weights_for(target)),
            "rows": self.head.rows_for(target),
            "mean": self.pools_by_mean,
            "left": self.truncates_left,
        }
        if (details := target.identity()) is not None:
            use["target"] = details
        if target.outputs and any(use.values()):
            return digest([self.fingerprint, use])
        return self.fingerprint


def load_pretrained(settings: ModelSettings) -> tuple[Pretrained, Any]:
    """The model and its tokenizer."""
    folder, where = files.download(settings.name, settings.revision), settings.label
    with adapters.plain_model(folder, where) as plain:
        return _load(plain, where, adapters.fingerprint(folder, where))


def _load(folder: Path, where: str, fingerprint: str) -> tuple[Pretrained, Any]:
    tokenizer = files.load_tokenizer(folder, where)
    dtype = files.stored_dtype(folder)
    encoder = files.load_model("AutoModel", folder, where, dtype)
    model, missing = encoder.model, encoder.missing

    config = model.config.to_dict() | {"dtype": "float32"}
    head, is_decoder = Head(), False
    if not config.get("is_encoder_decoder"):
        head, is_decoder = _load_head(folder, where, config["model_type"], dtype)
    if is_decoder:
        config["pad_token_id"] = _padding_id(config, tokenizer, where)
    elif config.get("is_encoder_decoder") or config.get("is_decoder") or not tokenizer.cls_token:
        raise InputError(
            f"{where}: neither an encoder that opens each row with a [CLS] token, nor a decoder "
            "that transformers can classify with"
        )
    if len(tokenizer) > config.get("vocab_size", len(tokenizer)):
        raise InputError(
            f"{where}: its tokenizer has {len(tokenizer):,} tokens, but the model only "
            f"{config['vocab_size']:,}"
        )
    # The library fills missing weights at random. Only the pooler may be, and by the run's seed.
    if lacking := sorted(name for name in missing if not name.startswith("pooler.")):
        raise InputError(f"{where}: its weights lack {lacking[0]} and {len(lacking) - 1} more")
    pretrained = Pretrained(
        config,
        _arrays(model, missing),
        fingerprint,
        head,
        positions_of(model),
        tokenizer.truncation_side == "left",
        is_decoder,
        {} if tokenizer.is_fast else files.read_vocabulary(folder),
    )
    return pretrained, tokenizer


def _padding_id(config: dict[str, Any], tokenizer: Any, where: str) -> int:
    """A decoder reads its last token that isn't this one, so it mustn't close every row."""
    if (stated := config.get("pad_token_id")) is not None and 0 <= stated < len(tokenizer):
        return int(stated)
    closing = tokenizer("a")["input_ids"][-1]
    for kind in ("pad", "eos", "unk", "bos"):
        if (token := getattr(tokenizer, f"{kind}_token_id")) not in (None, closing):
            return int(token)
    raise InputError(f"{where}: its tokenizer has no special token to pad rows with")


def positions_of(model: Any) -> int | None:
    """The most tokens that one of the library's models can read in a row."""
    positions = getattr(model.config, "max_position_embeddings", None)
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    # RoBERTa, MPNet and their kin count positions from after the padding's.
    padding = getattr(table, "padding_idx", None)
    if positions is None or positions < 0:
        return None
    return int(positions if padding is None else positions - padding - 1)


def tokenizer_limit(positions: int | None, tokenizer: Any) -> int:
    """Where a model's own tokenizer cuts rows. Many state no limit, which reads as 1e30."""
    stated = int(tokenizer.model_max_length)
    return min(stated, positions or (stated if stated < 1e6 else 512))


def _load_head(folder: Path, where: str, model_type: str, dtype: str) -> tuple[Head, bool]:
    """The head, and whether it is a decoder's."""
    import torch

    names = files.quiet_transformers().models.auto.modeling_auto
    if model_type not in names.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES:
        return Head(), False
    loaded = files.load_classifier(folder, where, dtype)
    model = loaded.model
    encoder = {
        name for name in model.state_dict() if name.startswith(model.base_model_prefix + ".")
    }
    inner = _arrays(model, loaded.missing | encoder, widened=True)
    dense = (name for name, m in model.named_modules() if isinstance(m, torch.nn.Linear))
    *_, layer = (name for name in dense if f"{name}.weight" not in encoder)
    last = {name: inner.pop(name) for name in list(inner) if name.startswith(layer + ".")}
    is_decoder = layer == "score"
    if flaw := why_no_classifier(loaded):
        return Head(inner, flaw=flaw), is_decoder
    head = Head(inner, last, output_names(model.config))
    try:
        return replace(head, target=trained_target(model.config)), is_decoder
    except InputError as error:
        return replace(head, flaw=str(error)), is_decoder


def _arrays(model: Any, but: set[str], *, widened: bool = False) -> Weights:
    from despur.models.stored_precision import array_of

    kept = ((name, tensor) for name, tensor in model.state_dict().items() if name not in but)
    return {name: array_of(t.float() if widened else t).copy() for name, t in kept}
