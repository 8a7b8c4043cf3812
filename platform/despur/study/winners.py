"""A study's winning configs, and their trained models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from despur.errors import InputError, check_known
from despur.models.base import Model
from despur.models.hardware import best_device
from despur.study.local_run import train_here
from despur.study.materials import Materials
from despur.study.orders import Order
from despur.study.records import Record, RunKey
from despur.study.store import Place, Store, weights_path
from despur.study.stored_job import stored_data, stored_document, stored_job
from despur.training.building import build_model
from despur.training.config import Config

Tell = Callable[[str], None]


@dataclass(frozen=True)
class WinningRun:
    """A winner's first seed that ended well, whatever that scored."""

    place: Place
    config: Config
    labels: tuple[str, ...]
    record: Record

    def device(self) -> torch.device:
        """The kind on which it trained, if this machine has one."""
        return torch.device("cpu") if self.record.device.startswith("CPU") else best_device()


def winning_runs(store: Store, arms: Sequence[str], tell: Tell) -> list[WinningRun]:
    """Of the arms named, or of all. `tell` hears of each that is left out."""
    manifest, found = store.manifest, []
    check_known("--arm", arms, manifest.budgets, "arm")
    job = stored_job(store.folder.path, manifest)
    facts = {condition.name: condition for condition in manifest.conditions}
    for condition in job.conditions:
        for arm in (arm for arm in job.arms if not arms or arm.name in arms):
            place = Place(condition.name, arm.name)
            if (choice := store.choice(place)) is None or (won := choice.winner) is None:
                tell(f"{place} has no winner{'' if choice else ' yet'}, and is left out.")
                continue
            seeds = store.reported_seeds(condition.name)
            records = (store.record(RunKey(won.config_id, seed)) for seed in seeds)
            if record := next((r for r in records if r and r.status == "ok"), None):
                config = job.config(condition, arm, won.values)
                labels = tuple(facts[condition.name].labels)
                found.append(WinningRun(place, config, labels, record))
            else:
                tell(f"{place} has no confirm run that ended well, and is left out.")
    return found


def study_materials(store: Store, data: Path | None) -> Materials:
    """From the data folder given, or else the study's own if it is still there."""
    source = stored_document(store.folder.path, store.manifest)
    return Materials(data or stored_data(store.manifest), source)


def check_unchanged(run: WinningRun, materials: Materials) -> None:
    if materials.config_id(run.config) != run.record.key.config_id:
        raise InputError(
            f"{run.place}: the data or the pretrained model is no longer what the study "
            "trained on; name the study's data folder with --data"
        )


def tell_if_different(run: WinningRun, again: Record, tell: Tell) -> None:
    if again.splits != run.record.splits:
        tell(
            f"{run.place}: this model's metrics differ from those of the study's run, which "
            f"was on {run.record.device}; this one was on {again.device}."
        )


def load_model(store: Store, run: WinningRun, materials: Materials, tell: Tell) -> Model:
    """On `run.device()`, in fp32, without dropout, and able to read any token and take gradients.

    If the study doesn't hold the weights, the run is trained again.
    """
    check_unchanged(run, materials)
    weights = _weights(store, run, materials, tell)
    inputs = materials.inputs(run.config)
    corpus = replace(inputs.corpus, reachable=np.arange(inputs.pretrained.config["vocab_size"]))
    settings = replace(run.config.train, top_layers=None, precision="fp32")
    model = build_model(settings, corpus, inputs.pretrained, run.device())
    with torch.no_grad():
        for name, parameter in model.parameters.items():
            # The fast path's table of words has one more row, of ones, which stays.
            parameter[: len(weights[name])] = weights[name]
    model.training = False
    return model


def _weights(
    store: Store, run: WinningRun, materials: Materials, tell: Tell
) -> dict[str, torch.Tensor]:
    try:
        return safetensors.torch.load(
            (store.folder.path / weights_path(run.record.key)).read_bytes()
        )
    except (FileNotFoundError, SafetensorError):
        tell(f"{run.place}: the study doesn't hold its model, so it is trained again.")
    order = Order(run.record.key, run.config, keep_weights=True)
    again, weights = train_here(order, materials, run.device(), tell)
    tell_if_different(run, again, tell)
    assert weights is not None
    return safetensors.torch.load(weights)
