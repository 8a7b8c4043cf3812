"""A Hugging Face model's files: where they are, whether they are safe to load, and their hash.

Only safetensors weights are read, and no code that comes with a model is run.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from despur.errors import InputError, describe
from despur.hashing import digest

ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
NO_PICKLES = (
    "Pickled weights (.bin) can run code, so they aren't read; load the model yourself and write "
    "it again with save_pretrained()"
)

_INDEX = "model.safetensors.index.json"
_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_VOCABULARY = ("tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model")
_TOKENIZER = (*_VOCABULARY, "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_MORE_VOCABULARY = ("bpe.codes", "dict.txt", "entity_vocab.json", "word_*.json", "emoji.json")
"""What some tokenizers that have no tokenizer.json read besides."""
_NOT_ARCHITECTURE = ("_name_or_path", "architectures", "transformers_version")


def quiet_transformers() -> Any:
    """The library, without its progress bars, load reports and usage pings."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@dataclass(frozen=True)
class Loaded:
    model: Any
    missing: set[str]
    """The weights that the library drew at random."""
    misshapen: dict[str, tuple[int, ...]]
    """Those among them that the files hold in another shape, with that shape."""
    unused: set[str]
    """The files' weights that the model has no place for."""


def load_model(
    kind: str, folder: Path, where: str, dtype: str = "float32", **options: Any
) -> Loaded:
    """`kind` names one of the library's Auto classes."""
    try:
        model, report = getattr(quiet_transformers(), kind).from_pretrained(
            folder,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            return_dict=True,
            **options,
        )
    except Exception as error:
        raise InputError(f"{where}: could not be loaded ({describe(error)})") from None
    misshapen = {name: tuple(shape) for name, shape, _ in sorted(report["mismatched_keys"])}
    missing = {*report["missing_keys"], *misshapen}
    return Loaded(model, missing, misshapen, set(report["unexpected_keys"]))


def load_classifier(folder: Path, where: str, dtype: str = "float32") -> Loaded:
    kind = "AutoModelForSequenceClassification"
    return load_model(kind, folder, where, dtype, ignore_mismatched_sizes=True)


def stored_dtype(folder: Path) -> str:
    """The narrowest that holds every weight exactly. A model's config may name another."""
    from safetensors import SafetensorError, safe_open

    kinds = set()
    for path in _files(folder, _WEIGHTS):
        # Loading the model reports a damaged file.
        with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
            kinds |= {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    floats = sorted(kind for kind in kinds if "F" in kind)
    return {"BF16": "bfloat16", "F16": "float16"}.get("".join(floats), "float32")


def load_tokenizer(folder: Path, where: str) -> Any:
    try:
        return quiet_transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise InputError(f"{where}: could not be loaded ({describe(error)})") from None


def download(
    name: str,
    revision: str | None = None,
    *,
    weights: bool = True,
    beside: str = " beside the job file",
) -> Path:
    """The model's folder: the user's own, or the hub's cached one for NAME or NAME@REVISION."""
    from huggingface_hub import is_offline_mode, snapshot_download

    if Path(name).is_absolute() or name.startswith((".", "~")):
        if not Path(name).is_dir():
            raise InputError(f"{name}: no such folder")
        return Path(name)
    repository, _, in_name = name.partition("@")
    if in_name and revision:
        raise InputError(f"{name}: the name has a revision, so leave `revision` out")
    patterns = ["config.json", "despur.json", *_TOKENIZER, *_MORE_VOCABULARY]
    if weights:
        patterns += [_INDEX, *_WEIGHTS, ADAPTER_CONFIG, ADAPTER_WEIGHTS]
    try:
        commit = _commit(repository, in_name or revision)
        # Unless it is told, release 1 of the library lists a commit's files even when offline.
        folder = snapshot_download(
            repository, revision=commit, allow_patterns=patterns, local_files_only=is_offline_mode()
        )
        return Path(folder)
    except Exception as error:
        raise InputError(
            f"{name}{f'@{revision}' if revision else ''}: no such folder{beside}, and not to be "
            f"had from the hub ({describe(error)})"
        ) from None


def _commit(repository: str, revision: str | None) -> str:
    """As in transformers, the commit that the config came from decides that of the rest."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        path = hf_hub_download(repository, "config.json", revision=revision)
    except EntryNotFoundError as error:
        try:
            path = hf_hub_download(repository, ADAPTER_CONFIG, revision=revision)
        except EntryNotFoundError:
            raise error from None
    return Path(path).parent.name


def find_model(name: str) -> Path:
    """A model as a command names it: its folder, one that `export` filled, or a hub name."""
    path = Path(name).expanduser()
    if not path.exists() and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@\w[\w./-]*)?", name):
        return download(name, beside="")
    if not (name and path.is_dir()):
        raise InputError(
            f"{name or repr(name)}: no such folder; name a model's folder, or its name on the hub"
        )
    if (path / "config.json").is_file() or (path / ADAPTER_CONFIG).is_file():
        return path
    patterns = ("*/" * depth + "model/config.json" for depth in range(3))
    inside = [config.parent for pattern in patterns for config in path.glob(pattern)]
    if len(inside) == 1:
        return inside[0]
    if inside:
        listed = ", ".join(sorted(map(str, inside))[:10])
        raise InputError(f"{name}: holds several models; name one of {listed}")
    raise InputError(f"{name}: holds no model; `despur export STUDY --to DIR` writes them")


def check_files(folder: Path, where: str) -> None:
    if not (folder / "config.json").is_file():
        raise InputError(f"{where}: the folder has no config.json")
    weights = {path.name for path in _files(folder, _WEIGHTS)}
    if not weights:
        raise InputError(f"{where}: no model.safetensors. {NO_PICKLES}")
    # Either file can send the library to other weights, which it would unpickle by their suffix.
    pointers = {"config.json": "transformers_weights", _INDEX: "weight_map"}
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
    if not has_vocabulary(folder):
        raise InputError(f"{where}: the folder has no tokenizer.json or vocabulary")


def has_weights(folder: Path) -> bool:
    return bool(_files(folder, (*_WEIGHTS, "pytorch_model*.bin")))


def has_vocabulary(folder: Path) -> bool:
    return bool(_files(folder, _VOCABULARY))


def read_vocabulary(folder: Path) -> dict[str, bytes]:
    paths = _files(folder, (*_VOCABULARY, *_MORE_VOCABULARY))
    return {path.name: path.read_bytes() for path in paths}


def model_files(folder: Path) -> list[Path]:
    return _files(folder, ("config.json", _INDEX, *_WEIGHTS))


def tokenizer_files(folder: Path) -> list[Path]:
    if (folder / "tokenizer.json").is_file():
        return _files(folder, _TOKENIZER)
    return _files(folder, (*_TOKENIZER, *_MORE_VOCABULARY))


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def read_config(folder: Path) -> dict[str, Any]:
    """Empty for an adapter that has none of its own."""
    path = folder / "config.json"
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def fingerprint(folder: Path) -> str:
    config = read_config(folder)
    parts: dict[str, object] = {
        "config": {key: value for key, value in config.items() if key not in _NOT_ARCHITECTURE}
    }
    for path in sorted([*_files(folder, _WEIGHTS), *tokenizer_files(folder)]):
        parts[path.name] = file_hash(path)
    return digest(parts)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
