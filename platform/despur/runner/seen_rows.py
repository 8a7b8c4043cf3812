"""Works out what a model that is trained on a task's data says of it in `despur.json`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from despur.hashing import digest
from despur.models.inputs import INPUTS, Inputs, SeenRows
from despur.tasks.base import Role, Task, TaskData
from despur.tasks.files import Files
from despur.tasks.own_files.columns import NO_LABEL, Columns
from despur.tasks.own_files.sources import read_split
from despur.text.copies import plain_rows


def inputs_path(fingerprints: Mapping[str, str]) -> Path:
    """The folder in which a study keeps it, given each split's fingerprint."""
    return Path("models", f"inputs-{digest(dict(fingerprints))}")


def inputs_files(task: Task, data: TaskData) -> dict[str, bytes]:
    return {INPUTS: model_inputs(task, data).to_json()}


def model_inputs(task: Task, data: TaskData) -> Inputs:
    rows = {
        name: data.plain_rows.get(name) or plain_rows(split.texts)
        for name, split in data.splits.items()
    }
    roles: dict[str, Role] = {}
    # Where splits share a row, the later role here is the one that counts.
    for role in ("dev", "aux", "train"):
        for name in (name for name, split in data.splits.items() if split.role == role):
            roles |= dict.fromkeys(rows[name], data.splits[name].role)
    sets = [*rows.values(), *(_as_in_files(task, data, rows) if isinstance(task, Files) else ())]
    seen = dict.fromkeys(filter(None, (SeenRows.of(one, roles) for one in sets)))
    train = data.with_role("train")
    assert train is not None
    return Inputs(len(train.texts), getattr(task, "columns", ()), seen=tuple(seen))


def _as_in_files(
    task: Files, data: TaskData, rows: Mapping[str, Sequence[str]]
) -> Iterator[Sequence[str]]:
    """The rows as an audit reads them: before any are carved off or left out as copies."""
    carved = [row for name, split in task.splits.items() if split.share for row in rows[name]]
    columns = Columns(task.columns, task.labels[0] if task.labels else NO_LABEL)
    is_sampled = any(split.sample for split in task.splits.values())
    whole_files: dict[object, list[str]] = {}
    for name, split in task.splits.items():
        if split.share:
            continue
        source = rows[name]
        if split.role == "train" and not is_sampled:
            source = [*source, *carved]
        elif is_sampled or name in (data.copies or ()):
            source = columns.plain_rows(read_split(name, split, columns, scored=False))
        yield source
        if split.where:
            whole_files.setdefault((split.path, split.sheet, split.hub), []).extend(source)
    yield from whole_files.values()
