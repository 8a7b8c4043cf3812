"""Lays panels out in a figure, and gives it as SVG, PDF or PNG.

A panel is as wide as a column of a paper, or a phone. The report gives each a figure of its own.
"""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text

from despur.reports.plotting.lettering import drawable, families, restored, short
from despur.reports.plotting.style import RC, Pen

Format = Literal["svg", "pdf", "png"]

WIDTH = 3.7
"""Inches."""

_LINE = 0.17
# Without a date, the same figure gives the same bytes.
_METADATA: dict[str, Any] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], None]
    """It may write users' text anywhere, but for ticks, which `name_ticks` labels."""
    legend: Mapping[str, Pen] = field(default_factory=dict)
    height: float = 2.6
    width: float = WIDTH


@dataclass(frozen=True)
class Drawn:
    files: dict[Format, bytes]
    width: float
    height_above_legend: float
    """Both in points."""


def render(
    panels: Sequence[Panel], formats: Iterable[Format], *, title: str = "", columns: int = 3
) -> Drawn:
    # The user's own matplotlibrc might send labels through LaTeX.
    with matplotlib.style.context(["default", RC | {"font.family": families()}]):
        figure = _lay_out(panels, title, min(columns, len(panels)))
        files = {}
        for kind in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, metadata=_METADATA[kind])
            content = buffer.getvalue()
            files[kind] = restored(content.decode()).encode() if kind == "svg" else content
        foot = max((legend.get_window_extent().y1 for legend in figure.legends), default=0)
    width, height = figure.get_size_inches()
    return Drawn(files, 72 * width, 72 * (height - foot / figure.dpi) - (2 if foot else 0))


def _lay_out(panels: Sequence[Panel], title: str, columns: int) -> Figure:
    rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
    heights = [max(panel.height for panel in row) for row in rows]
    width = columns * max(panel.width for panel in panels)
    legend = {name: pen for panel in panels for name, pen in panel.legend.items()}
    longest = max((len(drawable(short(name))) for name in legend), default=0)
    legend_columns = max(1, min(len(legend), int(width / (0.5 + 0.068 * longest))))
    heading = textwrap.wrap(drawable(title), int(width * 12))
    height = sum(heights) + _LINE * (math.ceil(len(legend) / legend_columns) + 1.2 * len(heading))

    figure = Figure((width, height))
    FigureCanvasSVG(figure)
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for number, panel in enumerate(panels):
        axes = figure.add_subplot(grid[divmod(number, columns)])
        panel.draw(axes)
        _entitle(axes, panel)
    if heading:
        figure.suptitle("\n".join(heading), x=0.06 / width, ha="left", fontsize=10)
    if legend:
        figure.legend(
            [Line2D([], [], **pen.line()) for pen in legend.values()],
            [short(name) for name in legend],
            loc="outside lower center",
            ncols=legend_columns,
            columnspacing=1.2,
            handletextpad=0.5,
            borderpad=0,
        )
    for text in figure.findobj(Text):
        text.set_text(drawable(text.get_text()))
    # Once here, and not again for each format.
    ConstrainedLayoutEngine().execute(figure)
    return figure


def _entitle(axes: Axes, panel: Panel) -> None:
    # Long names at the left push the axes right, and their title with them.
    indent = max((len(label.get_text()) for label in axes.get_yticklabels()), default=0)
    room = int((panel.width - 0.45 - 0.068 * indent) * 12)
    title = drawable(panel.title)
    if max(map(len, title.split()), default=0) > room:
        # A metric's name breaks after its split, and not in the middle of a word.
        title = title.replace("/", "/ ")
    lines = [line.replace("/ ", "/") for line in textwrap.wrap(title, max(12, room))]
    axes.set_title("\n".join(lines).replace("\n, ", ",\n"))
