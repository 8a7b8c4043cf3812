"""A model with a PEFT adapter. That is merged in, so every command sees one plain model."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from despur.errors import InputError, describe
from despur.hashing import digest
from despur.models import files

_LOADERS = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "FEATURE_EXTRACTION": "AutoModel",
    "TOKEN_CLS": "AutoModelForTokenClassification",
}
_CLASSIFIER = "AutoModelForSequenceClassification"
_LAST_LAYERS = (".classifier.weight", ".classifier.out_proj.weight", ".score.weight")


@contextmanager
def plain_model(folder: Path, where: str) -> Iterator[Path]:
    """The folder itself, checked. If it has an adapter, a temporary one with that merged in."""
    if not (folder / files.ADAPTER_CONFIG).is_file():
        files.check_files(folder, where)
        yield folder
        return
    with tempfile.TemporaryDirectory() as temporary:
        base, merged = Path(temporary, "base"), Path(temporary, "merged")
        _link_base(folder, base, where)
        _write_merged(folder, base, merged, where)
        yield merged


def fingerprint(folder: Path, where: str) -> str:
    """Of the files, since the merged weights may be rounded differently on another machine."""
    if not (folder / files.ADAPTER_CONFIG).is_file():
        return files.fingerprint(folder)
    settings = _settings(folder, where)
    settings.pop("base_model_name_or_path", None)
    weights = files.file_hash(folder / files.ADAPTER_WEIGHTS)
    base = files.fingerprint(_base_folder(folder, where))
    return digest([base, settings, weights, files.fingerprint(folder)])


def _settings(folder: Path, where: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / files.ADAPTER_CONFIG).read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        cause = f"its {files.ADAPTER_CONFIG} is damaged ({describe(error)})"
        raise InputError(f"{where}: {cause}") from None


def _base_folder(folder: Path, where: str) -> Path:
    """As in the library, a local adapter goes on the weights beside it, and a hub's on its base."""
    is_from_hub = folder.parent.name == "snapshots"
    if files.has_weights(folder) and not is_from_hub:
        return folder
    settings = _settings(folder, where)
    name = settings.get("base_model_name_or_path")
    if not (name and isinstance(name, str)):
        raise InputError(f"{where}: its {files.ADAPTER_CONFIG} names no base model")
    for path in (folder.resolve().parent / name, Path(name)):
        if path.is_dir():
            return path
    try:
        return files.download(name, settings.get("revision"), beside=" beside the adapter")
    except InputError as error:
        raise InputError(f"{where}: this is an adapter for {error}") from None


def _link_base(folder: Path, base: Path, where: str) -> None:
    """The base model without any adapter, and with the config and tokenizer of `folder`, if any."""
    source = _base_folder(folder, where)
    tokenizer = folder if files.has_vocabulary(folder) else source
    paths = [*files.model_files(source), *files.tokenizer_files(tokenizer)]
    by_name = {path.name: path for path in [*paths, *folder.glob("config.json")]}
    base.mkdir()
    for name, path in by_name.items():
        (base / name).symlink_to(path.resolve())
    files.check_files(base, where if source == folder else f"{where}, an adapter for {source}")


def _write_merged(folder: Path, base: Path, merged: Path, where: str) -> None:
    tensors, settings = _tensors(folder, where), _settings(folder, where)
    kind = _LOADERS.get(str(settings.get("task_type")), _CLASSIFIER)
    options: dict[str, Any] = {"ignore_mismatched_sizes": True}
    sizes = [len(tensor) for name, tensor in tensors.items() if name.endswith(_LAST_LAYERS)]
    if sizes and sizes[0] != len(files.read_config(base).get("id2label") or ()):
        options["id2label"] = {number: f"LABEL_{number}" for number in range(sizes[0])}
    loaded = files.load_model(kind, base, where, **options)
    model = _with_adapter(loaded.model, settings, tensors, where)

    # What neither the base nor the adapter holds was drawn at random, and must stay missing.
    drawn = loaded.missing - {name.removeprefix("base_model.model.") for name in tensors}
    kept = {name: tensor for name, tensor in model.state_dict().items() if name not in drawn}
    model.save_pretrained(merged, state_dict=kept)
    for path in files.tokenizer_files(base):
        (merged / path.name).write_bytes(path.read_bytes())


def _tensors(folder: Path, where: str) -> dict[str, Any]:
    import safetensors.torch

    if not (folder / files.ADAPTER_WEIGHTS).is_file():
        raise InputError(f"{where}: no {files.ADAPTER_WEIGHTS}. {files.NO_PICKLES}")
    try:
        return safetensors.torch.load_file(folder / files.ADAPTER_WEIGHTS)
    except (OSError, safetensors.SafetensorError) as error:
        cause = f"its {files.ADAPTER_WEIGHTS} is damaged ({describe(error)})"
        raise InputError(f"{where}: {cause}") from None


def _with_adapter(model: Any, settings: dict[str, Any], tensors: dict[str, Any], where: str) -> Any:
    import peft

    # Other kinds add tokens or layers, or load more files. `megatron_config` imports a module.
    if settings.get("peft_type") not in ("LORA", "IA3") or settings.get("megatron_config"):
        raise InputError(
            f"{where}: only plain LoRA and IA3 adapters are read, and this is of the type "
            f"{settings.get('peft_type')}. Merge it with peft's merge_and_unload(), and save that"
        )
    try:
        config = peft.PeftConfig.from_peft_type(**settings | {"base_model_name_or_path": None})
        adapted = peft.get_peft_model(model, config)
        report: Any = peft.set_peft_model_state_dict(adapted, dict(tensors))
        plain = adapted.merge_and_unload(safe_merge=True)
    except Exception as error:
        raise InputError(f"{where}: its adapter could not be merged ({describe(error)})") from None
    lacking = [name for name in report.missing_keys if ".lora_" in name or ".ia3_" in name]
    if misfits := [*report.unexpected_keys, *lacking]:
        raise InputError(f"{where}: its adapter doesn't fit the base model at {min(misfits)}")
    return plain
