"""Reads back what despur wrote for later: a study's job, and an exported config.

A study stores absolute paths, and its files are looked for if they have moved. A wrong find does
no harm, since data and weights are checked against their fingerprints.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from despur.config.job import Arm, Job
from despur.config.job_file import parse_config, parse_job
from despur.config.yaml_files import Document, read_yaml
from despur.storage import migrations
from despur.storage.manifest import Manifest
from despur.storage.store import MANIFEST
from despur.training.config import Config

_PATH_KEYS = ("path", "name", "encoder")
_LEVELS = 3


def read_config(path: Path) -> tuple[Config, Document]:
    """A config file that any release exported, or that a person wrote."""
    document = read_yaml(path)
    migrations.upgrade_config(document)
    return parse_config(document, path.resolve().parent), document


def stored_document(folder: Path, manifest: Manifest) -> Document:
    return Document(str(folder / MANIFEST), manifest.job.document())


def stored_job(
    folder: Path, manifest: Manifest, overrides: Sequence[str] = (), data: Path | None = None
) -> Job:
    document = stored_document(folder, manifest)
    document.data = with_moved_paths(document.data, folder, data)
    # A name that came from a file's need not be one that a job could give.
    del document.data["name"]
    document.data["space"] = _lift_shared(list(document.data["arms"].values()))
    # Stored paths are absolute, and those that a user types start from the working folder.
    return parse_job(document, Path.cwd() if overrides else folder, manifest.name, overrides)


def _lift_shared(arms: list[dict[str, Any]]) -> dict[str, Any]:
    """Takes out what every arm varies alike, so that an added arm varies it too."""
    shared = {}
    for key in {key for arm in arms for key in arm["space"]}:
        section, name = key.split(".")[:2]
        spaces = [arm["space"] for arm in arms if section != "method" or name in arm["method"]]
        # A term's setting that only one arm has is that arm's own.
        is_common = section != "method" or len(spaces) > 1
        if is_common and all(key in space and space[key] == spaces[0][key] for space in spaces):
            shared[key] = spaces[0][key]
            for space in spaces:
                del space[key]
    return shared


def stored_data(folder: Path, manifest: Manifest) -> Path | None:
    """The study's data folder, if it is still there or has moved with the study."""
    if not manifest.data:
        return None
    path = _found_again(Path(manifest.data), folder, None)
    return path if path.is_dir() else None


def with_stored_ranges(job: Job, old: Manifest | None) -> tuple[Job, list[str]]:
    """A key that a shipped space varies keeps the values that the study began with.

    Also returns a note for each that differs from what is shipped now.
    """
    arms: list[Arm] = []
    notes = []
    for arm in job.arms:
        stored = old.space(arm.name) if old and arm.name in old.budgets else {}
        kept = {
            k: stored[k] for k in sorted(arm.shipped & set(stored)) if stored[k] != arm.space[k]
        }
        if kept:
            notes.append(
                f"{arm.name} keeps the range of {', '.join(kept)} that this study began with; "
                "the shipped space has another."
            )
        arms.append(replace(arm, space={**arm.space, **kept}))
    return replace(job, arms=tuple(arms)), notes


def with_moved_paths(settings: Mapping[str, Any], study: Path, data: Path | None) -> dict[str, Any]:
    """A job's or a config's keys, with each file or model folder where it is now."""
    moved = dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping) and key != "where":
            moved[key] = with_moved_paths(value, study, data)
        elif key in _PATH_KEYS and isinstance(value, str) and Path(value).is_absolute():
            moved[key] = str(_found_again(Path(value), study, data))
    return moved


def _found_again(path: Path, study: Path, data: Path | None) -> Path:
    """If it is gone: the longest end of it that is in `data`, in the study, or above it."""
    if path.exists():
        return path
    roots = [
        *([data.resolve()] if data else []),
        *study.resolve().parents[:_LEVELS],
        study.resolve(),
    ]
    ends = (Path(*path.parts[start:]) for start in range(1, len(path.parts)))
    return next((root / end for end in ends for root in roots if (root / end).exists()), path)
