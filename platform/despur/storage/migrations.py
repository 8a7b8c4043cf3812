"""Brings what earlier releases stored up to today's format, as it is read.

No other module knows a format. The files are left as they are.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from despur import __version__
from despur.config.yaml_files import Document
from despur.errors import InputError
from despur.metrics.collapse import collapse_of, on_every_split
from despur.storage.predictions import read_predictions, read_rows
from despur.storage.records import Record

FORMAT = 3

CHANGED_TRAIN_DEFAULTS = ("frozen_dropout",)
"""A job file that leaves one out may be older than the change, so its study keeps its own value."""

_COPIES = re.compile(r"(.+): ([\d,]+) of [\d,]+ rows are also in .+\.")


def upgrade_manifest(data: dict[str, Any], path: Path) -> None:
    """Changes the content of a `study.json` in place."""
    if (number := data["format"]) > FORMAT:
        raise InputError(f"{path}: {_too_new('study', number)}")
    if number < 2:
        _from_format_1(data)
    if number < 3:
        _from_format_2(data)


def _from_format_1(data: dict[str, Any]) -> None:
    train = data["job"]["train"]
    # Runs were scored in the precision in which they trained.
    train["eval_precision"] = "bf16" if train["precision"] == "bf16" else "auto"
    data["truncation_side"] = "right"
    for condition in data["conditions"]:
        for match in filter(None, map(_COPIES.fullmatch, condition["notes"])):
            if split := condition["splits"].get(match[1]):
                count = int(match[2].replace(",", ""))
                split["counted_copies"] = max(count, split.get("counted_copies", 0))
    if data["job"]["task"]["name"] == "coref":
        data["metrics"] = _coreference_metrics(data["conditions"][0]["splits"])


def _from_format_2(data: dict[str, Any]) -> None:
    # Before there was this setting, every layer applied dropout.
    data["job"]["train"].setdefault("frozen_dropout", True)


def _coreference_metrics(splits: dict[str, Any]) -> dict[str, dict[str, str]]:
    from despur.tasks.coreference import occupation_bias, winobias

    gaps = [f"{s}/{gap}" for s in splits if s.startswith("winobias") for gap in winobias.GAPS]
    metrics = {name: {"direction": "zero", "unit": "share"} for name in gaps}
    for metric in occupation_bias.METRICS if occupation_bias.SPLIT in splits else ():
        if metric.direction != "higher":
            name = f"{occupation_bias.SPLIT}/{metric.name}"
            metrics[name] = {"direction": metric.direction, "unit": metric.unit}
    return metrics


def upgrade_record(record: Record, study: Path) -> Record:
    """Of a classifier's run. Format 1 didn't say if it collapsed, but its predictions show it."""
    if record.collapse is not None or (table := read_predictions(study, record.key)) is None:
        return record
    splits = np.array(table["split"].to_pylist())
    predictions = np.array(table["prediction"].to_pylist())
    right = np.array(table["right"].to_pylist())
    collapses = []
    for name, split in record.splits.items():
        if split.role == "dev" and (rows := read_rows(study, split.fingerprint)) is not None:
            answers, here = np.array(rows["answer"].to_pylist()), splits == name
            collapses.append(collapse_of(answers, predictions[here], right[here]))
    return replace(record, collapse=on_every_split(collapses))


def with_format(config: dict[str, Any]) -> dict[str, Any]:
    """A config's keys, as an export writes them."""
    return {"format": FORMAT} | config


def upgrade_config(document: Document) -> None:
    """Changes a config file's keys in place. The parser says what else is wrong with them."""
    if not isinstance(document.data, dict):
        return
    if "format" not in document.data:
        _from_unnumbered_config(document.data)
        return
    number = document.data.pop("format")
    if type(number) is not int or number < 3:
        raise document.error(("format",), f"expected {FORMAT}, as `export` writes it, or no key")
    if number > FORMAT:
        raise document.error(("format",), _too_new("config", number))


def _from_unnumbered_config(data: dict[str, Any]) -> None:
    """One that a person wrote, or that a release before 0.3.0 exported."""
    train = data.get("train")
    # 0.1.2 exported every key that it had, and its frozen layers all applied dropout.
    if isinstance(train, dict) and train.keys() >= {"top_layers", "threads", "log_every", "clip"}:
        train.setdefault("frozen_dropout", True)


def _too_new(kind: str, number: int) -> str:
    return (
        f"this {kind} has format {number}, and despur {__version__} reads formats up to {FORMAT}; "
        "upgrade despur to open it"
    )


def cut_rows_as_trained(model: Path) -> None:
    """Runs of format 1 cut rows on the right, whatever their tokenizer asked for."""
    from despur.models.export import change_tokenizer

    change_tokenizer(model, truncation_side="right")
