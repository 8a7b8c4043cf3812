"""Axes for a metric, and for a setting."""

import math
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from despur.config.space import Dimension, Range, Value, written
from despur.metrics.metric import Metric
from despur.reports.plotting.lettering import name_ticks, short
from despur.reports.plotting.style import in_percent
from despur.stats.intervals import Estimate


def metric_axis(axis: Axis, metric: Metric, *, difference_from: str | None = None) -> None:
    share = metric.is_share
    if share:
        in_percent(axis, signed=difference_from is not None)
    else:
        axis.set_major_locator(MaxNLocator(5))
    if difference_from is None:
        axis.set_label_text(short(metric.name, 34) + (" (%)" if share else ""))
    else:
        axis.set_label_text(f"vs {short(difference_from, 20)}" + (" (points)" if share else ""))


def bar(metric: Metric, estimate: Estimate) -> tuple[float, float] | None:
    """The ends of a score's interval, cut to what the metric can be."""
    if estimate.low is None or estimate.high is None:
        return None
    return metric.possible(estimate.low, estimate.high)


def setting_name(key: str) -> str:
    return key.removeprefix("method.")


def rounded(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.3g}".replace("e-0", "e-").replace("e+0", "e")
    # Figures get published, so a model's folder shows only as its name.
    if isinstance(value, str) and PurePath(value).is_absolute():
        return PurePath(value).name
    return written(value)


class Scale:
    """Where a setting's values lie along an axis. Listed values lie evenly apart."""

    def __init__(self, key: str, dimension: Dimension, seen: Iterable[Value]) -> None:
        self.key = key
        self.range = dimension if isinstance(dimension, Range) else None
        self.listed: list[Value] = []
        if self.range is None:
            self.listed = list(dict.fromkeys([*dimension.points(), *seen]))
        self.ordered = all(type(value) in (int, float) for value in self.listed)
        if self.ordered:
            self.listed.sort(key=_number)

    def at(self, value: Value) -> float:
        if self.range is None:
            return self.listed.index(value)
        return math.log10(_number(value)) if self.range.log else _number(value)

    def ends(self) -> tuple[float, float]:
        if self.range is None:
            return 0, len(self.listed) - 1
        return self.at(self.range.low), self.at(self.range.high)

    def value_at(self, place: float) -> float:
        return 10**place if self.range and self.range.log else place

    def dress(self, axis: Axis) -> None:
        axis.set_label_text(short(setting_name(self.key), 44))
        low, high = self.ends()
        if self.range is None:
            name_evenly(axis, [rounded(value) for value in self.listed])
            margin = 0.5
        else:
            margin = (high - low) * 0.06 or 0.5
            if self.range.log:
                axis.set_ticks(_round_powers(low, high))
            else:
                whole = isinstance(self.range.step, int)
                axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
            axis.set_major_formatter(FuncFormatter(lambda at, _: _tick(self.value_at(at))))
        axis.axes.set_xlim(low - margin, high + margin)


def name_evenly(axis: Axis, names: Sequence[str]) -> None:
    """Along the foot of a panel: slanted if crowded, and thinned if there are very many."""
    stride = math.ceil(len(names) / 16)
    name_ticks(axis, ["" if i % stride else name for i, name in enumerate(names)], 16)
    if (max(map(len, names)) + 1) * len(names) > 44:
        for label in axis.get_ticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")


def _number(value: Value) -> float:
    assert isinstance(value, int | float)
    return value


def _tick(value: float) -> str:
    return f"{round(value, 12):.4g}".replace("e-0", "e-")


def _round_powers(low: float, high: float) -> list[float]:
    decades = range(math.floor(low), math.ceil(high) + 1)
    for leads in ([1], [1, 3], [1, 2, 5], [1, 1.5, 2, 3, 5, 7]):
        places = [decade + math.log10(lead) for decade in decades for lead in leads]
        if len(inside := [at for at in places if low - 1e-9 <= at <= high + 1e-9]) >= 3:
            return inside[:: math.ceil(len(inside) / 6)]
    return [low, high]
