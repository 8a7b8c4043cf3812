"""A space: the settings to vary, and their ranges."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Value = bool | int | float | str | None
Values = Mapping[str, Value]
"""A value for each varied key that is active, such as `method.alignment.beta`."""

When = tuple[tuple[str, tuple[Value, ...]], ...]
"""A dimension is active only while each of these keys has one of its values."""

MAX_GRID = 100_000


@dataclass(frozen=True)
class Choices:
    values: tuple[Value, ...]
    when: When = ()

    def size(self) -> float:
        return len(self.values)

    def points(self) -> Sequence[Value]:
        return self.values

    def edges(self) -> Sequence[Value]:
        return self.values

    def holds(self, value: Value) -> bool:
        return value in self.values

    def document(self) -> object:
        return {"values": list(self.values)} | _when(self.when) if self.when else list(self.values)


@dataclass(frozen=True)
class Range:
    """Both ends included. A range of integers always has a step."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    when: When = ()

    def size(self) -> float:
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    def points(self) -> Sequence[Value]:
        assert self.step
        return [tidy(self.low + i * self.step) for i in range(int(self.size()))]

    def edges(self) -> Sequence[Value]:
        return (self.low, self.high)

    def holds(self, value: Value) -> bool:
        if not isinstance(value, int | float) or not self.low <= value <= self.high:
            return False
        steps = (value - self.low) / self.step if self.step else 0
        return abs(steps - round(steps)) < 1e-8

    def document(self) -> object:
        ends = {"low": self.low, "high": self.high, "log": self.log, "step": self.step}
        return ends | _when(self.when)


Dimension = Choices | Range
Space = Mapping[str, Dimension]


def tidy(value: float) -> float:
    """Without the noise of repeated steps, so that 0.1 + 2 × 0.1 is the same config as 0.3."""
    return value if isinstance(value, int) else float(f"{value:.12g}")


def from_document(data: Any) -> Dimension:
    """The reverse of `document`, for a study's own files."""
    if isinstance(data, list):
        return Choices(tuple(data))
    when = tuple((key, tuple(values)) for key, values in data.get("when", {}).items())
    if "values" in data:
        return Choices(tuple(data["values"]), when)
    return Range(data["low"], data["high"], data["log"], data["step"], when)


def _when(when: When) -> dict[str, object]:
    return {"when": {key: list(values) for key, values in when}} if when else {}


def typed_value(dimension: Dimension, value: Value) -> Value:
    """A value that the dimension holds, with its type: 1 and 1.0 are equal, but not to Optuna."""
    if isinstance(dimension, Choices):
        return dimension.values[dimension.values.index(value)]
    assert isinstance(value, int | float)
    return int(value) if isinstance(dimension.step, int) else float(value)


def is_active(dimension: Dimension, values: Values) -> bool:
    """A key that `values` lacks rules nothing out."""
    return all(key not in values or values[key] in allowed for key, allowed in dimension.when)


def active(space: Space, values: Values) -> Values:
    return {k: v for k, v in values.items() if k not in space or is_active(space[k], values)}


def parents(space: Space) -> list[str]:
    """The keys that others depend on. They are lists, and always active."""
    return sorted({key for dimension in space.values() for key, _ in dimension.when})


def size(space: Space) -> float:
    return sum(
        math.prod(float(dimension.size()) for dimension in branch.values())
        for branch in _branches(space, {})
    )


def grid(space: Space, defaults: Values) -> Iterator[Values]:
    """Every point of a finite space. The defaults come first, as far as the space holds them."""
    for branch in _branches(space, defaults):
        for point in itertools.product(*_axes(branch, defaults)):
            yield dict(zip(branch, point, strict=True))


def _branches(space: Space, defaults: Values) -> Iterator[Space]:
    """Plain spaces that together make this one: one for each choice of the parents' values."""
    deciding = {key: space[key] for key in parents(space)}
    for point in itertools.product(*_axes(deciding, defaults)):
        fixed = dict(zip(deciding, point, strict=True))
        yield {
            key: Choices((fixed[key],)) if key in fixed else dimension
            for key, dimension in space.items()
            if is_active(dimension, fixed)
        }


def _axes(space: Space, defaults: Values) -> list[list[Value]]:
    return [
        sorted(dimension.points(), key=lambda value: value != defaults.get(key))
        for key, dimension in space.items()
    ]


def written(value: Value) -> str:
    """A value as a job file would spell it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def brief(values: Values) -> str:
    """As in `lr=0.0002 bias_model.lr=0.001`. A name means the same setting in every arm."""
    return " ".join(
        f"{re.sub('^(train|method|task)[.]', '', key)}={written(value)}"
        for key, value in values.items()
    )
