"""Reads job files and config files. Dictionaries of settings end here."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from despur import catalogue
from despur.config import space as spaces
from despur.config.job import Arm, Condition, Job, Resources, sections
from despur.config.method_file import read_method
from despur.config.overrides import override
from despur.config.parsing import InvalidSettingError, mapping, parse, shown, validate
from despur.config.search_settings import Budget, SearchSettings
from despur.config.space_file import build_space, read_entries, read_start, widened_for
from despur.config.yaml_files import Document, Key, read_yaml
from despur.data.paths import beside
from despur.errors import InputError, suggest
from despur.models.pretrained import ModelSettings
from despur.settings import Settings, required, setting
from despur.tasks.base import Task
from despur.training.config import Config, TrainSettings

MAX_CONDITIONS, MAX_SEEDS = 1000, 10_000
_MAX_NAME_BYTES = 80


@dataclass(frozen=True, kw_only=True)
class _ConfigKeys(Settings):
    task: Any = required("The task's `name` and settings.")
    model: Any = required("The encoder.")
    train: Any = setting(None, "How to train.")
    method: Any = setting(None, "Each term's settings, by its name.")


@dataclass(frozen=True, kw_only=True)
class ArmKeys(Settings):
    method: Any = setting(None, "Each term's settings, by its name.")
    space: Any = setting(None, "The settings to vary in this arm.")
    budget: float = setting(1.0, "This arm's budget, as a multiple of the search's.", gt=0, le=1000)
    start: Any = setting(None, "A list of configs to try after the defaults.")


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
        5, "Seeds that a config needs to win; 0 skips the search.", ge=0, le=MAX_SEEDS
    )
    confirm_seeds: int = setting(5, "Fresh seeds for each winner; 0 skips.", ge=0, le=MAX_SEEDS)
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
    task, model, train = _shared(keys, document, folder)
    search = parse(SearchSettings, keys.search, document, ("search",))
    arms = _arms(keys, document, folder, model, train)
    if search.start_from is not None:
        search = replace(search, start_from=str(beside(folder, search.start_from)))
    if search.runs and search.runs < keys.seeds:
        cause = f"a winner needs {keys.seeds} runs, one for each seed, so {search.runs} are too few"
        raise document.error(("search", "runs"), cause)
    if keys.seeds == 0:
        _check_nothing_to_choose(arms, search, keys.confirm_seeds, document)
    elif search.sampler == "grid":
        for arm in arms:
            _check_grid(arm, search, keys.seeds, document)
    if keys.name is not None:
        _check_name(keys.name, document, ("name",))
    job = Job(
        name=keys.name or default_name,
        conditions=_conditions(keys.conditions, task, document, folder),
        model=model,
        train=train,
        arms=arms,
        search=search,
        select=keys.select,
        seeds=keys.seeds,
        confirm_seeds=keys.confirm_seeds,
        resources=parse(Resources, keys.resources, document, ("resources",)),
        source=document,
        headline=keys.headline,
        length_is_open=not gives_length(document),
    )
    _check_overrides_take_effect(job)
    return job


def read_config(path: Path) -> tuple[Config, Document]:
    document = read_yaml(path)
    if isinstance(document.data, dict) and "arms" in document.data:
        raise document.error(
            ("arms",), "this is a job, for `despur run`; a config has one `method`"
        )
    return parse_config(document, path.resolve().parent), document


def parse_config(document: Document, folder: Path) -> Config:
    keys = parse(_ConfigKeys, document.data, document, ())
    task, model, train = _shared(keys, document, folder)
    method, _ = read_method(keys.method, document, ("method",), folder)
    return Config(task, model, train, method)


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


def _arms(
    keys: JobKeys, document: Document, folder: Path, model: ModelSettings, train: TrainSettings
) -> tuple[Arm, ...]:
    listed = mapping(keys.arms, document, ("arms",), "{baseline: {}}")
    if not listed:
        raise document.error(("arms",), "a job needs at least one arm, such as `baseline: {}`")
    shared = read_entries(keys.space, document, ("space",), folder)
    terms = {f"method.{name}" for name in catalogue.components("terms")}
    arms: list[Arm] = []
    for name, data in listed.items():
        key = ("arms", name)
        _check_name(name, document, key)
        if any(arm.name.casefold() == name.casefold() for arm in arms):
            raise document.error(key, "another arm has this name, but for its letter case")
        own = parse(ArmKeys, data, document, key)
        method, entries = read_method(own.method, document, (*key, "method"), folder)
        parts = sections(model, train, method)
        # The job's space varies a term's settings in the arms that have the term.
        absent = terms - set(parts)
        entries |= {k: entry for k, entry in shared.items() if k.rpartition(".")[0] not in absent}
        entries |= read_entries(own.space, document, (*key, "space"), folder)
        space = build_space(widened_for(own.start, entries), parts, name)
        start = read_start(own.start, space, document, (*key, "start"), folder)
        shipped = frozenset(k for k in space if entries[k].shipped)
        arms.append(Arm(name, method, space, own.budget, start, shipped))
    for name, entry in shared.items():
        if not any(name in arm.space for arm in arms):
            has_term = any(
                name.rpartition(".")[0] in sections(model, train, a.method) for a in arms
            )
            raise entry.error(
                "its `when` holds in no arm" if has_term else "no arm's method has this term"
            )
    return tuple(arms)


def _conditions(
    data: object, task: Task, document: Document, folder: Path
) -> tuple[Condition, ...]:
    listed = mapping(data, document, ("conditions",), "{task.leak_rate: [0.6, 0.9]}")
    listed = {key: v if isinstance(v, list) else [v] for key, v in listed.items()}
    known = [f"task.{field.name}" for field in fields(task) if field.name != "name"]
    for key, values in listed.items():
        if key not in known:
            raise document.error(("conditions", key), f"not a task setting; {suggest(key, known)}")
        if not values or {list, dict} & set(map(type, values)):
            raise document.error(("conditions", key), "expected a list of values")
        if len(set(values)) < len(values):
            raise document.error(("conditions", key), "a value is listed twice")
    if math.prod(map(len, listed.values())) > MAX_CONDITIONS:
        raise document.error(("conditions",), f"more than {MAX_CONDITIONS:,} conditions")

    conditions = []
    names = [key.removeprefix("task.") for key in listed]
    for point in itertools.product(*listed.values()):
        try:
            varied = validate(type(task), asdict(task) | dict(zip(names, point, strict=True)))
        except InvalidSettingError as error:
            place = ("conditions", *(f"task.{part}" for part in error.key[:1]))
            raise document.error(place, error.cause) from None
        values = {name: getattr(varied, name) for name in names}
        label = ",".join(f"{name}={spaces.written(value)}" for name, value in values.items())
        values = {f"task.{name}": value for name, value in values.items()}
        conditions.append(Condition(label, values, varied.anchored(folder)))
    return tuple(conditions)


def _check_overrides_take_effect(job: Job) -> None:
    """Refuses a `--set` that the conditions or the spaces would undo in silence."""
    for key, place in job.source.places.items():
        if not place.startswith("--set"):
            continue
        name, arms = ".".join(map(str, key)), job.arms
        if name in job.conditions[0].values:
            raise job.source.error(key, f"`conditions` varies this; set conditions.{name} instead")
        instead = f"space.{name}"
        if key[0] == "arms" and len(key) > 2:
            name, arms = ".".join(map(str, key[2:])), tuple(a for a in arms if a.name == key[1])
            instead = f"arms.{key[1]}.space.{name}"
        if arms and all(
            name in arm.space and not arm.space[name].holds(job.defaults(arm)[name]) for arm in arms
        ):
            cause = f"a space varies this and leaves the value out; set {instead} instead"
            raise job.source.error(key, cause)


def _check_nothing_to_choose(
    arms: Sequence[Arm], search: SearchSettings, confirm_seeds: int, document: Document
) -> None:
    if varied := next((arm for arm in arms if spaces.size(arm.space) > 1), None):
        cause = f"the arm {varied.name!r} has a space to search, so this must be at least 1"
    elif search.max_cost is not None:
        cause = "`search.max_cost` is judged on search seeds, so this must be at least 1"
    elif confirm_seeds == 0:
        cause = "with `confirm_seeds: 0` too, nothing would be trained"
    else:
        return
    raise document.error(("seeds",), cause)


def _check_grid(arm: Arm, search: SearchSettings, seeds: int, document: Document) -> None:
    if arm.start:
        raise document.error(("arms", arm.name, "start"), "a grid is trained whole, in its order")
    key = ("arms", arm.name, "space")
    for name, dimension in arm.space.items():
        if dimension.size() == math.inf:
            raise document.error(key, f"a grid needs a list of values, or a `step`, for {name}")
    size = spaces.size(arm.space)
    if size > Budget(search, seeds, size, arm.budget).configs:
        limit = "`search.configs`" if search.configs else f"{spaces.MAX_GRID:,}"
        if search.runs and size <= (search.configs or spaces.MAX_GRID) * arm.budget:
            limit = "`search.runs` pays for"
        raise document.error(key, f"the grid has {size:,.0f} configs, more than {limit}")


def _check_name(name: str, document: Document, key: Key) -> None:
    if not name.strip() or not name.isprintable() or len(name.encode()) > _MAX_NAME_BYTES:
        cause = f"a name is one line of at most {_MAX_NAME_BYTES} bytes, with nothing invisible"
        raise document.error(key, cause)
