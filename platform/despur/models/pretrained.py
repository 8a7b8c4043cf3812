"""Loads a Hugging Face encoder, by name or from a folder, into plain arrays.

The arrays travel to the workers, which therefore need neither the hub nor the user's folder. Only
safetensors weights are read, and no code that comes with a model is run.
"""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.paths import beside
from despur.errors import InputError, describe
from despur.hashing import digest
from despur.settings import Settings, required, setting

_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_VOCABULARY = ("tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model")
_TOKENIZER = (*_VOCABULARY, "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_NOT_ARCHITECTURE = ("_name_or_path", "architectures", "transformers_version")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    name: str = required("A hub name, or a folder relative to the job file.")
    revision: str | None = setting(None, "A branch, tag or commit on the hub.")
    max_length: int = setting(128, "Rows are truncated to this many tokens.", ge=8)

    @property
    def label(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name

    def anchored(self, folder: Path) -> Self:
        local = beside(folder, self.name)
        is_local = self.name.startswith((".", "~")) or (self.name and local.is_dir())
        return replace(self, name=str(local)) if is_local else self


@dataclass(frozen=True)
class Pretrained:
    config: dict[str, Any]
    weights: dict[str, NDArray[np.float32]]
    """Under the names that the library's bare encoder uses."""
    fingerprint: str
    """A hash of the weights, the architecture and the tokenizer."""


def load_pretrained(settings: ModelSettings) -> tuple[Pretrained, Any]:
    """The encoder and its tokenizer."""
    folder, where = download(settings), settings.label
    check_files(folder, where)
    transformers = quiet_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            dtype="float32",
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:
        raise InputError(f"{where}: could not be loaded ({describe(error)})") from None

    config = model.config.to_dict()
    if config.get("is_encoder_decoder") or config.get("is_decoder") or not tokenizer.cls_token:
        raise InputError(f"{where}: not an encoder that opens each row with a [CLS] token")
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{where}: its tokenizer has no fast form; add a tokenizer.json")
    if len(tokenizer) > config.get("vocab_size", len(tokenizer)):
        raise InputError(
            f"{where}: its tokenizer has {len(tokenizer):,} tokens, but the model only "
            f"{config['vocab_size']:,}"
        )
    # The library fills missing weights at random. Only the pooler may be, and by the run's seed.
    missing = set(report["missing_keys"])
    if lacking := sorted(name for name in missing if not name.startswith("pooler.")):
        raise InputError(f"{where}: its weights lack {lacking[0]} and {len(lacking) - 1} more")
    weights = {
        name: tensor.numpy().copy()
        for name, tensor in model.state_dict().items()
        if name not in missing
    }
    return Pretrained(config, weights, _fingerprint(folder)), tokenizer


def longest_row(config: dict[str, Any], tokenizer: Any, unstated: int | None = None) -> int:
    """`unstated` stands for the positions of a model that doesn't say how many it has."""
    positions = config.get("max_position_embeddings") or unstated or tokenizer.model_max_length
    # This family counts positions from after its padding token.
    if "roberta" in config["model_type"] or config["model_type"] == "camembert":
        positions -= config["pad_token_id"] + 1
    return int(min(positions, tokenizer.model_max_length))


def quiet_transformers() -> Any:
    """The library, without its progress bars, load reports and usage pings."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def download(settings: ModelSettings) -> Path:
    """The model's folder: the user's own, or one in the hub's cache."""
    from huggingface_hub import snapshot_download

    if Path(settings.name).is_absolute() or settings.name.startswith((".", "~")):
        if not Path(settings.name).is_dir():
            raise InputError(f"{settings.name}: no such folder")
        return Path(settings.name)
    patterns = ["config.json", "model.safetensors.index.json", *_WEIGHTS, *_TOKENIZER]
    try:
        return Path(
            snapshot_download(settings.name, revision=settings.revision, allow_patterns=patterns)
        )
    except Exception as error:
        raise InputError(
            f"{settings.label}: no such folder beside the job file, and not to be had from the "
            f"hub ({describe(error)})"
        ) from None


def check_files(folder: Path, where: str) -> None:
    if not (folder / "config.json").is_file():
        raise InputError(f"{where}: the folder has no config.json")
    weights = {path.name for path in _files(folder, _WEIGHTS)}
    if not weights:
        raise InputError(
            f"{where}: no model.safetensors. Pickled weights (.bin) can run code, so they aren't "
            "read; load the model yourself and write it again with save_pretrained()"
        )
    # Either file can send the library to other weights, which it would unpickle by their suffix.
    pointers = {"config.json": "transformers_weights", "model.safetensors.index.json": "weight_map"}
    for name, key in pointers.items():
        if (folder / name).is_file():
            try:
                named = json.loads((folder / name).read_bytes()).get(key) or {}
                others = set(named.values() if isinstance(named, dict) else [named]) - weights
            except (ValueError, AttributeError, TypeError, RecursionError) as error:
                raise InputError(f"{where}: its {name} is damaged ({describe(error)})") from None
            if others:
                raise InputError(
                    f"{where}: its {name} names {min(map(str, others))}, which is not among the "
                    "folder's safetensors weights"
                )
    if not _files(folder, _VOCABULARY):
        raise InputError(f"{where}: the folder has no tokenizer.json or vocabulary")


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _fingerprint(folder: Path) -> str:
    config = json.loads((folder / "config.json").read_bytes())
    parts: dict[str, object] = {
        "config": {key: value for key, value in config.items() if key not in _NOT_ARCHITECTURE}
    }
    for path in _files(folder, (*_WEIGHTS, *_TOKENIZER)):
        with path.open("rb") as file:
            parts[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(parts)
