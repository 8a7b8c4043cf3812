"""How a search went, and what a smaller budget would have found."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from matplotlib.axes import Axes

from despur.conclusions.search_review import ArmSearch
from despur.metrics.metric import Metric
from despur.reports.plotting.effects import Searched, config_legend, draw_configs
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import metric_axis
from despur.reports.plotting.style import MUTED, Pen, in_whole_numbers


def progress_panel(title: str, searched: Searched) -> Panel:
    """Only a config with the seeds that a winner needs counts as the best so far."""
    complete = [trial for trial in searched.trials if trial.complete]
    legend = config_legend(searched) | ({"best so far": Pen(MUTED)} if complete else {})

    def draw(axes: Axes) -> None:
        numbers = [trial.number for trial in searched.trials]
        if complete:
            better = max if searched.metric.direction == "higher" else min
            best = list(accumulate((trial.mean for trial in complete), better))
            steps = [*(trial.number for trial in complete), numbers[-1]]
            axes.step(steps, [*best, best[-1]], where="post", color=searched.pen.colour, lw=1.1)
        draw_configs(axes, searched, numbers, alpha=0.8)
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
