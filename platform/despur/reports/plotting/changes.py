"""Before and after, for each word or group: the chart with which a page opens."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from despur.conclusions.wording import percent
from despur.reports.plotting.lettering import name_ticks
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import INK, MUTED, Pen, in_percent

MOST_CHANGES = 12

_BEFORE = Pen("#4d535b", "o", "none", hollow=True)
_WIDTH, _LINE, _LONGEST_NAME = 7.2, 0.25, 52


@dataclass(frozen=True)
class Change:
    """Two shares."""

    name: str
    before: float
    after: float
    interval: tuple[float, float] | None = None
    """Of `after`."""
    is_reference: bool = False
    """It is there for comparison, and is drawn in grey."""


def changes_panel(
    title: str, changes: Sequence[Change], before: str, after: str, colour: str = "#0072b2"
) -> Panel:
    """`before` and `after` say what the two marks stand for."""

    def draw(axes: Axes) -> None:
        for at, change in enumerate(changes):
            ink = MUTED if change.is_reference else colour
            if change.interval is not None:
                axes.hlines(at, *change.interval, color=ink, alpha=0.18, lw=9)
            axes.hlines(at, change.before, change.after, color=ink, lw=1.2)
            axes.plot(change.before, at, **_BEFORE.dots(ms=7))
            axes.plot(change.after, at, **Pen(ink, "o").dots(ms=5.5))
        axes.set_ylim(len(changes) - 0.4, -0.6)
        name_ticks(axes.yaxis, [change.name for change in changes], _LONGEST_NAME)
        widest = max(0.02, axes.dataLim.x1)
        end = 1.0 if widest > 0.5 else 1.1 * widest
        axes.set_xlim(-0.02 * end, 1.02 * end)
        in_percent(axes.xaxis, unit="%")
        figures = axes.secondary_yaxis("right")
        figures.set_yticks(range(len(changes)), [_figures(change) for change in changes], color=INK)
        figures.tick_params(length=0)
        figures.spines["right"].set_visible(False)

    legend = {before: _BEFORE, after: Pen(colour, "o", "none")}
    return Panel(title, draw, legend, height=0.75 + _LINE * len(changes), width=_WIDTH)


def _figures(change: Change) -> str:
    return f"{percent(change.before)} → {percent(change.after)}"
