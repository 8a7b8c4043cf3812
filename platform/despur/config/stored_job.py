"""A job as a study stores it, with every default written out. Reading one needs no torch."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from typing import Any

from despur.config import space as spaces
from despur.config.search_settings import Budget, ConfirmSeeds, SearchSettings
from despur.config.space import Space, Value, Values

Section = dict[str, Any]
"""One component's settings by name. Their class needs torch, or a user's own package."""


@dataclass(frozen=True)
class StoredArm:
    method: Mapping[str, Section]
    space: Space
    budget: float = 1
    start: tuple[Values, ...] | None = None

    @classmethod
    def from_document(cls, data: Mapping[str, Any]) -> "StoredArm":
        space = {key: spaces.from_document(dimension) for key, dimension in data["space"].items()}
        start = None if data.get("start") is None else tuple(data["start"])
        return cls(**{**data, "space": space, "start": start})

    def document(self) -> dict[str, Any]:
        return {
            "method": copy.deepcopy(self.method),
            "space": {key: dimension.document() for key, dimension in self.space.items()},
            "budget": self.budget,
            "start": None if self.start is None else [dict(values) for values in self.start],
        }


@dataclass(frozen=True, kw_only=True)
class StoredJob:
    name: str
    task: Section
    conditions: Mapping[str, list[Value]]
    model: Section
    train: Section
    arms: Mapping[str, StoredArm]
    """The first is the baseline."""
    search: SearchSettings
    select: str | None
    """None only until the task has been loaded, which gives the default."""
    headline: str | None = None
    seeds: int
    confirm_seeds: ConfirmSeeds
    resources: Section

    @classmethod
    def from_document(cls, data: Mapping[str, Any]) -> "StoredJob":
        arms = {name: StoredArm.from_document(arm) for name, arm in data["arms"].items()}
        return cls(**{**data, "arms": arms, "search": SearchSettings(**data["search"])})

    def document(self) -> dict[str, Any]:
        """As a job file holds it."""
        return asdict(self) | {"arms": {name: arm.document() for name, arm in self.arms.items()}}

    def budget(self, arm: str) -> Budget:
        size = spaces.size(self.arms[arm].space)
        return Budget(self.search, self.seeds, size, self.arms[arm].budget)

    @cached_property
    def varied(self) -> list[str]:
        """The keys that any arm varies."""
        return sorted({key for arm in self.arms.values() for key in arm.space})

    def settings(self, arm: str, values: Values, keys: Iterable[str]) -> Values:
        """A config's value for each of the keys, or None where its arm lacks the term."""
        sections = self._sections(arm)
        settings = {}
        for key in keys:
            fixed: Any = sections
            for part in key.split("."):
                fixed = (fixed or {}).get(part)
            settings[key] = values.get(key, fixed)
        return settings

    def config(self, arm: str, values: Values) -> dict[str, Any]:
        """With a condition's and a proposal's values, as a config file holds it."""
        config = copy.deepcopy(self._sections(arm))
        for key, value in values.items():
            *path, name = key.split(".")
            reduce(dict.__getitem__, path, config)[name] = value
        return config

    def _sections(self, arm: str) -> dict[str, Any]:
        return {
            "task": self.task,
            "model": self.model,
            "train": self.train,
            "select": self.select,
            "method": self.arms[arm].method,
        }
