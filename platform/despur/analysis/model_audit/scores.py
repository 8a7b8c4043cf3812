"""One model's metrics, with intervals over the choice of rows."""

import math
from statistics import NormalDist

import numpy as np

from despur.analysis.model_audit.findings import Group
from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.metrics.grouped import Grouped, groups_of
from despur.metrics.metric import GROUP, WORST
from despur.stats.intervals import LEVEL

Interval = tuple[float, float]


def scored(
    gold: Grouped, logits_nc: Floats, clusters: Integers | None
) -> tuple[dict[str, float], dict[str, Interval], list[Group]]:
    metrics, influence = gold.score(logits_nc), gold.influence(logits_nc, clusters)
    sets = {GROUP + name: rows for name, rows in groups_of(gold).items()}
    sizes = {name: len(rows) for name, rows in sets.items()} | {"accuracy": len(logits_nc)}

    def interval(name: str, level: float = LEVEL) -> Interval:
        value, z = metrics[name], NormalDist().inv_cdf(1 - level / 2)
        changes = np.nan_to_num(influence[name])
        variance = float(changes.var()) * max(0, len(changes) - 1)
        if name not in sizes:
            return max(0, value - z * variance**0.5), min(1, value + z * variance**0.5)
        # Rows of one cluster say less than as many separate rows would.
        worth = value * (1 - value) / variance if variance and clusters is not None else math.inf
        return _wilson(value, min(sizes[name], worth), z)

    intervals = {name: interval(name) for name in metrics}
    if sets:
        # The least is above a value only if every group is, and below it if any one is.
        high = min(interval(name, LEVEL / len(sets))[1] for name in sets)
        intervals[WORST] = min(intervals[name][0] for name in sets), high
    groups = [Group(n.removeprefix(GROUP), sizes[n], metrics[n], *intervals[n]) for n in sets]
    return metrics, intervals, groups


def _wilson(share: float, rows: float, z: float) -> Interval:
    centre = (share * rows + z**2 / 2) / (rows + z**2)
    margin = z * math.sqrt(share * (1 - share) * rows + z**2 / 4) / (rows + z**2)
    return max(0.0, centre - margin), min(1.0, centre + margin)
