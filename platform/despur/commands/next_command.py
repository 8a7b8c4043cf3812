"""The command with which an audit ends."""

import shlex
from collections.abc import Sequence

from despur.analysis.model_audit.findings import ModelAudit
from despur.commands.audit import Named
from despur.tasks.own_files.sources import SplitInMemory


def init_command(named: Named, scored: ModelAudit, labels: Sequence[str]) -> str:
    columns = named.columns
    # The user's own column is a surer attribute than words that may be real evidence.
    spotted = [spot.column for spot in scored.weak_spots or () if spot.column][:1]
    if chosen := columns.attributes or spotted:
        return _command("init", named, scored.name, labels, chosen, ())
    used = [one for one in scored.reliance if one.used and one.on_shifted != "evidence"]
    words = [word for one in used for word in one.words if "," not in word]
    return _command("init", named, scored.name, labels, (), columns.attribute_words or words)


def repair_command(named: Named, model: str, labels: Sequence[str]) -> str:
    columns = named.columns
    words = columns.attribute_words or ()
    return f"{_command('repair', named, model, labels, columns.attributes, words)} --to repaired"


def _command(
    name: str,
    named: Named,
    model: str,
    labels: Sequence[str],
    attributes: Sequence[str],
    words: Sequence[str],
) -> str:
    columns = named.columns
    several = {"--text": columns.text, "--labels": labels, "--words": words}
    options = [("--model", model), *(("--label", label) for label in columns.labels)]
    options += [("--positive", named.positive or ""), ("--cluster", columns.cluster or "")]
    options.append(("--threshold", str(named.threshold or "")))
    options.append(("--encoding", named.splits["train"].encoding or ""))
    if columns.label_cut is not None:
        options.append(("--label-cut", str(columns.label_cut)))
    options += [("--attribute", column) for column in attributes]
    if name == "repair":
        options.append(("--word-list", named.word_list or ""))
    parts = ["despur", name]
    for split in named.splits.values():
        path = f"{split.path}#{split.sheet}" if split.sheet else str(split.path)
        path = f"./{path}" if path.startswith("-") else path
        if split.role == "train":
            parts.append("FILE" if isinstance(split, SplitInMemory) else path)
        elif split.role != "aux" and split.where is None:
            options.append((f"--{split.role}", path))
    for flag, values in [*((flag, [value]) for flag, value in options if value), *several.items()]:
        if any(value.startswith("-") for value in values):
            parts += [f"{flag}={value}" for value in values]
        elif values:
            parts += [flag, *values]
    return shlex.join(parts)
