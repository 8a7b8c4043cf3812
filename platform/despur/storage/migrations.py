"""What it takes to read a study of format 1. Its files are left as they are."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from despur.metrics.collapse import Collapse, collapse_of, on_every_split
from despur.storage.predictions import read_predictions, read_rows
from despur.storage.records import Record

_COPIES = re.compile(r"(.+): ([\d,]+) of [\d,]+ rows are also in .+\.")


def upgrade_manifest(data: dict[str, Any]) -> None:
    """Adds what format 2 states, and format 1 left implied."""
    train = data["job"]["train"]
    # Runs were scored in the precision in which they trained.
    train["eval_precision"] = "bf16" if train["precision"] == "bf16" else "auto"
    for condition in data["conditions"]:
        for found in filter(None, map(_COPIES.fullmatch, condition["notes"])):
            if split := condition["splits"].get(found[1]):
                count = int(found[2].replace(",", ""))
                split["counted_copies"] = max(count, split.get("counted_copies", 0))
    if data["job"]["task"]["name"] == "coref":
        data["metrics"] = _coreference_metrics(data["conditions"][0]["splits"])


def _coreference_metrics(splits: dict[str, Any]) -> dict[str, dict[str, str]]:
    from despur.tasks.coreference import occupation_bias, winobias

    gaps = [f"{s}/{gap}" for s in splits if s.startswith("winobias") for gap in winobias.GAPS]
    found = {name: {"direction": "zero", "unit": "share"} for name in gaps}
    for metric in occupation_bias.METRICS if occupation_bias.SPLIT in splits else ():
        if metric.direction != "higher":
            name = f"{occupation_bias.SPLIT}/{metric.name}"
            found[name] = {"direction": metric.direction, "unit": metric.unit}
    return found


def collapse_from_predictions(study: Path, record: Record) -> Collapse | None:
    """A record of format 1 doesn't say, but a confirm run's stored predictions show it."""
    if (table := read_predictions(study, record.key)) is None:
        return None
    names, found = np.array(table["split"].to_pylist()), []
    columns = [np.array(table[name].to_pylist()) for name in ("prediction", "right")]
    for name, split in record.splits.items():
        if split.role == "dev" and (rows := read_rows(study, split.fingerprint)) is not None:
            answers = np.array(rows["answer"].to_pylist())
            found.append(collapse_of(answers, *(column[names == name] for column in columns)))
    return on_every_split(found)


def cut_rows_as_trained(model: Path) -> None:
    """Runs of format 1 cut rows on the right, whatever their tokenizer asked for."""
    from despur.models.export import change_tokenizer

    change_tokenizer(model, truncation_side="right")
