"""What is known of one arm on one metric."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Collapses:
    """Among a config's runs. Its search runs count, though their scores aren't reported."""

    seeds: frozenset[int]
    """Those of the reported runs that collapsed."""
    in_search: int = 0
    search_runs: int = 0
    shift_in_search: float = 0.0
    """How far a collapse moved the matching dev metric."""


@dataclass(frozen=True)
class Scores:
    by_seed: Mapping[int, float]
    influence: Mapping[int, Floats] = field(default_factory=dict)
    """By seed, what `Evaluator.influence` gives for each cluster."""
    clusters: int | None = None
    """If the metric is one group's accuracy, how many clusters have rows in that group."""
    groups: Mapping[str, "Scores"] = field(default_factory=dict)
    """If the metric is the least of these, such as groups' accuracies, or a gap between them."""
    collapses: Collapses | None = None
    fewest: int | None = None
    """If the metric is any other share, the clusters in the smallest set of rows it rests on."""
    is_skewed: bool = False
    """Whether most rows add a little to the metric, and a few may add far more."""
    spans: Sequence[Sequence[str]] = ()
    """For a gap: it is the largest difference between two of `groups` that share a span."""

    def sizes(self) -> "Scores":
        """Each run's distance from zero."""
        signs = {seed: math.copysign(1, value) for seed, value in self.by_seed.items()}
        influence = {seed: signs[seed] * row for seed, row in self.influence.items()}
        return Scores({seed: abs(value) for seed, value in self.by_seed.items()}, influence)

    def only(self, seeds: Collection[int]) -> "Scores":
        by_seed = {seed: value for seed, value in self.by_seed.items() if seed in seeds}
        groups = {name: group.only(seeds) for name, group in self.groups.items()}
        return replace(self, by_seed=by_seed, groups=groups)

    def stacked(self, seeds: Sequence[int]) -> Floats | None:
        """The influence, as seeds × clusters. None unless every one of these seeds has it."""
        rows = [self.influence[seed] for seed in seeds if seed in self.influence]
        return np.stack(rows) if len(rows) == len(seeds) and len({*map(len, rows)}) == 1 else None
