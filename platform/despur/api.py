"""The functions of the Python API. Each imports what it needs when called."""

import functools
import html
import inspect
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypedDict, TypeVar, Unpack

from despur import catalogue, plugins
from despur.errors import InputError, StudyError, tell, with_keywords

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from despur.data.tables.reading import TableSource
    from despur.models.hardware import Precision

_P = ParamSpec("_P")
_R = TypeVar("_R")

StrPath = str | os.PathLike[str]
Rows = Any
"""A file, a pandas DataFrame or a `datasets.Dataset`."""


class FileOptions(TypedDict, total=False):
    """The keywords with which `init` and `repair` say what is in the rows."""

    text: str | Sequence[str]
    label: str | Sequence[str] | None
    word_list: StrPath | None
    positive: object
    threshold: float | None
    attribute: str | Sequence[str] | None
    words: str | Sequence[str]
    group: str | None
    cluster: str | None
    dev: StrPath | Sequence[StrPath]
    test: StrPath | Sequence[StrPath]
    aux: StrPath | None
    label_cut: float | None
    encoding: str | None


class _Shown(dict[str, Any]):
    """A plain dictionary, but that a notebook shows it as tables."""

    def __init__(self, values: Mapping[str, Any], page: str) -> None:
        super().__init__(values)
        self._page = page

    def _repr_html_(self) -> str:
        return self._page


def _in_python_terms(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Its errors name its own keywords, and not the command's options."""
    keywords = set(inspect.signature(function).parameters)
    if "options" in keywords:
        keywords |= FileOptions.__optional_keys__

    @functools.wraps(function)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except (InputError, StudyError) as error:
            error.args = (with_keywords(str(error), keywords),)
            raise

    return wrapped


@_in_python_terms
def run(
    job: StrPath | Mapping[str, Any],
    *,
    out: StrPath | None = None,
    data: StrPath | None = None,
    address: str | None = None,
    mirror: str | None = None,
    mlflow: str | None = None,
    retry_failed: bool = False,
    in_process: bool = False,
) -> Path:
    """Does what `despur run` does, and returns the study's folder.

    `job` is a job file, a shipped job's name, a study's folder, or a job's keys as a mapping, whose
    paths are then relative to the working folder, and may be DataFrames or Datasets.

    If this process has imported or started Ray by itself, the runs train in this process unless an
    `address` is given.
    """
    from despur.cli.display import Progress
    from despur.cluster.embedded import can_embed
    from despur.commands import run as running
    from despur.conclusions.status import study_status
    from despur.config.job_file import parse_job
    from despur.models.hardware import settings_kept
    from despur.reports.tables.status import failure_lines
    from despur.runner.resume import existing_manifest
    from despur.storage.folder import Folder, default_folder
    from despur.storage.frames import keeping_frames, without_frames

    folder, data_folder = None if out is None else Path(out), _data_folder(data)
    if isinstance(job, Mapping):
        folder = folder or default_folder(str(job.get("name") or "study"))
        keys, frames = without_frames(job, folder)
        parsed = parse_job(_document(keys), Path.cwd(), "study")
        existing_manifest(Folder(folder))
    else:
        parsed, folder, data_folder = running.locate(os.fspath(job), (), folder, data_folder)
        frames = {}
    with keeping_frames(Folder(folder), frames), Progress() as progress, settings_kept():
        store = running.run(
            parsed,
            folder,
            progress,
            data=data_folder,
            address=address,
            mirror=mirror,
            mlflow=mlflow,
            retry_failed=retry_failed,
            in_process=in_process or (not address and not can_embed()),
        )
    if (status := study_status(store)).failed:
        cause = "some runs failed" if status.can_retry else "an arm has no winner"
        raise StudyError("\n".join([f"{folder}: {cause}.", *failure_lines(status)]))
    return folder


def load_study(study: StrPath) -> "pyarrow.Table":
    """The rows of `results.parquet`, as of now even if the study is running."""
    from despur.reports.exports.runs_table import runs_table
    from despur.storage.store import Store

    return runs_table(Store.open(Path(study)))


@_in_python_terms
def results(study: StrPath, *, against: str | None = None) -> dict[str, Any]:
    """What `despur results --format json` prints."""
    from despur.conclusions.comparison import compare
    from despur.reports.html.summaries import comparison_cell
    from despur.reports.tables.comparison_table import to_json
    from despur.storage.store import Store

    comparison = compare(store := Store.open(Path(study)), detail=True, against=against)
    return _Shown(json.loads(to_json(comparison)), comparison_cell(compare(store, against=against)))


@_in_python_terms
def audit(
    rows: Rows,
    *,
    model: StrPath | None = None,
    text: str | Sequence[str] = (),
    label: str | Sequence[str] | None = None,
    attribute: str | Sequence[str] | None = None,
    positive: object = None,
    threshold: float | None = None,
    against: StrPath | None = None,
    words: str | Sequence[str] = (),
    word_list: StrPath | None = None,
    cluster: str | None = None,
    labels: Mapping[str, object] | None = None,
    shifted: "Rows | None" = None,
    label_cut: float | None = None,
    encoding: str | None = None,
    precision: "Precision" = "mixed",
) -> dict[str, Any]:
    """What `despur audit --format json` prints. `labels` maps the model's labels to the rows'."""
    from despur.commands import audit as auditing
    from despur.commands.audit_model import audit_model, with_data_audit
    from despur.reports.html.summaries import audit_cell
    from despur.reports.tables.audit import audit_text

    if model is None and (labels or against or word_list or shifted is not None):
        raise InputError("`labels`, `against`, `word_list` and `shifted` go with `model`")
    pairs = _label_pairs(labels)
    named = auditing.name_files(
        _source(rows, encoding),
        text,
        label,
        cluster=cluster,
        attribute=attribute,
        positive=positive,
        threshold=threshold,
        words=words,
        label_cut=label_cut,
        needs_label=model is None,
    )
    named = replace(named, word_list=None if word_list is None else os.fspath(word_list))
    named = replace(named, precision=_precision(precision))
    if model is None:
        of_rows = auditing.audit(named)
        return _Shown(asdict(of_rows), f"<pre>{html.escape(audit_text(of_rows))}</pre>")
    second = None if shifted is None else _source(shifted, encoding)
    older = None if against is None else os.fspath(against)
    of_model = audit_model(named, os.fspath(model), pairs, second, against=older)
    return _Shown(with_data_audit(named, of_model), audit_cell(of_model))


@_in_python_terms
def init(
    rows: StrPath,
    *,
    out: StrPath = "job.yaml",
    model: StrPath | None = None,
    labels: Mapping[str, object] | None = None,
    hours: float = 4,
    **options: Unpack[FileOptions],
) -> Path:
    """Does what `despur init` does, and returns the job's file."""
    from despur.commands import init as starting
    from despur.commands.audit import name_files

    if not isinstance(rows, str | os.PathLike):
        raise InputError("a job file names its rows' file, so save the rows and give its path")
    if model is None and (labels or options.get("word_list")):
        raise InputError("`labels` and `word_list` go with `model`")
    named = name_files(Path(rows), needs_label=model is None, **options)
    name = None if model is None else os.fspath(model)
    starting.init(named, Path(out), hours, tell, name, _label_pairs(labels))
    return Path(out)


@_in_python_terms
def repair(
    rows: Rows,
    *,
    model: StrPath,
    to: StrPath = "repaired",
    max_cost: float | None = None,
    labels: Mapping[str, object] | None = None,
    hours: float = 4,
    out: StrPath | None = None,
    address: str | None = None,
    in_process: bool = False,
    **options: Unpack[FileOptions],
) -> Path:
    """Does what `despur repair` does, and returns the model's folder.

    If no repair is proved, it writes no model, and raises `StudyError` with the reason.
    """
    from despur.cli.display import Progress
    from despur.cluster.embedded import can_embed
    from despur.commands import repair as repairing
    from despur.commands.audit import name_files
    from despur.models.hardware import settings_kept

    named = name_files(_source(rows, options.get("encoding")), needs_label=False, **options)
    asked = repairing.Options(
        model=os.fspath(model),
        to=Path(to),
        out=repairing.study_folder(Path(to), None if out is None else Path(out)),
        labels=_label_pairs(labels),
        hours=hours,
        max_cost=max_cost,
        address=address,
        in_process=in_process or (not address and not can_embed()),
    )
    with settings_kept():
        repaired = repairing.repair(named, asked, Progress, tell)
    if repaired.model is None:
        raise StudyError(repaired.answer)
    tell(repaired.answer)
    return repaired.model


@_in_python_terms
def report(study: StrPath, *, figures: bool = False, examples: bool = False) -> Path:
    """Does what `despur report` does, and returns the page's file."""
    from despur.reports.html.document import write_report
    from despur.storage.store import Store

    return write_report(Store.open(Path(study)), figures=figures, examples=examples)


@_in_python_terms
def export(
    study: StrPath,
    to: StrPath,
    *,
    arm: str | None = None,
    seed: int | None = None,
    data: StrPath | None = None,
) -> list[Path]:
    """Does what `despur export` does, and returns each winner's folder."""
    from despur.commands import export as exporting
    from despur.models.hardware import settings_kept

    with settings_kept():
        return exporting.export(Path(study), Path(to), arm, _data_folder(data), tell, seed)


@_in_python_terms
def predict(
    model: StrPath,
    rows: "Rows | Iterable[str]",
    *,
    text: str | Sequence[str] = (),
    encoding: str | None = None,
    precision: "Precision" = "fp32",
) -> "pandas.DataFrame":
    """The rows, with each one's `prediction` and probabilities. A list or a column holds texts."""
    import pandas as pd

    from despur.commands.audit import listed
    from despur.commands.predict import predictions
    from despur.data.tables.frames import as_pandas, is_frame
    from despur.data.tables.writing import as_arrow

    if isinstance(rows, Iterable) and not (isinstance(rows, str | Mapping) or is_frame(rows)):
        texts = rows if isinstance(rows, pd.Series) else list(rows)
        rows, text = pd.DataFrame({"text": texts}), "text"
    source, is_file = _source(rows, encoding), not is_frame(rows)
    name, precision = os.fspath(model), _precision(precision)
    with predictions(name, source, listed(text), tell, whole=is_file, precision=precision) as table:
        predicted = as_arrow(*table).read_pandas()
    if is_file:
        return predicted
    # The caller's own columns keep their types and their index.
    given = as_pandas(rows)
    answers = predicted.loc[:, "prediction":].set_axis(given.index)
    given = given.rename(columns={name: f"input_{name}" for name in answers.columns})
    return pd.concat([given, answers], axis=1)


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


def _data_folder(given: StrPath | None) -> Path | None:
    return Path(folder) if (folder := given or os.environ.get("DESPUR_DATA")) else None


def _precision(given: "Precision") -> "Precision":
    if given not in ("fp32", "mixed", "bf16"):
        raise InputError(f'`precision` is {given!r}; expected "fp32", "mixed" or "bf16"')
    return given


def _label_pairs(labels: Mapping[str, object] | None) -> list[str]:
    if not isinstance(labels or {}, Mapping):
        raise InputError(
            '`labels` maps the model\'s labels to the rows\', as in {"LABEL_1": "spam"}'
        )
    return [f"{name}={other}" for name, other in (labels or {}).items()]


def _source(rows: Rows, encoding: str | None) -> "TableSource":
    from despur.data.tables.frames import Frame, is_frame
    from despur.data.tables.reading import TableFile

    if isinstance(rows, str | os.PathLike):
        return TableFile.from_argument(Path(rows), encoding)
    if not is_frame(rows):
        raise InputError(f"expected a file, a DataFrame or a Dataset, not a {type(rows).__name__}")
    return Frame(rows)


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
