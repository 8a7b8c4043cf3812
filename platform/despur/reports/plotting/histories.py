"""Values over training: the mean over seeds, in a band from the least seed to the greatest."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from despur.metrics.metric import Metric
from despur.reports.analyses.histories import Points
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import metric_axis
from despur.reports.plotting.style import Pen, in_whole_numbers

MOST_POINTS = 150


def history_panel(
    title: str,
    lines: Mapping[str, tuple[Pen, Mapping[int, Points]]],
    *,
    label: str = "",
    metric: Metric | None = None,
) -> Panel:
    """Each line is a pen and its points by seed. `metric` is the one shown, if any."""

    def draw(axes: Axes) -> None:
        for pen, by_seed in lines.values():
            steps, values = summarised(by_seed)
            if len(steps):
                marks = {"markevery": max(1, len(steps) // 5), "ms": 3.5, "lw": 1.2}
                axes.plot(steps, values.mean(0), **pen.line(**marks))
                if len(lines) <= 6:
                    band = values.min(0), values.max(0)
                    axes.fill_between(steps, *band, color=pen.colour, alpha=0.14, lw=0)
        axes.set(xlabel="step", ylabel=label)
        in_whole_numbers(axes.xaxis)
        if metric:
            metric_axis(axes.yaxis, metric)
        else:
            axes.yaxis.set_major_formatter("{x:.4g}")

    return Panel(title, draw, {name: pen for name, (pen, _) in lines.items()}, 2.3)


def summarised(by_seed: Mapping[int, Points]) -> tuple[np.ndarray, np.ndarray]:
    """The steps that every seed has, and the values (seeds × steps). Long curves are averaged."""
    tables = [dict(points) for points in by_seed.values()]
    steps = np.array(sorted(set.intersection(*map(set, tables))), dtype=float)
    values = np.array([[table[int(step)] for step in steps] for table in tables], dtype=float)
    values[~np.isfinite(values)] = np.nan
    if len(steps) <= MOST_POINTS:
        return steps, values
    groups = np.array_split(np.arange(len(steps)), MOST_POINTS)
    return (
        np.array([steps[group].mean() for group in groups]),
        np.stack([values[:, group].mean(1) for group in groups], 1),
    )
