"""Objectives whose true scores are known, for benchmarks/search.py.

The simulated ones have two settings, like DePro's sweep of six multipliers by nine ratios. Their
seed noise is resampled from the HANS accuracies of 100 BERT-base runs (McCoy, Min and Linzen,
2020), whose standard deviation is 2.4 points. The best settings gain six points, where published
methods gain three to nine on HANS. Each repeat has its own place and direction for the shape.
"""

import csv
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from despur.conclusions.history import History
from despur.config.space import Choices, Range, Space, Values
from despur.storage.store import Store
from despur.streams import stream

SHAPES = ("flat", "peak", "ridge", "diverging")
NOISES = ("independent", "correlated", "unequal")
SEEDS = 5
_MIDDLE = (0.5, 0.5)
"""The centres of equal cells serve a grid better than its ends would."""
_GAIN, _TILT, _CHANCE = 0.06, 0.01, 0.5


class Landscape(Protocol):
    space: Space
    grid: Space
    best: float

    def run(self, values: Values, seed: int) -> float | None:
        """None if the run diverges."""

    def truth(self, values: Values) -> float: ...

    def coarse(self, sizes: Sequence[int], at: Sequence[float] = _MIDDLE) -> Space:
        """An even grid with so many values of each setting, each this far into its cell."""


@cache
def real_scores() -> np.ndarray:
    path = Path(os.environ["DESPUR_DATA"], "hans", "berts_of_a_feather_accuracies_by_run.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        runs = [row for row in csv.DictReader(file) if row["Run"].startswith("Run ")]
    assert len(runs) == 100
    return np.array([float(run["Overall accuracy"]) for run in runs])


class Simulated:
    def __init__(self, shape: str, noise: str, repeat: int) -> None:
        self.space = {"x": Range(0.0, 1.0), "y": Range(0.0, 1.0)}
        self.grid = self.coarse((6, 9))
        self._shape, self._noise, self._name = shape, noise, (repeat, shape, noise)
        chance = stream(*self._name)
        self._centre = chance.uniform(0.15, 0.85, 2)
        self._angle, self._noise_angle = chance.uniform(0, 2 * np.pi, 2)
        self._residuals = real_scores() - real_scores().mean()
        self._shared = chance.choice(self._residuals, SEEDS)
        self.best = float(self._truth(*np.meshgrid(*[np.linspace(0, 1, 101)] * 2)).max())

    def run(self, values: Values, seed: int) -> float | None:
        x, y = values["x"], values["y"]
        chance = stream(*self._name, f"{x} {y}", seed)
        mean, risk = self._mean_and_risk(x, y)
        noise = self._residuals[chance.integers(100)]
        if self._noise == "correlated":
            # Half of the variance is the seed's, whatever the config.
            noise = (noise + self._shared[seed]) / 2**0.5
        elif self._noise == "unequal":
            # From half to twice as large, across the space.
            noise *= 4 ** _along(x - 0.5, y - 0.5, self._noise_angle, 1)
        return None if chance.random() < risk else float(mean + noise)

    def truth(self, values: Values) -> float:
        return float(self._truth(values["x"], values["y"]))

    def coarse(self, sizes: Sequence[int], at: Sequence[float] = _MIDDLE) -> Space:
        return dict(zip(self.space, map(Choices, map(_even, sizes, at)), strict=True))

    def _truth(self, x, y):
        """A run that diverges scores chance."""
        mean, risk = self._mean_and_risk(x, y)
        return (1 - risk) * mean + risk * _CHANCE

    def _mean_and_risk(self, x, y):
        base, dx, dy = real_scores().mean(), x - self._centre[0], y - self._centre[1]
        slope = 0.5 + _along(x - 0.5, y - 0.5, self._angle, 1)
        if self._shape == "flat":
            # If it were quite level, every search would tie.
            return base + _TILT * slope, 0
        if self._shape == "peak":
            return base + _GAIN * _bell(np.hypot(dx, dy), 0.25), 0
        across, along = _along(dx, dy, self._angle + np.pi / 2), _along(dx, dy, self._angle)
        if self._shape == "ridge":
            return base + _GAIN * _bell(across, 0.12) * _bell(along, 0.6), 0
        # Scores rise toward a cliff, as they do with a learning rate.
        risk = np.clip((slope - 0.65) / 0.1, 0, 1)
        return base + _GAIN * slope / 0.65 * _bell(across, 0.5), risk


class Replayed:
    """A trained grid. Each repeat deals its seeds in another order."""

    def __init__(self, study: Path, repeat: int) -> None:
        self.space, self._dev, self._test = _trained(study)
        self.grid = self.space
        self._seeds = stream(repeat, "seeds").permutation(SEEDS)
        self.best = max(self._test.values())

    def run(self, values: Values, seed: int) -> float | None:
        return self._dev[tuple(values.items())][self._seeds[seed]]

    def truth(self, values: Values) -> float:
        """The mean of the five seeds on the test split, which no search sees."""
        return self._test[tuple(values.items())]

    def coarse(self, sizes: Sequence[int], at: Sequence[float] = _MIDDLE) -> Space:
        found = {}
        for (key, own), places in zip(self.space.items(), map(_even, sizes[::-1], at), strict=True):
            points = own.points()
            found[key] = Choices(tuple(points[int(place * len(points))] for place in places))
        return found


def _even(size: int, at: float) -> tuple[float, ...]:
    return tuple((i + at) / size for i in range(size))


@cache
def _trained(study: Path) -> tuple[Space, dict, dict]:
    store = Store.open(study)
    (search_key,) = store.search_keys()
    dev, test = {}, {}
    for proposal, key in History(store, search_key).search_runs():
        record, config = store.record(key), tuple(proposal.values.items())
        dev.setdefault(config, []).append(record.dev_score(store.manifest.objective))
        score = record.splits["test_shifted"].metrics["accuracy"] if record.splits else _CHANCE
        test[config] = test.get(config, 0) + score / SEEDS
    return store.manifest.space(search_key.arm), dev, test


def _bell(distance, width):
    return np.exp(-((distance / width) ** 2) / 2)


def _along(dx, dy, angle, span=None):
    """The distance in a direction; with `span`, scaled so that the space measures that much."""
    cos, sin = np.cos(angle), np.sin(angle)
    return (dx * cos + dy * sin) * (span / (abs(cos) + abs(sin)) if span else 1)
