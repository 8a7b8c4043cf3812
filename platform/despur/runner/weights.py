"""A run's whole weights, where the study holds only its changes and the pretrained ones once."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from despur.models import changes
from despur.models.pretrained import Pretrained
from despur.storage.records import RunKey
from despur.storage.store import Store, encoder_path, weights_path
from despur.training.building import freezing_of
from despur.training.config import Config


def keep_pretrained(store: Store, config: Config, pretrained: Pretrained) -> None:
    """Before a run's changes to them are stored."""
    if freezing_of(config.train, pretrained, config.model.lora).mostly_frozen:
        name = _pretrained_path(encoder_path(pretrained.fingerprint))
        if not (store.folder.path / name).exists():
            store.folder.write(name, changes.serialise(pretrained.weights))


def stored_weights(store: Store, key: RunKey, encoder: Path) -> dict[str, Tensor] | None:
    """None if the study doesn't hold them whole."""
    try:
        own = safetensors.torch.load_file(store.folder.path / weights_path(key))
        return changes.whole(own, lambda: safetensors.torch.load_file(_pretrained_path(encoder)))
    except (OSError, SafetensorError):
        return None


def reported_weights(content: bytes, pretrained: Pretrained) -> dict[str, Tensor]:
    return changes.whole(safetensors.torch.load(content), lambda: changes.tensors_of(pretrained))


def _pretrained_path(encoder: Path) -> Path:
    return encoder.with_suffix(".safetensors")
