"""A search's configs: against one setting, in the order tried, and by budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes

from despur.conclusions.search_review import ArmSearch
from despur.config.space import Dimension
from despur.metrics.metric import Metric
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import Scale, metric_axis
from despur.reports.plotting.style import INK, MUTED, Pen, in_whole_numbers
from despur.search.selection import Trial

BEST = Pen(INK, "o", "none", hollow=True)
_UNSCORED = {
    "stopped": ("stopped early", Pen(MUTED, "|", "none")),
    "failed": ("diverged or failed", Pen("#b3261e", "x", "none")),
}


@dataclass(frozen=True)
class Searched:
    """One arm's configs, by one SPLIT/METRIC."""

    metric: Metric
    trials: Sequence[Trial]
    best: Trial | None
    pen: Pen


@dataclass(frozen=True)
class Level:
    """A score to compare with, drawn across the panel."""

    name: str
    value: float
    pen: Pen


def held(searched: Searched, key: str) -> list[Trial]:
    """The scored configs that equal the best in every setting but this one."""
    if searched.best is None:
        return []
    others = {**searched.best.settings, key: None}
    return [
        trial
        for trial in searched.trials
        if trial.by_seed and key in trial.settings and {**trial.settings, key: None} == others
    ]


def effect_panel(
    title: str, searched: Searched, key: str, dimension: Dimension, level: Level | None
) -> Panel:
    shown = replace(searched, trials=[t for t in searched.trials if key in t.settings])
    scale = Scale(key, dimension, (trial.settings[key] for trial in shown.trials))
    line = sorted(
        (trial for trial in held(searched, key) if trial.complete),
        key=lambda trial: scale.at(trial.settings[key]),
    )
    if len({trial.settings[key] for trial in line}) < 2:
        line = []
    legend = _config_legend(shown)
    if line:
        legend["others held; seeds' range"] = Pen(MUTED, "|")
    if level:
        legend[level.name] = Pen(level.pen.colour, dashes=":")

    def draw(axes: Axes) -> None:
        places = [scale.at(trial.settings[key]) for trial in shown.trials]
        if scale.range is None and len(places) > len(set(places)):
            # Configs that share a listed value would hide each other.
            shifts = np.random.default_rng(0).uniform(-0.2, 0.2, len(places))
            places = [
                at if trial in line else at + shift
                for at, shift, trial in zip(places, shifts, shown.trials, strict=True)
            ]
        _draw_configs(axes, shown, places, alpha=0.35 if line else 0.8)
        if line:
            xs = [scale.at(trial.settings[key]) for trial in line]
            means = [trial.mean for trial in line]
            dashes = "-" if scale.ordered else "none"
            axes.plot(xs, means, **searched.pen.line(linestyle=dashes, marker="o"))
            for at, trial in zip(xs, line, strict=True):
                ends = min(trial.by_seed.values()), max(trial.by_seed.values())
                axes.vlines(at, *ends, color=searched.pen.colour, lw=1)
        if level:
            axes.axhline(level.value, color=level.pen.colour, linestyle=":", lw=1.2)
        scale.dress(axes.xaxis)
        metric_axis(axes.yaxis, searched.metric)

    return Panel(title, draw, legend, 2.4)


def _config_legend(searched: Searched) -> dict[str, Pen]:
    """It explains shapes, so it is the same for every arm."""
    states, legend = {trial.state for trial in searched.trials}, {}
    if "complete" in states:
        legend["a config"] = Pen(MUTED, "o", "none")
    if "partial" in states:
        legend["fewer seeds"] = Pen(MUTED, ".", "none", hollow=True)
    if searched.best in searched.trials:
        legend["the best"] = replace(BEST, marker="*")
    return legend | {name: pen for state, (name, pen) in _UNSCORED.items() if state in states}


def _draw_configs(axes: Axes, searched: Searched, places: Sequence[float], alpha: float) -> None:
    """Configs without a score are marked along the foot."""
    placed = list(zip(places, searched.trials, strict=True))
    for state, hollow in (("partial", True), ("complete", False)):
        points = [(at, trial.mean) for at, trial in placed if trial.state == state]
        pen = replace(searched.pen, marker="o", hollow=hollow)
        if points:
            size = 3.2 if hollow else 4.5
            axes.plot(*zip(*points, strict=True), **pen.dots(ms=size, mew=0.8, alpha=alpha))
    for at, trial in placed:
        if trial == searched.best:
            axes.plot(at, trial.mean, **BEST.dots(marker="*", ms=9, mew=0.9, zorder=5))
    for state, (_, pen) in _UNSCORED.items():
        if marks := [at for at, trial in placed if trial.state == state]:
            axes.plot(
                marks, [0.025] * len(marks), transform=axes.get_xaxis_transform(), **pen.dots()
            )
    axes.margins(y=0.12)


def progress_panel(title: str, searched: Searched) -> Panel:
    """Only a config with the seeds that a winner needs counts as the best so far."""
    complete = [trial for trial in searched.trials if trial.complete]
    legend = _config_legend(searched) | ({"best so far": Pen(MUTED)} if complete else {})

    def draw(axes: Axes) -> None:
        numbers = [trial.number for trial in searched.trials]
        if complete:
            better = max if searched.metric.direction == "higher" else min
            best = list(accumulate((trial.mean for trial in complete), better))
            steps = [*(trial.number for trial in complete), numbers[-1]]
            axes.step(steps, [*best, best[-1]], where="post", color=searched.pen.colour, lw=1.1)
        _draw_configs(axes, searched, numbers, alpha=0.8)
        axes.set_xlabel("trial")
        in_whole_numbers(axes.xaxis)
        metric_axis(axes.yaxis, searched.metric)

    return Panel(title, draw, legend, 2.4)


def budget_panel(
    title: str, searches: Sequence[ArmSearch], select: Metric, pens: Mapping[str, Pen]
) -> Panel:
    def draw(axes: Axes) -> None:
        for search in searches:
            scores = search.expected_best
            style = pens[search.arm].line(ms=3.5, markevery=max(1, len(scores) // 6))
            axes.plot(range(1, len(scores) + 1), scores, **style)
        axes.set_xlabel("configs tried")
        in_whole_numbers(axes.xaxis)
        metric_axis(axes.yaxis, select)

    return Panel(title, draw, {search.arm: pens[search.arm] for search in searches}, 2.4)
