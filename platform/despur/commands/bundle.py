"""What travels with a submitted job: itself with its spaces written out, and the files it reads."""

import tempfile
from pathlib import Path
from typing import Any

from despur.commands.head_node import DATA, JOB
from despur.config.job import Job
from despur.config.yaml_files import dump_yaml
from despur.errors import InputError
from despur.runner.inputs import InputLoader

_MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model")


def gather(job: Job, loader: InputLoader, scratch: Path) -> dict[Path, Path]:
    """Each file's source, by its name on the head. The job's check has filled `loader`."""
    files: dict[Path, Path] = {}
    moved: dict[str, str] = {}
    task_files = dict.fromkeys(
        path for condition in job.conditions for path in condition.task.files()
    )
    for number, path in enumerate(task_files):
        name = Path("files", str(number), path.name)
        files[name], moved[str(path)] = path, name.as_posix()

    for label, fingerprint in loader.fingerprints().items():
        if folder := _model_folder(label):
            # A space may vary the model, and proposals hold its path, which so must not change.
            name = Path("models", fingerprint, folder.name)
            moved[str(folder)] = name.as_posix()
            files |= {name / p.name: p for p in folder.iterdir() if p.suffix in _MODEL_SUFFIXES}

    if loader.folder and not task_files and _reads_data_folder(job, scratch):
        files |= {DATA / name: loader.folder / name for name in _visible(loader.folder)}

    (scratch / JOB).write_text(dump_yaml(_moved(job.document(), moved)), "utf-8")
    return {JOB: scratch / JOB} | files


def _model_folder(label: str) -> Path | None:
    """A label is a hub name or an absolute path, and either may have a revision after it."""
    paths = (Path(label), Path(label.rpartition("@")[0]))
    return next((path for path in paths if path.is_absolute() and path.is_dir()), None)


def _reads_data_folder(job: Job, scratch: Path) -> bool:
    """DESPUR_DATA may name gigabytes that a task with generated rows has no use for."""
    with tempfile.TemporaryDirectory(dir=scratch) as empty:
        try:
            job.conditions[0].task.load(Path(empty))
        except InputError:
            return True
    return False


def _visible(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The files that aren't hidden. A corpus is often a link, so links are followed."""
    names: list[Path] = []
    above = (*above, folder.resolve())
    for path in sorted(p for p in folder.iterdir() if not p.name.startswith(".")):
        if path.is_file():
            names.append(Path(path.name))
        elif path.is_dir() and path.resolve() not in above:
            names += [path.name / name for name in _visible(path, above)]
    return names


def _moved(value: Any, paths: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _moved(item, paths) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_moved(item, paths) for item in value]
    return paths.get(value, value) if isinstance(value, str) else value
