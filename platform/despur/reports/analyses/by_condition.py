"""The winners across a numeric condition, such as the leak rate.

Columns: arm, setting, at, others (the other conditions' values), split, metric, n, mean, sd, low,
high, noise, confirmed, token_alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from despur.conclusions.comparison import Comparison
from despur.config.space import brief
from despur.metrics.metric import Metric, parts
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import bar, metric_axis
from despur.reports.plotting.style import MUTED, Pen, pens
from despur.reports.tables.formats import titled
from despur.stats.intervals import Estimate
from despur.storage.manifest import Manifest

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


def numeric_keys(manifest: Manifest) -> list[str]:
    """The conditions' keys that take several values, all of them numbers."""
    values = {
        key: [c.values[key] for c in manifest.conditions] for key in manifest.conditions[0].values
    }
    return [
        key
        for key, taken in values.items()
        if len(set(taken)) > 1 and all(type(value) in (int, float) for value in taken)
    ]


def curves(manifest: Manifest, comparison: Comparison, key: str, metric: str) -> list[Curve]:
    """One for each combination of the conditions' other keys."""
    by_others: dict[str, dict[str, dict[float, Estimate]]] = {}
    for facts, condition in zip(manifest.conditions, comparison.conditions, strict=True):
        others = brief({name: value for name, value in facts.values.items() if name != key})
        at = facts.values[key]
        assert isinstance(at, int | float)
        for row in condition.rows:
            if row.name == metric:
                by_others.setdefault(others, {}).setdefault(row.arm, {})[at] = row.estimate
    leak = (manifest.job.task["name"], key) == ("snli_leak", "task.leak_rate")
    leak &= metric.endswith("/accuracy")
    declared = manifest.metric(metric)
    return [Curve(key, declared, others, points, leak) for others, points in by_others.items()]


def curve_analysis(
    manifest: Manifest, comparison: Comparison, key: str, metrics: Sequence[str]
) -> Analysis:
    drawn = [curve for metric in metrics for curve in curves(manifest, comparison, key, metric)]
    rows: list[dict[str, Any]] = [
        {
            "arm": arm,
            "setting": key,
            "at": float(at),
            "others": curve.others,
            "split": parts(curve.metric.name)[0],
            "metric": parts(curve.metric.name)[1],
            **{name: getattr(point, name) for name in ("n", "mean", "sd", "low", "high", "noise")},
            "confirmed": comparison.confirmed,
            "token_alone": token_alone(at) if curve.leak else None,
        }
        for curve in drawn
        for arm, points in curve.points.items()
        for at, point in points.items()
    ]
    title = f"{manifest.name}: the winners across {key}, with 95% intervals over "
    title += " or over ".join(sorted({row["noise"] for row in rows if row["sd"]} or {"seeds"}))
    if not comparison.confirmed:
        title += " (UNCONFIRMED)"
    panels = [curve_panel(curve, pens(manifest.budgets)) for curve in drawn]
    return Analysis("curve", title, rows, panels, 2 if len(panels) == 4 else 3)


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
            for at, estimate in points.items():
                if ends := bar(curve.metric, estimate):
                    axes.vlines(at, *ends, color=pen.colour, lw=1)
        if curve.leak:
            _draw_leak(axes, rates, curve.points.get(next(iter(pens)), {}).get(0))
        elif rates[0] > 0 and rates[-1] / rates[0] >= 50:
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel(curve.key)
        metric_axis(axes.yaxis, curve.metric)

    return Panel(titled(curve.metric.name, curve.others), draw, legend, 2.8)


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
