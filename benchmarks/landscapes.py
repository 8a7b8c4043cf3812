"""What benchmarks/search.py searches: real sweeps that it replays, and simulated landscapes."""

import csv
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from despur.config.space import Range, Space, Values
from despur.streams import stream

SHAPES = ("peak", "ridge", "cliff", "diverging")
NOISES = ("independent", "shared", "unequal")
_SEEN_SEEDS, _TABLE_SEEDS = 3, 5
_BASE, _GAIN, _COLLAPSED, _DEV_ERROR = 0.6, 0.06, 0.5, 0.005


class Landscape(Protocol):
    space: Space
    seeds: int
    """How many a search may give one config."""

    def run(self, values: Values, seed: int) -> float | None:
        """The dev score, or None if the run diverges."""

    def points_behind(self, pick: Values | None) -> float: ...


class Replayed:
    """A sweep with five seeds, shuffled anew for each repeat. A setting is its place in the grid.

    A search reads `dev` of three seeds. Its pick is judged by `test` of the other two, against the
    pick of an exhaustive search over the same three.
    """

    seeds = _SEEN_SEEDS

    def __init__(self, path: Path, repeat: int) -> None:
        names, scores = _read_table(path)
        sizes = zip(names, scores.shape, strict=False)
        self.space = {name: Range(0, size - 1, step=1) for name, size in sizes}
        order = stream(repeat, path.name).permutation(_TABLE_SEEDS)
        self._dev = scores[..., order[:_SEEN_SEEDS], 0]
        self._test = scores[..., order[_SEEN_SEEDS:], 1].mean(axis=-1)
        self._exhaustive = self._test.flat[np.nanargmax(self._dev.mean(axis=-1))]

    def run(self, values: Values, seed: int) -> float | None:
        score = float(self._dev[self._place(values)][seed])
        return None if math.isnan(score) else score

    def points_behind(self, pick: Values | None) -> float:
        score = self._test[self._place(pick)] if pick else math.nan
        return 100 * float(self._exhaustive - np.nan_to_num(score, nan=np.nanmin(self._test)))

    def _place(self, values: Values) -> tuple:
        return tuple(values[name] for name in self.space)


@cache
def _read_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The settings' names, and an array with an axis for each, then seed, then dev and test."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    if header[-3:] != ["seed", "dev", "test"]:
        raise SystemExit(f"{path}: expected the settings' columns, and then seed, dev and test")
    table = np.array([[float(cell or "nan") for cell in row] for row in rows])
    places = [np.unique(column, return_inverse=True)[1] for column in table.T[:-2]]
    scores = np.full([*(place.max() + 1 for place in places), 2], np.nan)
    if scores.shape[-2] != _TABLE_SEEDS:
        raise SystemExit(f"{path}: expected {_TABLE_SEEDS} seeds")
    scores[tuple(places)] = table[:, -2:]
    return header[:-3], scores


class Simulated:
    """The best config gains six points, and seeds differ by 0.8 to 2.4. Repeats draw all the rest.

    Some settings matter far more than others. A ridge lies across the axes. Just past the peak of
    a cliff, runs collapse to chance; past that of the last shape, they diverge. The dev split is
    small, so it misjudges each region by about half a point, however many seeds are run.
    """

    seeds = 5

    def __init__(self, settings: int, repeat: int) -> None:
        self.space = {f"x{i}": Range(0.0, 1.0) for i in range(settings)}
        self._name = (repeat, settings)
        self._shape, self._noise = SHAPES[repeat % len(SHAPES)], NOISES[repeat % len(NOISES)]
        chance = stream(*self._name)
        self._centre = chance.uniform(0.05, 0.95, settings)
        widths = _log_uniform(chance, 0.2, 2, settings)
        widths[0] = _log_uniform(chance, 0.1, 0.35)
        self._axes = np.diag(1 / widths)
        if self._shape == "ridge":
            self._axes = self._axes @ np.linalg.qr(chance.normal(size=(settings, settings)))[0]
        self._edge = self._centre[0] + chance.uniform(0.02, 0.15)
        self._spread = _log_uniform(chance, 0.008, 0.024)
        self._dev_error = _Waves(chance, settings)
        self._seed_luck = [_Waves(chance, settings) for _ in range(self.seeds)]
        self._seed_effects = chance.normal(size=self.seeds)

    def run(self, values: Values, seed: int) -> float | None:
        at = np.array([values[name] for name in self.space])
        chance = stream(*self._name, str(at.tolist()), seed)
        noise = chance.normal()
        if self._noise == "shared":
            # A third is the seed's everywhere, and a third is the seed's among similar configs.
            noise = (noise + self._seed_effects[seed] + self._seed_luck[seed](at)) / 3**0.5
        elif self._noise == "unequal":
            noise *= 4 ** (at[-1] - 0.5)
        if chance.random() < self._risk(at):
            return None if self._shape == "diverging" else _COLLAPSED + 0.002 * noise
        return float(self._mean(at) + _DEV_ERROR * self._dev_error(at) + self._spread * noise)

    def points_behind(self, pick: Values | None) -> float:
        """Behind the true best. A run that diverges scores chance."""
        score = _COLLAPSED
        if pick:
            at = np.array([pick[name] for name in self.space])
            score += (1 - self._risk(at)) * (self._mean(at) - _COLLAPSED)
        return 100 * float(_BASE + _GAIN - score)

    def _mean(self, at: np.ndarray) -> float:
        return _BASE + _GAIN * math.exp(-np.sum((self._axes @ (at - self._centre)) ** 2) / 2)

    def _risk(self, at: np.ndarray) -> float:
        if self._shape in ("peak", "ridge"):
            return 0
        return min(1, max(0, (at[0] - self._edge) / 0.08))


class _Waves:
    """A smooth random function with variance 1."""

    def __init__(self, chance: np.random.Generator, settings: int) -> None:
        self._frequencies = chance.normal(0, 5 / settings**0.5, (16, settings))
        self._phases = chance.uniform(0, 2 * np.pi, 16)

    def __call__(self, at: Sequence[float]) -> float:
        return np.cos(self._frequencies @ at + self._phases).sum() / 8**0.5


def _log_uniform(chance: np.random.Generator, low: float, high: float, size: int | None = None):
    return np.exp(chance.uniform(math.log(low), math.log(high), size))
