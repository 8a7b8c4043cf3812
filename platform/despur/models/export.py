"""Writes a trained model as an ordinary Hugging Face folder."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from despur.models.coref.model import HEAD, SETTINGS
from despur.models.encoder import input_names
from despur.models.files import load_tokenizer, quiet_transformers
from despur.models.library import library_config
from despur.models.pretrained import Pretrained
from despur.targets.one_class import OneClass
from despur.targets.spans import HEAD_SETTINGS, HEAD_WEIGHTS

_TOKENIZER = "tokenizer_config.json"


def write_encoder(folder: Path, pretrained: Pretrained, tokenizer: Any) -> None:
    """Everything of a pretrained model but its weights."""
    tokenizer.save_pretrained(folder)
    change_tokenizer(folder, truncation_side=tokenizer.truncation_side)
    config = {key: value for key, value in pretrained.config.items() if key != "_name_or_path"}
    (folder / "config.json").write_text(json.dumps(config, indent=1), encoding="utf-8")


def write_model(
    folder: Path,
    encoder: Path,
    weights: Mapping[str, Tensor],
    labels: tuple[str, ...],
    max_length: int,
) -> None:
    """`encoder` is a folder that `write_encoder` filled."""
    shutil.copytree(encoder, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    library, stored = quiet_transformers(), json.loads((encoder / "config.json").read_bytes())
    heads = library.models.auto.modeling_auto
    if labels:
        config = library_config(stored, OneClass(labels))
        architectures = heads.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES
    else:
        config, architectures = library.AutoConfig.for_model(**stored), heads.MODEL_MAPPING_NAMES
        weights = _write_head(folder, weights)
    config.architectures = [architectures[config.model_type]]
    config.save_pretrained(folder)
    # The library's own calls must cut, pad and mark a row as training did.
    tokenizer = load_tokenizer(encoder, str(encoder))
    padding = tokenizer.pad_token or tokenizer.cls_token
    if not tokenizer.cls_token:
        padding = tokenizer.convert_ids_to_tokens(config.pad_token_id)
    change_tokenizer(
        folder,
        model_max_length=max_length,
        padding_side="right",
        pad_token=padding,
        model_input_names=input_names(config, tokenizer),
    )
    whole = {name: tensor.contiguous() for name, tensor in weights.items()}
    safetensors.torch.save_file(whole, folder / "model.safetensors", {"format": "pt"})
    shutil.copymode(folder / "config.json", folder / "model.safetensors")


def change_tokenizer(folder: Path, **settings: object) -> None:
    changed = json.loads((folder / _TOKENIZER).read_bytes()) | settings
    (folder / _TOKENIZER).write_text(json.dumps(changed, indent=1), encoding="utf-8")


def _write_head(folder: Path, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The library has no span-ranking head, so that goes beside the encoder, which is returned."""
    tensors = dict(weights)
    settings = json.loads(tensors.pop(SETTINGS).numpy().tobytes())
    head = {n.removeprefix(HEAD): tensors.pop(n) for n in list(tensors) if n.startswith(HEAD)}
    (folder / HEAD_SETTINGS).write_text(json.dumps(settings, indent=1), encoding="utf-8")
    (folder / HEAD_WEIGHTS).write_bytes(safetensors.torch.save(head))
    return tensors
