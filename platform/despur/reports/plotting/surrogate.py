"""A linear surrogate's fit, and some of its coefficients, for each arm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from despur.reports.plotting.lettering import name_ticks
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import MUTED, Pen


def fit_panel(title: str, r2: Mapping[str, tuple[float, float]], pens: Mapping[str, Pen]) -> Panel:
    """`r2` holds each arm's in-sample and cross-validated values."""

    def draw(axes: Axes) -> None:
        for at, (arm, (seen, held_out)) in enumerate(r2.items()):
            axes.plot([held_out, seen], [at, at], color=pens[arm].colour, lw=0.8)
            axes.plot(seen, at, **replace(pens[arm], hollow=True).dots(ms=6))
            axes.plot(held_out, at, **pens[arm].dots(ms=6))
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set(ylim=(len(r2) - 0.5, -0.5), xlabel="R²: filled cross-validated, open in sample")
        axes.set_xlim(right=1.04)
        name_ticks(axes.yaxis, r2, 16)

    return Panel(title, draw, height=max(2.4, 0.9 + 0.25 * len(r2)))


def coefficient_panel(
    title: str,
    names: Sequence[str],
    by_arm: Mapping[str, Sequence[float]],
    pens: Mapping[str, Pen],
) -> Panel:
    def draw(axes: Axes) -> None:
        for number, (arm, values) in enumerate(by_arm.items()):
            shift = ((number + 0.5) / len(by_arm) - 0.5) * min(0.7, 0.2 * len(by_arm))
            places = [at + shift for at in range(len(names))]
            axes.hlines(places, 0, values, color=pens[arm].colour, lw=0.7, alpha=0.6)
            axes.plot(values, places, **pens[arm].dots())
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="coefficient (centred logits)")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        name_ticks(axes.yaxis, names, 32)

    height = 0.9 + len(names) * max(0.22, 0.06 * len(by_arm))
    return Panel(title, draw, {arm: pens[arm] for arm in by_arm}, max(2.4, height))
