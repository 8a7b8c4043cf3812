"""`study.json`: what a study is of. Reading it needs neither torch nor the data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from despur import __version__
from despur.config.search_settings import Budget, SearchSettings, seed_counts
from despur.config.space import Space, Values
from despur.config.stored_job import StoredJob
from despur.errors import InputError, how_many
from despur.hashing import digest
from despur.metrics.groups import Group
from despur.metrics.metric import Metric
from despur.storage import migrations


@dataclass(frozen=True)
class SplitFacts:
    role: str
    rows: int
    fingerprint: str
    copies: int = field(default=0, compare=False)
    """Rows that were left out, since an earlier split has them."""
    counted_copies: int = field(default=0, compare=False)
    """Such rows that its figures do count, as those of early releases did."""
    groups: Sequence[Group] = field(default=(), compare=False)
    fewest_clusters: Mapping[str, int] = field(default_factory=dict, compare=False)
    """As `Evaluator.fewest_clusters` gives them."""

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "SplitFacts":
        return cls(**{**document, "groups": [Group(**group) for group in document["groups"]]})

    def scored_alike(self, other: "SplitFacts") -> bool:
        """Whether the same groups count, and the same values mean "no"."""
        ours, theirs = (
            {(g.name, g.is_reference) for g in facts.groups if g.counts} for facts in (self, other)
        )
        return self == other and ours == theirs


@dataclass(frozen=True)
class ConditionFacts:
    name: str
    values: Values
    labels: list[str]
    splits: Mapping[str, SplitFacts]
    notes: list[str]
    may_be_seen: bool = field(default=False, compare=False)
    """Whether the study starts from a classifier that may have been trained on these rows."""


@dataclass(frozen=True)
class Manifest:
    id: str
    """Random. It tells a study from another of the same job."""
    job: StoredJob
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
    truncation_side: Literal["right"] | None = None
    """Where its runs cut long rows, if they didn't ask the tokenizer."""
    races_are_closed: bool = False
    """Whether its searches raced by a rule that this release lacks, and so take no more turns."""

    @property
    def began_in_another_release(self) -> bool:
        return self.versions["despur"] != __version__

    @property
    def name(self) -> str:
        return self.job.name

    @property
    def baseline(self) -> str:
        return next(iter(self.budgets))

    @property
    def select(self) -> str:
        return str(self.job.select)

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
        return range(self.job.seeds)

    @property
    def seeds_to_win(self) -> int:
        return self.search.seeds_to_win(self.job.seeds)

    @property
    def chooses_by_estimate(self) -> bool:
        """Means can be compared only if every config that may win has the same seeds."""
        return self.seeds_to_win < self.job.seeds

    @property
    def seed_counts(self) -> tuple[int, ...]:
        return seed_counts(self.job.confirm_seeds)

    @property
    def confirm_seeds(self) -> int:
        """The most."""
        return self.seed_counts[-1]

    @property
    def search(self) -> SearchSettings:
        return self.job.search

    @property
    def chosen_by(self) -> str:
        if not self.seeds:
            return "the job's author"
        if (cost := self.search.max_cost) is None:
            return self.select
        limit = f"{how_many(cost, 'point')} of {self.search.ordinary}"
        return f"{self.select}, among configs that cost at most {limit} against the baseline"

    def space(self, arm: str) -> Space:
        return self.job.arms[arm].space

    def budget(self, arm: str) -> Budget:
        return self.job.budget(arm)

    @cached_property
    def basis(self) -> str:
        """A hash of the ways in which a search may grow."""
        budgets = {arm: self.budget(arm) for arm in self.budgets}
        limits = {
            arm: [budget.most_runs(), budget.hours]
            for arm, budget in budgets.items()
            if budget.configs > 1 and (self.search.racing or budget.hours)
        }
        basis: list[object] = [dict(self.budgets), self.job.seeds]
        if limits:
            basis.append(limits)
        if limits and self.chooses_by_estimate:
            basis.append(self.seeds_to_win)
        return digest(basis)

    def to_json(self) -> bytes:
        data = asdict(self) | {"job": self.job.document(), "format": migrations.FORMAT}
        return json.dumps(data, indent=1).encode()

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            data = json.loads(path.read_bytes())
            migrations.upgrade_manifest(data, path)
            for condition in data["conditions"]:
                condition["splits"] = {
                    name: SplitFacts.from_document(facts)
                    for name, facts in condition["splits"].items()
                }
            data["conditions"] = [ConditionFacts(**facts) for facts in data["conditions"]]
            data["job"] = StoredJob.from_document(data["job"])
            return cls(**data)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{path.parent}: not a study folder; it has no {path.name}") from None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: damaged ({error}); restore it from a copy") from None
