"""A Hugging Face model's files: where they are, whether they are safe to load, and their hash.

Only safetensors weights are read, and no code that comes with a model is run.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from despur.errors import InputError, describe
from despur.hashing import digest

_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_VOCABULARY = ("tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model")
_TOKENIZER = (*_VOCABULARY, "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_NOT_ARCHITECTURE = ("_name_or_path", "architectures", "transformers_version")


def quiet_transformers() -> Any:
    """The library, without its progress bars, load reports and usage pings."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_model(
    kind: str, folder: Path, where: str, dtype: str = "float32", **options: Any
) -> tuple[Any, set[str]]:
    """The library's `kind` of model, and the names of the weights that the files lack."""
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
    return model, {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}


def stored_dtype(folder: Path) -> str:
    """The narrowest that holds every weight exactly. A model's config may name another."""
    from safetensors import SafetensorError, safe_open

    found = set()
    for path in _files(folder, _WEIGHTS):
        # Loading the model reports a damaged file.
        with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
            found |= {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    floats = sorted(kind for kind in found if "F" in kind)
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
    """The model's folder: the user's own, or one in the hub's cache."""
    from huggingface_hub import hf_hub_download, snapshot_download

    if Path(name).is_absolute() or name.startswith((".", "~")):
        if not Path(name).is_dir():
            raise InputError(f"{name}: no such folder")
        return Path(name)
    patterns = ["config.json", *_TOKENIZER]
    patterns += ["model.safetensors.index.json", *_WEIGHTS] if weights else []
    try:
        # As in transformers, the commit that config.json came from decides that of the rest.
        commit = Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
        return Path(snapshot_download(name, revision=commit, allow_patterns=patterns))
    except Exception as error:
        raise InputError(
            f"{name}{f'@{revision}' if revision else ''}: no such folder{beside}, and not to be "
            f"had from the hub ({describe(error)})"
        ) from None


def find_model(name: str) -> Path:
    """A model as a command names it: its folder, one that `export` filled, or a hub name."""
    path = Path(name).expanduser()
    if not path.exists() and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        return download(name, beside="")
    if not (name and path.is_dir()):
        raise InputError(
            f"{name or repr(name)}: no such folder; name a model's folder, or its name on the hub"
        )
    if (path / "config.json").is_file():
        return path
    inside = [own for depth in range(3) for own in path.glob("*/" * depth + "model/config.json")]
    if len(inside) == 1:
        return inside[0].parent
    if inside:
        listed = ", ".join(sorted(str(own.parent) for own in inside)[:10])
        raise InputError(f"{name}: holds several models; name one of {listed}")
    raise InputError(f"{name}: holds no model; `despur export STUDY --to DIR` writes them")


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


def fingerprint(folder: Path) -> str:
    config = json.loads((folder / "config.json").read_bytes())
    parts: dict[str, object] = {
        "config": {key: value for key, value in config.items() if key not in _NOT_ARCHITECTURE}
    }
    for path in _files(folder, (*_WEIGHTS, *_TOKENIZER)):
        with path.open("rb") as file:
            parts[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(parts)
