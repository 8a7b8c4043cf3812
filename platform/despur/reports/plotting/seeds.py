"""The winners side by side on one metric, with every seed as a dot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from despur.conclusions.rows import Row
from despur.metrics.metric import Metric
from despur.reports.plotting.lettering import name_ticks
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import bar, metric_axis
from despur.reports.plotting.style import INK, MUTED, Pen
from despur.stats.intervals import Estimate

_Line = tuple[str, Sequence[float], Estimate | None]


def scores_panel(title: str, rows: Sequence[Row], pens: Mapping[str, Pen]) -> Panel:
    """`rows` are of one metric."""
    metric = rows[0].declared

    def draw(axes: Axes) -> None:
        _draw(axes, [(r.arm, list(r.by_seed.values()), _cut(r)) for r in rows], pens, metric)
        metric_axis(axes.xaxis, metric)
        if metric.direction == "zero":
            axes.axvline(0, color=MUTED, lw=0.8)
        elif metric.is_share:
            low, high = axes.get_xlim()
            room = (min(high, 1) - max(low, 0)) * 0.04
            axes.set_xlim(max(low, -room), min(high, 1 + room))

    return Panel(title, draw, height=_height(len(rows)))


def differences_panel(
    title: str, rows: Sequence[Row], baseline: Row, pens: Mapping[str, Pen]
) -> Panel:
    """The baseline keeps its empty line, so that this lines up with the panel of scores."""

    def draw(axes: Axes) -> None:
        lines = [(row.arm, seed_differences(row, baseline), row.difference) for row in rows]
        axes.axvline(0, color=pens[baseline.arm].colour, lw=1)
        _draw(axes, lines, pens, baseline.declared)
        metric_axis(axes.xaxis, baseline.declared, difference_from=baseline.arm)

    return Panel(title, draw, height=_height(len(rows)))


def seed_differences(row: Row, baseline: Row) -> list[float]:
    """Each seed's difference, as the row's own is defined."""
    size = row.declared.size
    seeds = [seed for seed in row.by_seed if seed in baseline.by_seed and row.difference]
    return [size(row.by_seed[seed]) - size(baseline.by_seed[seed]) for seed in seeds]


def _cut(row: Row) -> Estimate:
    ends = bar(row.declared, row.estimate)
    return replace(row.estimate, low=ends[0], high=ends[1]) if ends else row.estimate


def _draw(axes: Axes, lines: Sequence[_Line], pens: Mapping[str, Pen], metric: Metric) -> None:
    for at, (arm, values, estimate) in enumerate(lines):
        # Each seed has a height of its own, so that equal scores stay apart.
        heights = np.linspace(-0.32, 0.0, len(values)) if len(values) > 1 else [-0.16] * len(values)
        axes.plot(values, at + np.array(heights), **pens[arm].dots(ms=4, alpha=0.85, mew=0))
        if estimate is not None:
            if estimate.low is not None and estimate.high is not None:
                axes.hlines(at + 0.22, estimate.low, estimate.high, color=pens[arm].colour, lw=2.2)
            axes.plot(estimate.mean, at + 0.22, "|", color=INK, ms=7, mew=1.4)
    axes.set_ylim(len(lines) - 0.45, -0.55)
    name_ticks(axes.yaxis, [arm for arm, _, _ in lines], 20)
    # Scores that hardly differ shouldn't fill the axis, or a tie would look like a gap.
    everything = axes.dataLim.intervalx
    least = 0.02 if metric.is_share else 0.002
    if np.ptp(everything) < least:
        axes.set_xlim(everything.mean() - least / 1.8, everything.mean() + least / 1.8)


def _height(arms: int) -> float:
    return 0.8 + arms * (0.36 if arms < 7 else 0.28)
