"""`study.json`: what a study is of. Reading it needs neither torch nor the data."""

import copy
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from despur import __version__
from despur.config import space as spaces
from despur.config.confirm_seeds import seed_counts
from despur.config.search_settings import Budget, SearchSettings
from despur.config.space import Space, Value, Values
from despur.errors import InputError
from despur.hashing import digest
from despur.metrics.metric import Metric
from despur.storage import migrations

FORMAT = 2


@dataclass(frozen=True)
class SplitFacts:
    role: str
    rows: int
    fingerprint: str
    copies: int = field(default=0, compare=False)
    """Rows that were left out, since an earlier split has them."""
    counted_copies: int = field(default=0, compare=False)
    """Such rows that its figures do count. Only a study of format 1 has any."""
    groups: Mapping[str, int] = field(default_factory=dict, compare=False)
    """How many rows each group has."""
    grouped_by: str = field(default="", compare=False)
    """What the parts of a group's name stand for."""


@dataclass(frozen=True)
class ConditionFacts:
    name: str
    values: Values
    labels: list[str]
    splits: Mapping[str, SplitFacts]
    notes: list[str]


@dataclass(frozen=True)
class Manifest:
    id: str
    """Random. It tells a study from another of the same job."""
    job: dict[str, Any]
    """The resolved job, which the job parser reads back."""
    budgets: Mapping[str, int]
    """The most configs that each arm tries. The first arm is the baseline."""
    conditions: list[ConditionFacts]
    models: Mapping[str, str]
    """Each pretrained model's fingerprint."""
    data: str | None
    """The data folder, or None for the hub."""
    versions: Mapping[str, str]
    metrics: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `direction` and `unit` of each SPLIT/METRIC but the shares of which more is better."""
    format: int = FORMAT
    """That in which it was stored."""

    @property
    def name(self) -> str:
        return str(self.job["name"])

    @property
    def baseline(self) -> str:
        return next(iter(self.budgets))

    @property
    def select(self) -> str:
        return str(self.job["select"])

    def metric(self, name: str) -> Metric:
        return Metric(name, **self.metrics.get(name, {"direction": "higher"}))

    @cached_property
    def objective(self) -> Metric:
        return self.metric(self.select)

    def as_select(self, score: float | None) -> float | None:
        """A search's score as a value of the `select` metric."""
        return None if score is None else self.objective.sign * score

    @property
    def seeds(self) -> range:
        return range(self.job["seeds"])

    @property
    def seed_counts(self) -> tuple[int, ...]:
        return seed_counts(self.job["confirm_seeds"])

    @property
    def confirm_seeds(self) -> int:
        """The most."""
        return self.seed_counts[-1]

    @cached_property
    def search(self) -> SearchSettings:
        return SearchSettings(**self.job["search"])

    @property
    def chosen_by(self) -> str:
        if not self.seeds:
            return "the job's author"
        if (cost := self.search.max_cost) is None:
            return self.select
        limit = f"{cost:g} point(s) of {self.search.ordinary}"
        return f"{self.select}, among configs that cost at most {limit} against the baseline"

    def space(self, arm: str) -> Space:
        return {k: spaces.from_document(d) for k, d in self.job["arms"][arm]["space"].items()}

    def budget(self, arm: str) -> Budget:
        factor = self.job["arms"][arm].get("budget", 1)
        return Budget(self.search, len(self.seeds), spaces.size(self.space(arm)), factor)

    @cached_property
    def basis(self) -> str:
        """A hash of the ways in which a search may grow."""
        budgets = {arm: self.budget(arm) for arm in self.budgets}
        limits = {
            arm: [budget.most_runs(), budget.hours]
            for arm, budget in budgets.items()
            if budget.configs > 1 and (self.search.racing or budget.hours)
        }
        return digest([dict(self.budgets), len(self.seeds), *([limits] if limits else [])])

    @cached_property
    def varied(self) -> list[str]:
        return sorted({key for arm in self.job["arms"].values() for key in arm["space"]})

    def settings(self, arm: str, values: Values, keys: Iterable[str] | None = None) -> Values:
        """A config's value for `keys`, or all that any arm varies. None where it lacks the term."""
        found: dict[str, Value] = {}
        for key in self.varied if keys is None else keys:
            node: Any = self.job | self.job["arms"][arm]
            for part in key.split("."):
                node = (node or {}).get(part)
            found[key] = values.get(key, node)
        return found

    def config(self, condition: ConditionFacts, arm: str, values: Values) -> dict[str, Any]:
        """A proposal's config, as a config file holds it."""
        parts = {key: self.job[key] for key in ("task", "model", "train", "select")}
        config = copy.deepcopy(parts | {"method": self.job["arms"][arm]["method"]})
        for key, value in {**condition.values, **values}.items():
            *path, name = key.split(".")
            reduce(dict.__getitem__, path, config)[name] = value
        return config

    def to_json(self) -> bytes:
        return json.dumps(asdict(self) | {"format": FORMAT}, indent=1).encode()

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            data = json.loads(path.read_bytes())
            if (number := data["format"]) > FORMAT:
                raise InputError(
                    f"{path}: this study has format {number}, and despur {__version__} reads "
                    f"formats up to {FORMAT}; upgrade despur to open it"
                )
            if number == 1:
                migrations.upgrade_manifest(data)
            # Before there was this setting, every layer applied dropout.
            data["job"]["train"].setdefault("frozen_dropout", True)
            for condition in data["conditions"]:
                condition["splits"] = {k: SplitFacts(**v) for k, v in condition["splits"].items()}
            return cls(**data | {"conditions": [ConditionFacts(**c) for c in data["conditions"]]})
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{path.parent}: not a study folder; it has no {path.name}") from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: damaged ({error}); restore it from a copy") from None
