"""A job: a task, a model, arms and a budget."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from despur.config import space as spaces
from despur.config.search_settings import Budget, ConfirmSeeds, SearchSettings, seed_counts
from despur.config.space import Space, Values
from despur.config.stored_job import StoredArm, StoredJob
from despur.config.yaml_files import Document
from despur.models.pretrained import ModelSettings
from despur.settings import Settings, setting
from despur.tasks.base import Task
from despur.training.config import Config, TrainSettings

FOR_THE_CPU = "set resources.gpus to 0"


@dataclass(frozen=True, kw_only=True)
class Resources(Settings):
    cpus: int | Literal["auto"] = setting("auto", "CPUs per run.")
    gpus: float | Literal["auto"] = setting("auto", "GPUs per run: 0, 1, or a share of one.")
    checkpoint_minutes: float = setting(15.0, "Time between a run's checkpoints.", gt=0)

    def __post_init__(self) -> None:
        if self.cpus != "auto" and self.cpus < 1:
            raise ValueError("`cpus` must be at least 1")
        if self.gpus != "auto" and not (self.gpus == 0 or 0.001 <= self.gpus <= 1):
            raise ValueError("a run trains on one GPU, so `gpus` must be 0, or from 0.001 to 1")


@dataclass(frozen=True)
class Arm:
    name: str
    method: Mapping[str, Settings]
    space: Space
    """The job's space and the arm's own, with the keys in order."""
    budget: float = 1
    """A multiple of the search's."""
    start: tuple[Values, ...] | None = None
    """Configs to try after the defaults."""
    shipped: frozenset[str] = field(default=frozenset(), compare=False)
    """The keys of `space` whose values a shipped space or method gave."""


@dataclass(frozen=True)
class Condition:
    name: str
    """Empty if the job has no conditions."""
    values: Values
    task: Task


@dataclass(frozen=True)
class Job:
    name: str
    conditions: tuple[Condition, ...]
    model: ModelSettings
    train: TrainSettings
    arms: tuple[Arm, ...]
    search: SearchSettings
    select: str | None
    seeds: int
    confirm_seeds: ConfirmSeeds
    resources: Resources
    source: Document = field(compare=False)
    """For placing errors."""
    headline: str | None = None
    length_is_open: bool = field(default=False, compare=False)
    """Whether `model.max_length` is still to be fitted to the data."""

    @property
    def most_confirm_seeds(self) -> int:
        return seed_counts(self.confirm_seeds)[-1]

    def budget(self, arm: Arm) -> Budget:
        return Budget(self.search, self.seeds, spaces.size(arm.space), arm.budget)

    def config(self, condition: Condition, arm: Arm, values: Values) -> Config:
        parts = sections(self.model, self.train, arm.method)
        values = spaces.active(arm.space, values)
        for prefix in parts:
            changes = {
                key.removeprefix(prefix + "."): value
                for key, value in values.items()
                if key.rpartition(".")[0] == prefix
            }
            parts[prefix] = replace(parts[prefix], **changes)
        method = {name: parts[f"method.{name}"] for name in arm.method}
        model = replace(parts["model"], lora=parts.get("model.lora"))
        return Config(condition.task, model, parts["train"], method, self.select)

    def defaults(self, arm: Arm) -> Values:
        """What the varied settings would be if they weren't varied."""
        parts = sections(self.model, self.train, arm.method)
        return {k: getattr(parts[k.rpartition(".")[0]], k.rpartition(".")[2]) for k in arm.space}

    def stored(self) -> StoredJob:
        conditions = {
            key: list(dict.fromkeys(condition.values[key] for condition in self.conditions))
            for key in self.conditions[0].values
        }
        arms = {}
        for arm in self.arms:
            method = {name: asdict(settings) for name, settings in arm.method.items()}
            arms[arm.name] = StoredArm(method, arm.space, arm.budget, arm.start)
        return StoredJob(
            name=self.name,
            task=asdict(self.conditions[0].task),
            conditions=conditions,
            model=asdict(self.model),
            train=asdict(self.train),
            arms=arms,
            search=self.search,
            select=self.select,
            headline=self.headline,
            seeds=self.seeds,
            confirm_seeds=self.confirm_seeds,
            resources=asdict(self.resources),
        )

    def document(self) -> dict[str, Any]:
        """The job as a job file holds it, with every default and space written out."""
        return self.stored().document()


def sections(
    model: ModelSettings, train: TrainSettings, method: Mapping[str, Settings]
) -> dict[str, Any]:
    """The settings that a space may vary, by the prefix of their keys."""
    lora = {"model.lora": model.lora} if model.lora else {}
    return {"model": model, "train": train} | lora | {f"method.{n}": s for n, s in method.items()}
