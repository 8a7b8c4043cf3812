"""The functions of the Python API. Each imports what it needs when called."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from despur import catalogue, plugins
from despur.errors import InputError, StudyError

if TYPE_CHECKING:
    import pyarrow

StrPath = str | os.PathLike[str]


def run(
    job: StrPath | Mapping[str, Any],
    *,
    out: StrPath | None = None,
    data: StrPath | None = None,
    address: str | None = None,
    mirror: str | None = None,
    retry_failed: bool = False,
    in_process: bool = False,
) -> Path:
    """Does what `despur run` does, and returns the study's folder.

    `job` is a job file, a shipped job's name, a study's folder, or a job's keys as a mapping, whose
    paths are then relative to the working folder. If this process has imported or started Ray by
    itself, the runs train in this process unless an `address` is given.
    """
    from despur.cli.display import Progress
    from despur.cluster.embedded import can_embed
    from despur.commands import run as running
    from despur.conclusions.status import study_status
    from despur.config.job_file import parse_job
    from despur.models.hardware import settings_kept
    from despur.reports.tables.terminal import failure_lines
    from despur.storage.folder import default_folder

    data = data or os.environ.get("DESPUR_DATA")
    folder, data_folder = None if out is None else Path(out), Path(data) if data else None
    if isinstance(job, Mapping):
        parsed = parse_job(_document(job), Path.cwd(), "study")
        folder = folder or default_folder(parsed.name)
    else:
        parsed, folder, data_folder = running.locate(os.fspath(job), (), folder, data_folder)
    with Progress() as progress, settings_kept():
        store = running.run(
            parsed,
            folder,
            progress,
            data=data_folder,
            address=address,
            mirror=mirror,
            retry_failed=retry_failed,
            in_process=in_process or (not address and not can_embed()),
        )
    if (found := study_status(store)).failed:
        cause = "some runs failed" if found.can_retry else "an arm has no winner"
        raise StudyError("\n".join([f"{folder}: {cause}.", *failure_lines(found)]))
    return folder


def load_study(study: StrPath) -> "pyarrow.Table":
    """The rows of `results.parquet`, as of now even if the study is running."""
    from despur.reports.exports.runs_table import runs_table
    from despur.storage.store import Store

    return runs_table(Store.open(Path(study)))


def results(study: StrPath, *, against: str | None = None) -> dict[str, Any]:
    """What `despur results --format json` prints."""
    from despur.conclusions.comparison import compare
    from despur.reports.tables.comparison_table import to_json
    from despur.storage.store import Store

    comparison = compare(Store.open(Path(study)), detail=True, against=against)
    return dict(json.loads(to_json(comparison)))


def register(name: str, component: type) -> None:
    """Lets the jobs that this process runs use a `Term` or a `Task` under this name."""
    from despur.tasks.base import Task

    if not isinstance(component, type):
        raise InputError(f"{name!r}: give the class itself, not a {type(component).__name__}")
    kind: plugins.Kind = "tasks" if issubclass(component, Task) else "terms"
    if not (name.isidentifier() and name.isascii()):
        raise InputError(f"{name!r}: a name takes letters, digits and underscores")
    if name in catalogue.built_in(kind):
        raise InputError(f"{name!r}: despur has a {kind[:-1]} of this name; choose another")
    if component.__module__ == "__main__" or "<" in component.__qualname__:
        raise InputError(
            f"{component.__qualname__}: workers must be able to import it, so define it at the top "
            "level of a module of its own, not in a script, a notebook or a function"
        )
    plugins.add(kind, name, f"{component.__module__}:{component.__qualname__}")


def _document(job: Mapping[str, Any]) -> Any:
    """Through the file reader, so that the same limits hold and the caller's values stay as is."""
    from despur.config.yaml_files import parse_yaml

    def plain(value: Any) -> object:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        document = parse_yaml(json.dumps(job, default=plain, allow_nan=False), "the job")
    except (TypeError, ValueError) as error:
        raise InputError(f"the job must be of plain values, as in a job file: {error}") from None
    document.places.clear()
    return document
