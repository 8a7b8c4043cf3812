"""The winners' occupation bias B(o), as data and a figure."""

from collections.abc import Mapping
from functools import partial

from despur.conclusions.comparison import Comparison
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.occupations import draw_biases
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import Pen
from despur.tasks.coreference.occupation_bias import PREFIX, SPLIT
from despur.tasks.coreference.winobias import PERCENT_WOMEN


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
        if own := [row for row in rows if row["condition"] == condition.name]:
            legend = {arm: pen for arm, pen in pens.items() if any(r["arm"] == arm for r in own)}
            draw = partial(draw_biases, own, legend)
            panels.append(Panel(condition.name, draw, legend, height=6.8, width=4.6))
    title = "Occupation bias B(o), with 95% intervals"
    if not comparison.confirmed:
        title += " (unconfirmed)"
    return Analysis(SPLIT, title, rows, panels)
