"""Keeps the rows of a job's DataFrames in its study, so that the study can resume without them."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from despur.data.tables.columns import locate
from despur.data.tables.frames import as_pandas, as_parquet, is_frame
from despur.storage.folder import FRAMES, folder_name

_COLUMN_KEYS = ("label", "cluster", "group", "attribute")


def without_frames(job: Mapping[str, Any], study: Path) -> tuple[dict[str, Any], dict[Path, bytes]]:
    """The job with a path in each frame's place, and the files that the study needs for that.

    A split that is named for its role may be the frame itself.
    """
    task, files = job.get("task"), {}
    if not (isinstance(task, Mapping) and isinstance(task.get("splits"), Mapping)):
        return dict(job), {}
    splits = dict(task["splits"])
    for name, split in splits.items():
        split = {"role": name, "path": split} if is_frame(split) else split
        if isinstance(split, Mapping) and is_frame(split.get("path")):
            frame, source, text = as_pandas(split["path"]), f"the split {name!r}", task.get("text")
            texts = list(map(str, text if isinstance(text, list | tuple) else [text] * bool(text)))
            labels = [str(task["label"])] if "label" in task and split.get("role") != "aux" else []
            locate([*texts, *labels], list(map(str, frame.columns)), source)
            wanted = [*texts, *(str(task[key]) for key in _COLUMN_KEYS if task.get(key))]
            wanted += [*_varied_columns(job), *map(str, _mapping(split.get("where")))]
            content = as_parquet(frame, source, wanted)
            mark = hashlib.sha256(content).hexdigest()[:12]
            files[path := Path(FRAMES, f"{folder_name(str(name))}-{mark}.parquet")] = content
            splits[name] = {**split, "path": str(study.resolve() / path)}
    return {**job, "task": {**task, "splits": splits}}, files


def _varied_columns(job: Mapping[str, Any]) -> list[str]:
    conditions = _mapping(job.get("conditions"))
    given = (conditions.get(f"task.{key}", []) for key in ("text", *_COLUMN_KEYS))
    return [str(name) for own in given for name in (own if isinstance(own, list) else [own])]


def _mapping(value: object) -> Mapping[str, Any]:
    """The job's parser says what is wrong with anything else."""
    return value if isinstance(value, Mapping) else {}
