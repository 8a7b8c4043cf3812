"""`despur train`: one run of one config, without Ray."""

import json
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import torch

from despur.commands.model_folder import (
    RunOutputs,
    TrainedModel,
    check_unused,
    whole_or_not_at_all,
    write_checked,
)
from despur.config.job_file import gives_length
from despur.errors import StudyError, Tell
from despur.models.checksums import DamagedModelError
from despur.models.export import encoder_files
from despur.models.hardware import usable_device
from despur.runner.executor import RunSpec
from despur.runner.in_process import train_here
from despur.runner.inputs import InputLoader
from despur.runner.preflight import fitted_length
from despur.runner.seen_rows import model_inputs
from despur.runner.trained_start import task_for
from despur.storage.folder import Folder
from despur.storage.predictions import write_rows
from despur.storage.records import Record, RunKey
from despur.storage.reopening import read_config
from despur.training.config import Config


def train(path: Path, seed: int, out: Path | None, data: Path | None, tell: Tell) -> Record:
    """With `out`, writes `metrics.json` and `model/` there."""
    if out is not None:
        check_unused(out)
    config, source = read_config(path)
    device = usable_device()
    loader = InputLoader(data, source)
    config = replace(config, task=task_for(config.task, [config.model], loader))
    if not gives_length(source):
        length = fitted_length([config], loader, source)
        config = replace(config, model=replace(config.model, max_length=length))
    loader.check_needs(config, ("method",))
    for note in loader.notes(config):
        tell(note)
    if out is None:
        record = train_config(config, seed, loader, None, tell, device)
    else:
        # If the folder can't be made, that shows before the training and not after.
        with whole_or_not_at_all(out / "model") as partial:
            record = train_config(config, seed, loader, partial, tell, device)
        (out / "metrics.json").write_text(json.dumps(summary(record), indent=1), encoding="utf-8")
    if record.collapsed:
        tell(f"This run collapsed to {record.collapse} on dev, so its model is of no use.")
    return record


def train_config(
    config: Config,
    seed: int,
    loader: InputLoader,
    folder: Path | None,
    tell: Tell,
    device: torch.device,
) -> Record:
    """With a folder, writes the model there."""
    keeps = folder is not None
    key = RunKey(loader.config_id(config), seed)
    spec = RunSpec(key, config, keep_weights=keeps, keep_predictions=keeps)
    record, weights, predictions = train_here(spec, loader, device, tell)
    for warning in record.warnings:
        tell(warning)
    if folder is None or weights is None:
        return record
    data, target = loader.data(config.task), loader.target(config)
    with tempfile.TemporaryDirectory() as scratch:
        stored = Folder(Path(scratch))
        write_rows(stored, data)
        for name, content in predictions.items():
            stored.write(name, content, durable=False)
        outputs = RunOutputs.read(stored.path, record, target, config.refits)
    settings = {"model": asdict(config.model), "train": asdict(config.train)}
    encoder = encoder_files(*loader.model(config.model))
    inputs = model_inputs(config.task, data)
    try:
        write_checked(
            folder, TrainedModel(settings, target, encoder, weights, inputs, outputs), tell
        )
    except DamagedModelError as error:
        raise StudyError(f"the trained model fails its check, and isn't written: {error}") from None
    return record


def summary(record: Record) -> dict[str, object]:
    return {
        "config_id": record.key.config_id,
        "seed": record.key.seed,
        "seconds": record.seconds,
        "device": record.device,
        "collapsed": record.collapsed,
        "metrics": flat_metrics(record),
    }


def flat_metrics(record: Record) -> dict[str, float]:
    return {
        f"{name}/{metric}": value
        for name, split in record.splits.items()
        for metric, value in split.metrics.items()
    }
