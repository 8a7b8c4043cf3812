"""Brings what earlier releases stored up to today's format, as it is read.

No other module knows a format. The files are left as they are.

A new key in a study's files or in an exported config needs a new format, so that an older release
refuses the files and doesn't take them for damage. Add 1 to `FORMAT`, and write the upgrade from
the last format here. The studies in tests/fixtures must still open, and are never edited.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from despur import __version__
from despur.config.yaml_files import Document
from despur.errors import InputError
from despur.metrics.attribute import Attribute
from despur.metrics.collapse import collapse_of, on_every_split
from despur.metrics.groups import Group
from despur.storage.predictions import read_predictions, read_rows
from despur.storage.records import Record, from_parquet

FORMAT = 3

CHANGED_TRAIN_DEFAULTS = ("frozen_dropout", "packed_distilbert")
"""A job file that leaves one out may be older than the change, so its study keeps its own value."""

UPGRADED_TASK_KEYS = ("positive_names",)
"""Lists that an upgrade sets, and that stay set when the study's job file is run again."""

_MEANT_YES = ("1", "true", "yes", "y", "positive", "pos")
_MEANT_NO = ("no", "n", "false", "0", "none")
_HEAD_NOTES = ("The model's own head has", "The model's head is replaced")
_COPIES = re.compile(r"(.+): ([\d,]+) of [\d,]+ rows are also in .+\.")


def upgrade_manifest(data: dict[str, Any], path: Path) -> None:
    """Changes the content of a `study.json` in place."""
    if (number := data.pop("format")) > FORMAT:
        raise InputError(f"{path}: {_too_new('study', number)}")
    if number < 2:
        _from_format_1(data)
        _name_groups(data, path.parent)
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
    train = data["job"]["train"]
    train.setdefault("frozen_dropout", True)
    train["packed_distilbert"] = False
    _keep_positive(data["job"]["task"])
    has_search = max(data["budgets"].values()) > 1
    data["races_are_closed"] = has_search and data["job"]["search"]["racing"]
    for condition in data["conditions"]:
        had_head = any(note.startswith(_HEAD_NOTES) for note in condition["notes"])
        condition["may_be_seen"] = had_head and data["job"]["task"]["name"] == "files"
        for split in condition["splits"].values():
            sizes, grouped_by = split.pop("groups", {}), split.pop("grouped_by", "")
            split["groups"] = [*map(asdict, _typed_groups(sizes, grouped_by, condition["labels"]))]


def _keep_positive(task: dict[str, Any]) -> None:
    """Up to format 2, it went by these names, or else by counts that only the task can make."""
    if task.get("name") == "files" and task.get("positive") is None:
        task["positive_names"] = list(_MEANT_YES)


def _name_groups(data: dict[str, Any], study: Path) -> None:
    """Format 1 has their names only in its runs' metrics, and their sizes nowhere."""
    if not (column := data["job"]["task"].get("group")):
        return
    metrics: set[tuple[str, str]] = set()
    for path in study.glob("runs/*.parquet"):
        with suppress(ValueError):
            splits = from_parquet(path.read_bytes()).splits
            metrics = {(name, metric) for name in splits for metric in splits[name].metrics}
        if metrics:
            break
    for condition in data["conditions"]:
        for name, split in condition["splits"].items():
            group_metrics = sorted(m for of, m in metrics if of == name and m.startswith("group/"))
            split["groups"] = {metric.removeprefix("group/"): 0 for metric in group_metrics}
            split["grouped_by"] = column


def _typed_groups(sizes: dict[str, int], grouped_by: str, labels: list[str]) -> Iterator[Group]:
    """Format 2 had only the names, VALUE,LABEL, of the groups that had rows. They all counted."""
    name = grouped_by.removesuffix(", label")
    rows_by_value: dict[str, dict[str | None, int]] = {}
    for group, rows in sizes.items():
        endings = (label for label in labels if name != grouped_by and group.endswith(f",{label}"))
        label = max(endings, key=len, default=None)
        value = group if label is None else group.removesuffix(f",{label}")
        rows_by_value.setdefault(value, {})[label] = rows
    reference = next((value for value in rows_by_value if value in _MEANT_NO), None)
    attribute = Attribute(name, tuple(rows_by_value), np.zeros(0, np.int64), reference)
    for value, rows_by_label in rows_by_value.items():
        for label, rows in rows_by_label.items():
            yield Group.of(attribute, value, label, rows)
        if len(rows_by_label) == 1 and None not in rows_by_label:
            for label in (label for label in labels if label not in rows_by_label):
                yield replace(Group.of(attribute, value, label, 0), counts=False, is_missing=True)


def _coreference_metrics(splits: dict[str, Any]) -> dict[str, dict[str, str]]:
    from despur.tasks.coreference import occupation_bias, winobias

    gaps = [f"{s}/{gap}" for s in splits if s.startswith("winobias") for gap in winobias.GAPS]
    metrics = {name: {"direction": "zero", "unit": "share"} for name in gaps}
    for metric in occupation_bias.METRICS:
        if occupation_bias.SPLIT in splits and metric.direction != "higher":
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
        train.setdefault("packed_distilbert", False)
    # An export has every key of its task.
    if isinstance(task := data.get("task"), dict) and task.keys() >= {"shortcut", "cluster"}:
        _keep_positive(task)


def _too_new(kind: str, number: int) -> str:
    return (
        f"this {kind} has format {number}, and despur {__version__} reads formats up to {FORMAT}; "
        "upgrade despur to open it"
    )
