"""The winners' scores across a numeric condition. For `snli_leak`, that is the leak curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from despur.metrics.metric import Metric
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import bar, metric_axis
from despur.reports.plotting.style import MUTED, Pen
from despur.stats.intervals import Estimate

_TOKEN_ALONE = Pen(MUTED, dashes=":")


@dataclass(frozen=True)
class Curve:
    key: str
    metric: Metric
    others: str
    """The values of the conditions' other keys."""
    points: Mapping[str, Mapping[float, Estimate]]
    """By arm, then by the key's value."""
    leak: bool


def token_alone(leak_rate: float) -> float:
    """The accuracy on `train` of answering with the leaked token."""
    return (2 * leak_rate + 1) / 3


def curve_panel(curve: Curve, pens: Mapping[str, Pen]) -> Panel:
    rates = sorted({at for points in curve.points.values() for at in points})
    legend = {arm: pens[arm] for arm in curve.points}
    if curve.leak:
        legend["token alone, on train"] = _TOKEN_ALONE

    def draw(axes: Axes) -> None:
        for arm, points in curve.points.items():
            places, pen = sorted(points), pens[arm]
            axes.plot(places, [points[at].mean for at in places], **pen.line())
            for at, found in points.items():
                if ends := bar(curve.metric, found):
                    axes.vlines(at, *ends, color=pen.colour, lw=1)
        if curve.leak:
            _draw_leak(axes, rates, curve.points.get(next(iter(pens)), {}).get(0))
        elif rates[0] > 0 and rates[-1] / rates[0] >= 50:
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel(curve.key)
        metric_axis(axes.yaxis, curve.metric)

    return Panel(", ".join(filter(None, [curve.metric.name, curve.others])), draw, legend, 2.8)


def _draw_leak(axes: Axes, rates: list[float], unleaked: Estimate | None) -> None:
    ends = [rates[0], rates[-1]]
    axes.plot(ends, [token_alone(rate) for rate in ends], **_TOKEN_ALONE.line())
    label: dict[str, Any] = {
        "color": MUTED,
        "fontsize": 7.5,
        "textcoords": "offset points",
        "ha": "right",
    }
    axes.annotate("(2p + 1) / 3", (ends[1], token_alone(ends[1])), (-12, -4), **label)
    # Past this rate the token alone fits `train` better than the baseline does without a leak.
    if unleaked and ends[0] < (strong := (3 * unleaked.mean - 1) / 2) < ends[1]:
        axes.axvline(strong, color=MUTED, lw=0.6)
        place = axes.get_xaxis_transform()
        axes.annotate(
            f"strong leak from {strong:.2f}", (strong, 0.98), (-3, 0), place, va="top", **label
        )
