"""Keeps the rows of a job's DataFrames in its study, so that the study can resume without them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from despur.data.tables.columns import locate, plain_name
from despur.data.tables.frames import Frame, is_frame
from despur.storage.folder import FRAMES, Folder, folder_name
from despur.storage.records import parquet_bytes
from despur.storage.store import MANIFEST

_COLUMN_KEYS = ("text", "label", "cluster", "group", "attribute")


def without_frames(job: Mapping[str, Any], study: Path) -> tuple[dict[str, Any], dict[Path, bytes]]:
    """The job with a path in each frame's place, and the files that the study needs for that.

    A split that is named for its role may be the frame itself.
    """
    task, files = job.get("task"), {}
    if not (isinstance(task, Mapping) and isinstance(task.get("splits"), Mapping)):
        return dict(job), {}
    splits, conditions, read = dict(task["splits"]), _mapping(job.get("conditions")), []
    for key in _COLUMN_KEYS:
        read += [*_columns(task, key), *_columns(conditions, f"task.{key}")]
    for name, split in splits.items():
        split = {"role": name, "path": split} if is_frame(split) else split
        if isinstance(split, Mapping) and is_frame(split.get("path")):
            frame, texts = Frame(split["path"], f"the split {name!r}"), _columns(task, "text")
            labels = _columns(task, "label") if split.get("role") != "aux" else []
            locate([*texts, *labels], frame.column_names(), frame.name)
            wanted = [*read, *map(str, _mapping(split.get("where")))]
            path, content = frame_file(str(name), frame, wanted)
            files[path] = content
            splits[name] = {**split, "path": str(study.resolve() / path)}
    return {**job, "task": {**task, "splits": splits}}, files


def frame_file(split: str, frame: Frame, wanted: Sequence[str]) -> tuple[Path, bytes]:
    """Its path in a study, and its content."""
    content = _as_parquet(frame, wanted)
    mark = hashlib.sha256(content).hexdigest()[:12]
    return Path(FRAMES, f"{folder_name(split)}-{mark}.parquet"), content


@contextmanager
def keeping_frames(study: Folder, files: Mapping[Path, bytes]) -> Iterator[None]:
    """Writes the files. Those that the study hasn't taken by the end, it removes again."""
    new = [path for path in files if not (study.path / path).exists()]
    try:
        for path in new:
            study.path.mkdir(parents=True, exist_ok=True)
            study.write(path, files[path])
        yield
    finally:
        manifest = study.path / MANIFEST
        stored = manifest.read_text("utf-8") if manifest.is_file() else ""
        for path in new:
            if path.stem.rpartition("-")[2] not in stored:
                (study.path / path).unlink(missing_ok=True)
        with suppress(OSError):
            (study.path / FRAMES).rmdir()


def _as_parquet(frame: Frame, wanted: Sequence[str]) -> bytes:
    """Other columns are left out, since they may hold what a study shouldn't."""
    plain = set(map(plain_name, wanted))
    table = frame.read([name for name in frame.column_names() if plain_name(name) in plain])
    columns = table.with_class_names().columns
    stored = pa.table({name: pa.array(texts, pa.string()) for name, texts in columns.items()})
    if any("" in columns[name] for name in table.class_names):
        # This tells a row that `datasets` marks as unlabelled from one whose label is missing.
        stored = frame.rows.select_columns(list(columns)).with_format("arrow")[:]
        stored = stored.replace_schema_metadata(frame.rows.features.arrow_schema.metadata)
    return parquet_bytes(stored)


def _columns(section: Mapping[str, Any], key: str) -> list[str]:
    if (given := section.get(key)) is None:
        return []
    return list(map(str, given if isinstance(given, list | tuple) else [given]))


def _mapping(value: object) -> Mapping[str, Any]:
    """The job's parser says what is wrong with anything else."""
    return value if isinstance(value, Mapping) else {}
