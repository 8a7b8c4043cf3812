"""A study's winning configs, and their trained models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from despur.conclusions.history import History, Looks
from despur.config.job_file import parse_config
from despur.config.yaml_files import Document
from despur.errors import InputError, Tell, check_known
from despur.models.base import Model
from despur.models.checksums import DamagedModelError
from despur.models.hardware import best_device
from despur.models.pretrained import ModelSettings
from despur.runner.executor import RunSpec
from despur.runner.in_process import train_here
from despur.runner.inputs import InputLoader
from despur.runner.weights import best_on_dev, stored_weights
from despur.storage.records import Record, RunKey
from despur.storage.reopening import stored_data, stored_document, with_moved_paths
from despur.storage.store import MANIFEST, SearchKey, Store, encoder_path, weights_path
from despur.training.building import build_model
from despur.training.config import Config


@dataclass(frozen=True)
class WinningRun:
    """One run of an arm's winner. Only `config` needs the code of its task and its terms."""

    search_key: SearchKey
    source: Document
    """The config, as a config file holds it."""
    labels: tuple[str, ...]
    record: Record
    encoder: Path
    """The study's copy of the pretrained model's config and tokenizer."""

    @cached_property
    def config(self) -> Config:
        return parse_config(self.source, Path(self.source.source).parent)

    def device(self) -> torch.device:
        """The kind on which it trained, if this machine has one."""
        return torch.device("cpu") if self.record.device.startswith("CPU") else best_device()


def winning_runs(
    store: Store, arms: Sequence[str], data: Path | None, tell: Tell, seed: int | None = None
) -> list[WinningRun]:
    """Of the arms named, or of all: the run with this seed, or else the best on dev.

    `tell` hears of each arm that is left out.
    """
    manifest, folder, runs = store.manifest, store.folder.path, []
    check_known("--arm", arms, manifest.budgets, "arm")
    for condition in manifest.conditions:
        seeds: Sequence[int] = Looks(store, condition.name).reported_seeds()
        if seed is not None:
            check_known("--seed", [str(seed)], map(str, seeds), "seed in the study's results")
            seeds = [seed]
        for arm in (arm for arm in manifest.budgets if not arms or arm in arms):
            search_key = SearchKey(condition.name, arm)
            choice = History(store, search_key).choice()
            if choice is None or (won := choice.winner) is None:
                tell(f"{search_key} has no winner{'' if choice else ' yet'}, and is left out.")
            elif (record := _best(store, [RunKey(won.config_id, s) for s in seeds])) is None:
                which = "confirm run" if seed is None else f"run of seed {seed}"
                tell(f"{search_key} has no {which} that ended well, and is left out.")
            else:
                keys = manifest.job.config(arm, {**condition.values, **won.values})
                encoder = encoder_path(manifest.models[ModelSettings(**keys["model"]).label])
                source = Document(str(folder / MANIFEST), with_moved_paths(keys, folder, data))
                labels = tuple(condition.labels)
                runs.append(WinningRun(search_key, source, labels, record, folder / encoder))
    return runs


def _best(store: Store, keys: Sequence[RunKey]) -> Record | None:
    """A run whose weights the study holds comes first, unless it collapsed."""
    records = [record for key in keys if (record := store.record(key)) and record.status == "ok"]
    sound = [record for record in records if not record.collapsed]
    held = [r for r in sound if (store.folder.path / weights_path(r.key)).exists()]
    return best_on_dev(held or records, store.manifest.objective) if records else None


def study_loader(store: Store, data: Path | None) -> InputLoader:
    """From the data folder given, or else the study's own if it is still there."""
    source = stored_document(store.folder.path, store.manifest)
    return InputLoader(data or stored_data(store.folder.path, store.manifest), source)


def check_unchanged(store: Store, run: WinningRun, loader: InputLoader) -> None:
    if loader.config_id(run.config) != run.record.key.config_id:
        message = (
            f"{run.search_key}: the data or the pretrained model is no longer what the study "
            "trained on; name the study's data folder with --data"
        )
        if store.manifest.began_in_another_release:
            message += ". Or this version trains its config otherwise: see CHANGELOG.md"
        raise InputError(message)


def why_trained_again(store: Store, run: WinningRun, damage: DamagedModelError) -> str:
    if (store.folder.path / weights_path(run.record.key)).exists():
        return f"its stored model can't be used ({damage})"
    return "the study doesn't hold its model"


def tell_if_different(run: WinningRun, again: Record, tell: Tell) -> None:
    if again.splits != run.record.splits:
        tell(
            f"{run.search_key}: this model's metrics differ from those of the study's run, which "
            f"was on {run.record.device}; this one was on {again.device}."
        )


def load_model(store: Store, run: WinningRun, loader: InputLoader, tell: Tell) -> Model:
    """On `run.device()`, in fp32, without dropout, and able to read any token and take gradients.

    If the study doesn't hold the weights, the run is trained again.
    """
    check_unchanged(store, run, loader)
    weights = _weights(store, run, loader, tell)
    inputs = loader.inputs(run.config)
    corpus = replace(inputs.corpus, reachable=np.arange(inputs.pretrained.config["vocab_size"]))
    settings = replace(run.config.train, top_layers=None, steps=None, epochs=None, precision="fp32")
    model = build_model(settings, corpus, inputs.pretrained, run.device())
    with torch.no_grad():
        for name, parameter in model.parameters.items():
            # The fast path's table of words has one more row, of ones, which stays.
            parameter[: len(weights[name])] = weights[name]
    model.training = False
    return model


def _weights(
    store: Store, run: WinningRun, loader: InputLoader, tell: Tell
) -> dict[str, torch.Tensor]:
    try:
        pretrained = loader.model(run.config.model)[0]
        return stored_weights(store, run.record.key, run.encoder, lambda: pretrained)[0]
    except DamagedModelError as damage:
        tell(f"{run.search_key}: {why_trained_again(store, run, damage)}, so it is trained again.")
    spec = RunSpec(run.record.key, run.config, keep_weights=True)
    again, weights, _ = train_here(spec, loader, run.device(), tell)
    tell_if_different(run, again, tell)
    assert weights is not None
    return weights
