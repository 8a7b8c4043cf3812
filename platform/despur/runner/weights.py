"""Which runs' weights a study keeps, and how they are made whole.

Of a run that trains little, the study holds only the changes, and the pretrained weights once.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import safetensors.torch
from torch import Tensor

from despur.metrics.metric import Metric
from despur.models import changes
from despur.models.checksums import DamagedModelError, read_tensors
from despur.models.pretrained import Pretrained
from despur.search.selection import confirm_same_winners
from despur.storage.records import Record, RunKey
from despur.storage.store import Store, encoder_path, weights_path
from despur.training.building import freezing_of
from despur.training.config import Config

_MOST_NEW_ZEROS = 16


def best_on_dev(records: Sequence[Record], select: Metric) -> Record:
    """Of runs that ended well, the one to export."""

    def rank(record: Record) -> tuple[bool, float, int]:
        score = record.dev_score(select)
        value = -math.inf if score is None or math.isnan(score) else score
        return not record.collapsed, value, -record.key.seed

    return max(records, key=rank)


def add_run(
    store: Store, record: Record, weights: bytes | None, files: Mapping[Path, bytes]
) -> None:
    """Of a winner's confirm runs, only the best on dev keeps its weights."""
    key, beaten = record.key, []
    if weights is not None:
        held = (k for k in store.with_weights(key.config_id) if k != key)
        others = (store.record(k) for k in held if confirm_same_winners(k.seed, key.seed))
        rivals = [other for other in others if other and other.status == "ok"]
        if best_on_dev([record, *rivals], store.manifest.objective) is record:
            files, beaten = {**files, weights_path(key): weights}, rivals
    store.add_record(record, files)
    for other in beaten:
        store.folder.remove(weights_path(other.key))


def keep_pretrained(store: Store, config: Config, pretrained: Pretrained) -> None:
    """Before a run's changes to them are stored."""
    if freezing_of(config.train, pretrained, config.model.lora).mostly_frozen:
        name = _pretrained_path(encoder_path(pretrained.fingerprint))
        if not (store.folder.path / name).exists():
            store.folder.write(name, changes.serialise(pretrained.weights))


def stored_weights(
    store: Store, key: RunKey, encoder: Path, original: Callable[[], Pretrained | None]
) -> tuple[dict[str, Tensor], bool]:
    """The whole weights, and whether checksums vouch for them. Raises `DamagedModelError`.

    `original` gives the pretrained model, if it is still to be had. It replaces the study's copy
    where no checksum vouches for that.
    """
    path = store.folder.path / weights_path(key)
    stored, vouched = read_tensors(path)

    def pretrained() -> Mapping[str, Tensor]:
        nonlocal vouched
        try:
            copy, has_checksum = read_tensors(_pretrained_path(encoder))
        except DamagedModelError:
            if (model := original()) is None:
                raise
            return changes.tensors_of(model)
        if not has_checksum and (model := original()):
            return changes.tensors_of(model)
        vouched &= has_checksum
        return copy

    if not vouched and (model := original()) and _has_new_zeros(stored, changes.tensors_of(model)):
        raise DamagedModelError(f"{path} is damaged")
    weights = changes.whole(stored, pretrained)
    return weights, vouched


def _has_new_zeros(trained: Mapping[str, Tensor], pretrained: Mapping[str, Tensor]) -> bool:
    """Lost blocks read as zeros, perhaps only in words that no stored row has."""
    for name, tensor in trained.items():
        before = pretrained.get(name, pretrained.get(name.partition(".")[2]))
        if before is not None and before.shape == tensor.shape:
            new_zeros = (tensor == 0) & (before.abs() > 1e-6)
            if new_zeros.sum() > _MOST_NEW_ZEROS:
                return True
    return False


def reported_weights(content: bytes, pretrained: Pretrained) -> dict[str, Tensor]:
    return changes.whole(safetensors.torch.load(content), lambda: changes.tensors_of(pretrained))


def _pretrained_path(encoder: Path) -> Path:
    return encoder.with_suffix(".safetensors")
