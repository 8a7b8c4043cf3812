"""Finds a study's files again after they have moved. A study stores absolute paths.

A wrong find does no harm, since data and weights are checked against their fingerprints.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_PATH_KEYS = ("path", "name", "encoder")
_LEVELS = 3


def with_moved_paths(settings: Mapping[str, Any], study: Path, data: Path | None) -> dict[str, Any]:
    """A job's or a config's keys, with each file or model folder where it is now."""
    found = dict(settings)
    for key, value in settings.items():
        if isinstance(value, Mapping) and key != "where":
            found[key] = with_moved_paths(value, study, data)
        elif key in _PATH_KEYS and isinstance(value, str) and Path(value).is_absolute():
            found[key] = str(found_again(Path(value), study, data))
    return found


def found_again(path: Path, study: Path, data: Path | None) -> Path:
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
