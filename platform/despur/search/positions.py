"""Configs as rows of numbers, so that many can be drawn and compared at once.

A range or a list of numbers runs from 0 to 1. Other choices lie 1 or more apart, which counts as
1. A setting that isn't active is NaN.
"""

import math
from collections.abc import Sequence

import numpy as np

from despur.config import space as spaces
from despur.config.space import Choices, Dimension, Range, Space, Value, Values
from despur.metrics.evaluator import Floats

_DESIGNS = 32


class _List:
    def __init__(self, choices: Choices) -> None:
        numbers = sorted(value for value in choices.values if isinstance(value, int | float))
        self.ordered = len(numbers) == len(choices.values)
        self._values: Sequence[Value] = numbers if self.ordered else choices.values
        self._span = max(1, len(numbers) - 1) if self.ordered else 1

    def position(self, value: Value) -> float:
        return self._values.index(value) / self._span

    def value(self, position: float) -> Value:
        return self._values[round(position * self._span)]

    def snapped(self, shares: Floats) -> Floats:
        count = len(self._values)
        return np.minimum(count - 1, np.floor(shares * count)) / self._span

    def shares(self, positions: Floats) -> Floats:
        return (positions * self._span + 0.5) / len(self._values)


class _Scale:
    ordered = True

    def __init__(self, dimension: Range) -> None:
        self._range = dimension
        self._scale = math.log if dimension.log else float
        self._low = self._scale(dimension.low)
        self._width = self._scale(dimension.high) - self._low or 1.0
        # Each step gets an equal share, so the ends need half a step beyond them.
        self._margin = 0.5 / max(1, dimension.size() - 1)

    def position(self, value: Value) -> float:
        assert isinstance(value, int | float)
        return (self._scale(value) - self._low) / self._width

    def value(self, position: float) -> Value:
        value = spaces.tidy(float(self._values(np.array(position))))
        value = min(max(value, self._range.low), self._range.high)
        return spaces.typed_value(self._range, value)

    def snapped(self, shares: Floats) -> Floats:
        values = self._values(shares * (1 + 2 * self._margin) - self._margin)
        return ((np.log(values) if self._range.log else values) - self._low) / self._width

    def shares(self, positions: Floats) -> Floats:
        return (positions + self._margin) / (1 + 2 * self._margin)

    def _values(self, positions: Floats) -> Floats:
        low, step = self._range.low, self._range.step
        scaled = self._low + positions * self._width
        values = np.exp(scaled) if self._range.log else scaled
        if step:
            values = low + step * np.round((values - low) / step)
        return np.clip(values, low, self._range.high)


def _axis(dimension: Dimension) -> _List | _Scale:
    return _List(dimension) if isinstance(dimension, Choices) else _Scale(dimension)


class Positions:
    """A row's *shares* say how far into each range or list it lies, from 0 to 1."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._axes = {key: _axis(dimension) for key, dimension in space.items()}
        self.varied = np.array([dimension.size() > 1 for dimension in space.values()], bool)
        self._ordered = self.varied & np.array([a.ordered for a in self._axes.values()], bool)

    def of(self, configs: Sequence[Values]) -> Floats:
        rows = [
            [axis.position(c[key]) if key in c else math.nan for key, axis in self._axes.items()]
            for c in configs
        ]
        return np.array(rows, float).reshape(len(configs), len(self._axes))

    def config(self, row: Floats) -> Values:
        places = zip(self._axes.items(), row, strict=True)
        return {key: axis.value(at) for (key, axis), at in places if not math.isnan(at)}

    def at_shares(self, shares: Floats) -> Floats:
        """The nearest rows that the space holds."""
        rows = np.empty_like(shares)
        for column, axis in enumerate(self._axes.values()):
            rows[:, column] = axis.snapped(shares[:, column])
        for column, dimension in enumerate(self._space.values()):
            for parent, allowed in dimension.when:
                if parent in self._axes:
                    places = [self._axes[parent].position(value) for value in allowed]
                    is_active = np.isin(rows[:, list(self._axes).index(parent)], places)
                    rows[~is_active, column] = math.nan
        return rows

    def shares(self, rows: Floats) -> Floats:
        """A setting that isn't active counts as in its middle."""
        shares = np.empty_like(rows)
        for column, axis in enumerate(self._axes.values()):
            shares[:, column] = axis.shares(rows[:, column])
        return np.nan_to_num(shares, nan=0.5)

    def centrality(self, rows: Floats) -> Floats:
        """For each setting that has an order: 1 in its middle, and 0 at its ends."""
        shares = self.shares(rows)[:, self._ordered]
        return np.maximum(0, 4 * shares * (1 - shares))

    def distances(self, rows: Floats, others: Floats) -> Floats:
        """By varied setting, row and other row. A setting active in only one is 1 apart."""
        ours, theirs = (np.nan_to_num(r[:, self.varied].T, nan=-1) for r in (rows, others))
        return np.minimum(1, np.abs(ours[:, :, None] - theirs[:, None, :]))

    def design(self, size: int, chance: np.random.Generator) -> Floats:
        """A maximin Latin hypercube: of several, the one whose nearest two points lie furthest."""
        ranks = chance.random((_DESIGNS, size, len(self._axes))).argsort(axis=1)
        designs = [self.at_shares((rank + 0.5) / size) for rank in ranks]

        def least_gap(rows: Floats) -> float:
            squares = (self.distances(rows, rows) ** 2).sum(axis=0)
            return round(float(squares[np.triu_indices(size, 1)].min(initial=math.inf)), 9)

        return max(designs, key=least_gap)
