"""`despur train`: one run of one config, without Ray."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from despur.config.job_file import gives_length, read_config
from despur.errors import InputError
from despur.models.export import write_encoder, write_model
from despur.models.hardware import training_device
from despur.models.inputs import Inputs
from despur.runner import lengths
from despur.runner.in_process import train_here
from despur.runner.inputs import InputLoader
from despur.runner.run_spec import RunSpec
from despur.storage.records import Record, RunKey
from despur.training.config import Config


def train(
    path: Path, seed: int, out: Path | None, data: Path | None, tell: Callable[[str], None]
) -> Record:
    """With `out`, writes `metrics.json` and `model/` there."""
    if out is not None:
        check_unused(out)
    config, source = read_config(path)
    device = training_device("set CUDA_VISIBLE_DEVICES to nothing")
    loader = InputLoader(data, source)
    if not gives_length(source):
        length = lengths.fitted_length([config], loader, source)
        config = replace(config, model=replace(config.model, max_length=length))
    loader.check_needs(config, ("method",))
    for note in loader.notes(config):
        tell(note)
    if out is not None:
        # If this fails, it is before the training and not after.
        out.mkdir(parents=True, exist_ok=True)
    record = train_config(config, seed, loader, out and out / "model", tell, device)
    if record.collapsed:
        tell(f"This run collapsed to {record.collapse} on dev, so its model is of no use.")
    if out is not None:
        (out / "metrics.json").write_text(json.dumps(summary(record), indent=1), encoding="utf-8")
    return record


def train_config(
    config: Config,
    seed: int,
    loader: InputLoader,
    folder: Path | None,
    tell: Callable[[str], None],
    device: torch.device,
) -> Record:
    """With a folder, writes the model there."""
    inputs = loader.inputs(config)
    spec = RunSpec(RunKey(loader.config_id(config), seed), config, folder is not None)
    record, weights = train_here(spec, loader, device, tell)
    for warning in record.warnings:
        tell(warning)
    if folder is not None and weights is not None:
        with tempfile.TemporaryDirectory() as encoder:
            write_encoder(Path(encoder), *loader.model(config.model))
            labels, length = inputs.corpus.labels, config.model.max_length
            write_model(folder, Path(encoder), weights, labels, length)
        rows = loader.data(config.task).with_role("train")
        assert rows is not None
        Inputs(len(rows.texts), getattr(config.task, "columns", ())).write(folder)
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


def check_unused(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: already exists and isn't empty; choose another folder")
