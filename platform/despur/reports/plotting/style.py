"""How every figure looks: one pen per arm, quiet axes, and numbers in percent."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

INK, MUTED, FAINT = "#22262b", "#69707a", "#e6e8eb"

_OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_TOL_MUTED = ("#882255", "#332288", "#999933", "#44aa99", "#aa4499", "#117733")
# No palette keeps a dozen colours apart for every reader, so the marker and the dashes differ too.
_COLOURS = _OKABE_ITO + _TOL_MUTED
_MARKERS = "sD^vPX<>p*h"
_DASHES = ("-", "--", "-.")

RC: dict[str, Any] = {
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#b9bec5",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": "#b9bec5",
    "ytick.color": "#b9bec5",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "figure.dpi": 72,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "despur",
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Pen:
    colour: str
    marker: str = "none"
    dashes: str = "-"
    hollow: bool = False

    def line(self, **changes: Any) -> dict[str, Any]:
        """Arguments for `Axes.plot`."""
        return {
            "color": self.colour,
            "marker": self.marker,
            "linestyle": self.dashes,
            "markerfacecolor": "white" if self.hollow else self.colour,
        } | changes

    def dots(self, **changes: Any) -> dict[str, Any]:
        return self.line(linestyle="none") | changes


def pens(arms: Iterable[str]) -> dict[str, Pen]:
    """Give it all of a study's arms, so that each has the same pen in every figure."""
    baseline, *others = arms
    return {baseline: Pen("#4d535b", "o")} | {
        arm: Pen(_COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)], _DASHES[i // 6 % 3])
        for i, arm in enumerate(others)
    }


def in_percent(axis: Axis, *, signed: bool = False, unit: str = "") -> None:
    def written(value: float, _: int) -> str:
        shown = round(100 * value, 8) + 0.0
        return f"{shown:{'+' if signed and shown else ''}g}{unit}".replace("-", "−")

    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(FuncFormatter(written))


def in_whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
