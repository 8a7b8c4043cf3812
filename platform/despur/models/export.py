"""Writes a trained model as an ordinary Hugging Face folder."""

import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from despur.errors import InputError, describe
from despur.models.changes import SIGMOIDS, THRESHOLD
from despur.models.coref.model import HEAD, SETTINGS
from despur.models.encoder import input_names
from despur.models.files import load_tokenizer, quiet_transformers
from despur.models.inputs import INPUTS
from despur.models.library import library_config
from despur.models.pretrained import Pretrained, positions_of, tokenizer_limit
from despur.models.trained_head import Head, output_names
from despur.targets.base import Target
from despur.targets.one_class import OneClass
from despur.targets.spans import HEAD_SETTINGS, HEAD_WEIGHTS

_CONFIG, _TOKENIZER = "config.json", "tokenizer_config.json"


@dataclass(frozen=True)
class WrittenModel:
    order: Sequence[int]
    """The run's number for each of the model's outputs."""
    original_length: int | None
    """Where the classifier that it came from cuts rows. None if its head is new."""
    tokenizer: Any

    def longest_row(self, texts: Sequence[Sequence[str]]) -> int:
        return max(map(len, self.tokenizer(*map(list, texts))["input_ids"]))


def encoder_files(pretrained: Pretrained, tokenizer: Any) -> dict[str, bytes]:
    """Everything of a pretrained model but its weights, by the file's name."""
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer.save_pretrained(scratch)
        change_tokenizer(Path(scratch), truncation_side=tokenizer.truncation_side)
        files = {path.name: path.read_bytes() for path in Path(scratch).iterdir() if path.is_file()}
    # The library writes some vocabularies back in a form that it can't read.
    files |= pretrained.vocabulary
    files[_CONFIG] = json.dumps(_without_paths(pretrained.config), indent=1).encode()
    if tokenizer.name_or_path and (inputs := Path(tokenizer.name_or_path, INPUTS)).is_file():
        files[INPUTS] = inputs.read_bytes()
    return files


def write_model(
    folder: Path,
    encoder: Mapping[str, bytes],
    weights: Mapping[str, Tensor],
    target: Target | None,
    max_length: int,
    renamed: Sequence[object] | None = None,
) -> WrittenModel:
    """`encoder` is from `encoder_files`, and `renamed` is the job's `model.labels`.

    A classifier that kept its head keeps its own labels too, in their order. A coreference model
    needs no `target`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in encoder.items():
        (folder / name).write_bytes(content)
    tokenizer, library = load_tokenizer(folder, "its tokenizer"), quiet_transformers()
    outputs = target.outputs if target else ()
    order, original_length = list(range(len(outputs))), None
    try:
        stored = _without_paths(json.loads(encoder[_CONFIG]))
        config = library.AutoConfig.for_model(**stored)
        settings = _without_paths(json.loads(encoder[_TOKENIZER]))
        if target and (rows := _head_rows(config, target, renamed)):
            order = [rows.index(row) for row in range(len(rows))]
            kept = OneClass(output_names(config)) if isinstance(target, OneClass) else target
            config = library_config(stored, kept)
            with torch.device("meta"):
                model = library.AutoModelForSequenceClassification.from_config(config)
            weights = _with_classes_in(order, weights, model)
            original_length = tokenizer_limit(positions_of(model), tokenizer)
        elif target and outputs:
            config = library_config(stored, target)
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"its config or its weights are damaged ({describe(error)})") from None
    heads = library.models.auto.modeling_auto
    architectures = heads.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES
    if not outputs:
        architectures, weights = heads.MODEL_MAPPING_NAMES, _write_head(folder, weights)
    config.architectures = [architectures[config.model_type]]
    config.save_pretrained(folder)
    settings |= _as_in_training(tokenizer, config, max_length)
    (folder / _TOKENIZER).write_text(json.dumps(settings, indent=1), encoding="utf-8")
    whole = {n: w.contiguous() for n, w in weights.items() if n not in (SIGMOIDS, THRESHOLD)}
    safetensors.torch.save_file(whole, folder / "model.safetensors", {"format": "pt"})
    shutil.copymode(folder / _CONFIG, folder / "model.safetensors")
    return WrittenModel(order, original_length, tokenizer)


def _as_in_training(tokenizer: Any, config: Any, max_length: int) -> dict[str, Any]:
    """The tokenizer's settings by which the library cuts, pads and marks a row as training did."""
    padding = tokenizer.pad_token or tokenizer.cls_token
    if not tokenizer.cls_token:
        padding = tokenizer.convert_ids_to_tokens(config.pad_token_id)
    return {
        "model_max_length": max_length,
        "padding_side": "right",
        "pad_token": padding,
        "model_input_names": input_names(config, tokenizer),
    }


def _head_rows(config: Any, target: Target, renamed: Sequence[object] | None) -> list[int] | None:
    """The original classifier's number for each of the target's outputs, if it had those."""
    names = output_names(config)
    if not isinstance(target, OneClass):
        return list(range(len(names))) if names == target.outputs else None
    is_classifier = any("ForSequenceClassification" in name for name in config.architectures or ())
    # The library gives these names to a bare encoder too.
    if names == ("LABEL_0", "LABEL_1") and not (is_classifier or renamed):
        return None
    return Head(labels=tuple(map(str, renamed or names))).rows_for(target)


def _with_classes_in(
    order: Sequence[int], weights: Mapping[str, Tensor], model: Any
) -> dict[str, Tensor]:
    dense = (name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear))
    *_, last = (name for name in dense if not name.startswith(model.base_model_prefix + "."))
    return {
        name: tensor[list(order)] if name.startswith(last + ".") else tensor
        for name, tensor in weights.items()
    }


def _without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The library records where it read a model's files, and an export may be published."""
    kept = {}
    for key, value in settings.items():
        names_a_file = str(key).endswith(("_path", "_file", "_dir")) and isinstance(value, str)
        is_path = isinstance(value, str) and value.startswith(("/", "~/")) and value.count("/") > 1
        if isinstance(value, Mapping) and key not in ("id2label", "label2id"):
            kept[key] = _without_paths(value)
        elif not (names_a_file or is_path):
            kept[key] = value
    return kept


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
