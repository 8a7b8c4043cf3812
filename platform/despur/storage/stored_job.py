"""The job that a study stores, which outlasts its file and changes to what despur ships."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from despur.config.job import Arm, Job
from despur.config.job_file import parse_job
from despur.config.yaml_files import Document
from despur.storage.manifest import Manifest
from despur.storage.relocation import found_again, with_moved_paths
from despur.storage.store import MANIFEST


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
        if (section != "method" or len(spaces) > 1) and all(
            key in space and space[key] == spaces[0][key] for space in spaces
        ):
            shared[key], *_ = [space.pop(key) for space in spaces]
    return shared


def stored_data(folder: Path, manifest: Manifest) -> Path | None:
    """The study's data folder, if it is still there or has moved with the study."""
    found = manifest.data and found_again(Path(manifest.data), folder, None)
    return found if found and found.is_dir() else None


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
