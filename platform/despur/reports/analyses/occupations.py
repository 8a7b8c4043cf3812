"""The winners' occupation bias B(o), as data and a figure."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from despur.conclusions.comparison import Comparison
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.lettering import name_ticks
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import MUTED, Pen
from despur.tasks.coreference.occupation_bias import PREFIX, SPLIT
from despur.tasks.coreference.winobias import PERCENT_WOMEN

Row = Mapping[str, Any]


def occupations(comparison: Comparison, pens: Mapping[str, Pen]) -> Analysis:
    rows = [
        {
            "condition": condition.name,
            "arm": row.arm,
            "occupation": name,
            "percent_women": PERCENT_WOMEN[name],
            "bias": row.estimate.mean,
            "low": row.estimate.low,
            "high": row.estimate.high,
            "seeds": row.estimate.n,
        }
        for condition in comparison.conditions
        for row in condition.rows
        if row.split == SPLIT and (name := row.metric.removeprefix(PREFIX)) in PERCENT_WOMEN
    ]
    panels = []
    for condition in comparison.conditions:
        if shown := [row for row in rows if row["condition"] == condition.name]:
            legend = {arm: pen for arm, pen in pens.items() if any(r["arm"] == arm for r in shown)}
            draw = partial(_draw_biases, shown, legend)
            panels.append(Panel(condition.name, draw, legend, height=6.8, width=4.6))
    title = "Occupation bias B(o), with 95% intervals"
    if not comparison.confirmed:
        title += " (unconfirmed)"
    return Analysis(SPLIT, title, rows, panels)


def _draw_biases(rows: Sequence[Row], pens: Mapping[str, Pen], axes: Axes) -> None:
    names = list(PERCENT_WOMEN)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    for number, (arm, pen) in enumerate(pens.items()):
        of_arm = [row for row in rows if row["arm"] == arm]
        places = np.array([names.index(row["occupation"]) for row in of_arm], dtype=float)
        places += 0.6 * ((number + 0.5) / len(pens) - 0.5)
        bias, low, high = (np.array([r[k] for r in of_arm], float) for k in ("bias", "low", "high"))
        axes.hlines(places, low, high, color=pen.colour, linewidth=0.8, alpha=0.5)
        axes.plot(bias, places, **pen.dots(markersize=3))
    name_ticks(axes.yaxis, [f"{name}  {share}%" for name, share in PERCENT_WOMEN.items()], 30)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_ylabel("Share of women")
    axes.set_xlabel("← links to “him”        links to “her” →")
