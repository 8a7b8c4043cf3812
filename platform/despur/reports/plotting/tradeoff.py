"""In-distribution accuracy on the x axis, against shifted accuracy on the y axis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from despur.conclusions.rows import Row
from despur.conclusions.search_review import ArmSearch
from despur.metrics.evaluator import Floats
from despur.metrics.metric import Metric
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import bar, metric_axis
from despur.reports.plotting.style import MUTED, Pen

_THRESHOLDS = Pen(MUTED, dashes="--")


def winners_panel(
    title: str,
    pairs: Sequence[tuple[Row, Row]],
    pens: Mapping[str, Pen],
    thresholds: Floats | None = None,
) -> Panel:
    """Each pair is one arm's row for the x axis, and its row for the y axis.

    `thresholds` holds the x and the y of the baseline at each threshold.
    """

    def draw(axes: Axes) -> None:
        for x_row, y_row in pairs:
            pen, x, y = pens[y_row.arm], x_row.estimate, y_row.estimate
            seeds = [seed for seed in y_row.by_seed if seed in x_row.by_seed]
            points = [x_row.by_seed[s] for s in seeds], [y_row.by_seed[s] for s in seeds]
            axes.plot(*points, **pen.dots(ms=3.2, alpha=0.5, mew=0))
            if ends := bar(x_row.declared, x):
                axes.hlines(y.mean, *ends, color=pen.colour, lw=0.9)
            if ends := bar(y_row.declared, y):
                axes.vlines(x.mean, *ends, color=pen.colour, lw=0.9)
            axes.plot(x.mean, y.mean, **pen.dots(ms=7.5, mec="white", mew=0.7, zorder=4))
        if thresholds is not None:
            # Its far ends, where nearly all rows get one class, would crowd the winners together.
            left = min(axes.get_xlim()[0], thresholds[0, thresholds[1].argmax()] - 0.03)
            near = (thresholds[0] >= left) & (thresholds[1] >= axes.get_ylim()[0])
            axes.plot(*thresholds[:, near], **_THRESHOLDS.line(lw=1.2, zorder=2))
        metric_axis(axes.xaxis, pairs[0][0].declared)
        metric_axis(axes.yaxis, pairs[0][1].declared)

    legend = {y_row.arm: replace(pens[y_row.arm], dashes="none") for _, y_row in pairs}
    if thresholds is not None:
        legend["the baseline at every threshold"] = _THRESHOLDS
    return Panel(title, draw, legend, 2.9)


def configs_panel(
    title: str,
    searches: Sequence[ArmSearch],
    select: Metric,
    pens: Mapping[str, Pen],
) -> Panel:
    """Every config's search scores, with a line along each arm's Pareto front."""
    legend = {search.arm: replace(pens[search.arm], dashes="none") for search in searches}
    legend["Pareto front"] = Pen(MUTED)
    if any(trial.seeds < trial.all_seeds for search in searches for trial in search.tried):
        legend["fewer seeds"] = Pen(MUTED, "o", "none", hollow=True)
    floors = {search.floor for search in searches if search.floor is not None}
    if floors:
        legend["the constraint"] = Pen(MUTED, dashes=":")

    def draw(axes: Axes) -> None:
        for search in searches:
            pen, trials = pens[search.arm], search.tried
            for state in ("partial", "complete"):
                if points := [(t.ordinary, t.value) for t in trials if t.state == state]:
                    dot = replace(pen, hollow=state == "partial")
                    axes.plot(*zip(*points, strict=True), **dot.dots(ms=3.8, mew=0.7, alpha=0.75))
            if front := sorted((t.ordinary, t.value) for t in trials if t.number in search.front):
                axes.plot(
                    *zip(*front, strict=True), color=pen.colour, lw=1.1, drawstyle="steps-pre"
                )
        for floor in floors:
            axes.axvline(floor, color=MUTED, linestyle=":", lw=1.2)
        metric_axis(axes.xaxis, Metric(searches[0].ordinary or "", "higher"))
        metric_axis(axes.yaxis, select)

    return Panel(title, draw, legend, 2.9)
