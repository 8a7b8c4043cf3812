"""Reads job files and config files. Dictionaries of settings end here.

Each key is parsed by itself, or by the reader of its section. The job that results is then checked
once, as a whole, by `job_checks`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from despur import catalogue
from despur.config.arms import read_arms
from despur.config.conditions import read_conditions
from despur.config.job import Job, Resources
from despur.config.job_checks import check_job
from despur.config.method_file import read_method
from despur.config.overrides import override
from despur.config.parsing import check_name, mapping, parse, shown
from despur.config.search_settings import ConfirmSeeds, SearchSettings
from despur.config.yaml_files import Document, read_yaml
from despur.data.paths import beside
from despur.errors import InputError, suggest
from despur.models.pretrained import ModelSettings
from despur.settings import Settings, required, setting
from despur.tasks.base import Task
from despur.training.config import Config, TrainSettings

MAX_SEEDS = 10_000


@dataclass(frozen=True, kw_only=True)
class _ConfigKeys(Settings):
    task: Any = required("The task's `name` and settings.")
    model: Any = required("The encoder.")
    train: Any = setting(None, "How to train.")
    method: Any = setting(None, "Each term's settings, by its name.")
    select: str | None = setting(None, "The dev SPLIT/METRIC that the run may go by.")


@dataclass(frozen=True, kw_only=True)
class JobKeys(Settings):
    name: str | None = setting(None, "The study's name; the file's by default.")
    task: Any = required("The task's `name` and settings.")
    conditions: Any = setting(None, "Values of task settings to report across.")
    model: Any = required("The encoder.")
    train: Any = setting(None, "How to train.")
    space: Any = setting(None, "The settings to vary in every arm.")
    arms: Any = required("The contenders, by name. The first is the baseline.")
    search: Any = setting(None, "How to search.")
    select: str | None = setting(None, "The dev SPLIT/METRIC that chooses; the task's by default.")
    headline: str | None = setting(
        None, "The test SPLIT/METRIC that judges; the task's by default."
    )
    seeds: int = setting(
        5,
        "The most seeds for a config. If given, a winner needs them all; 0 skips the search.",
        ge=0,
        le=MAX_SEEDS,
    )
    confirm_seeds: ConfirmSeeds = setting(
        5, "Fresh seeds for each winner; 0 skips, and `auto` adds some while the answer is open."
    )
    resources: Any = setting(None, "What one run holds.")


def find_job(name: str) -> Path:
    """A path, or else the name of a shipped job."""
    known = catalogue.shipped("jobs")
    path = Path(name) if Path(name).is_file() else known.get(name)
    if path is None and Path(name).is_dir():
        raise InputError(f"{name}: this is a folder; name a job file, or for `run` a study")
    if path is None:
        nearby = [str(other) for other in Path(name).parent.glob("*.y*ml")]
        hint = suggest(name, [*known, *sorted(nearby)[:30]])
        raise InputError(f"{name}: no such file, and no shipped job; {hint}")
    return path


def read_job(path: Path, overrides: Sequence[str] = ()) -> Job:
    document = read_yaml(path)
    document.data = mapping(document.data, document, (), "{task: ..., model: ..., arms: ...}")
    return parse_job(document, path.resolve().parent, path.stem, overrides)


def parse_job(
    document: Document, folder: Path, default_name: str, overrides: Sequence[str] = ()
) -> Job:
    for assignment in overrides:
        override(document, assignment)
    if "method" in document.data:
        cause = "a job has its methods under `arms.NAME.method`; a config is for `despur train`"
        raise document.error(("method",), cause)
    keys = parse(JobKeys, document.data, document, ())
    if keys.confirm_seeds != "auto" and not 0 <= keys.confirm_seeds <= MAX_SEEDS:
        raise document.error(("confirm_seeds",), f"expected auto, or from 0 to {MAX_SEEDS:,}")
    task, model, train = _shared(keys, document, folder)
    search = parse(SearchSettings, keys.search, document, ("search",))
    # Without confirm seeds, the figures come from the winner's search seeds.
    if leaves_seeds_open(document) and keys.confirm_seeds:
        search = replace(search, min_seeds=1)
    if search.start_from is not None:
        search = replace(search, start_from=str(beside(folder, search.start_from)))
    if keys.name is not None:
        check_name(keys.name, document, ("name",))
    job = Job(
        name=keys.name or default_name,
        conditions=read_conditions(keys.conditions, task, document, folder),
        model=model,
        train=train,
        arms=read_arms(keys.arms, keys.space, model, train, document, folder),
        search=search,
        select=keys.select,
        seeds=keys.seeds,
        confirm_seeds=keys.confirm_seeds,
        resources=parse(Resources, keys.resources, document, ("resources",)),
        source=document,
        headline=keys.headline,
        length_is_open=not gives_length(document),
    )
    check_job(job)
    return job


def leaves_seeds_open(document: Document) -> bool:
    """Whether the job says nothing of how many seeds a winner needs."""
    return "seeds" not in document.data and "min_seeds" not in (document.data.get("search") or {})


def parse_config(document: Document, folder: Path) -> Config:
    if isinstance(document.data, dict) and "arms" in document.data:
        cause = "this is a job, for `despur run`; a config has one `method`"
        raise document.error(("arms",), cause)
    keys = parse(_ConfigKeys, document.data, document, ())
    task, model, train = _shared(keys, document, folder)
    method, _ = read_method(keys.method, document, ("method",), folder)
    return Config(task, model, train, method, keys.select)


def gives_length(document: Document) -> bool:
    return "max_length" in document.data["model"]


def _shared(
    keys: JobKeys | _ConfigKeys, document: Document, folder: Path
) -> tuple[Task, ModelSettings, TrainSettings]:
    data = mapping(keys.task, document, ("task",), "{name: mnli}")
    kind = catalogue.component("tasks", str(data.get("name")))
    if kind is None:
        hint = suggest(str(data.get("name")), catalogue.components("tasks"))
        cause = f"unknown task {shown(data['name'])}" if "name" in data else "this key is required"
        raise document.error(("task", "name"), f"{cause}; {hint}")
    model = mapping(keys.model, document, ("model",), "{name: google-bert/bert-base-uncased}")
    return (
        parse(kind, data, document, ("task",)).anchored(folder),
        parse(ModelSettings, model, document, ("model",)).anchored(folder),
        parse(TrainSettings, keys.train, document, ("train",)),
    )
