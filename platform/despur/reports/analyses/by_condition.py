"""The winners across a numeric condition, such as the leak rate."""

from collections.abc import Sequence
from typing import Any

from despur.conclusions.comparison import Comparison
from despur.config.space import brief
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.by_condition import Curve, curve_panel, token_alone
from despur.reports.plotting.style import pens
from despur.stats.intervals import Estimate
from despur.storage.manifest import Manifest


def numeric_keys(manifest: Manifest) -> list[str]:
    """The conditions' keys that take several values, all of them numbers."""
    values = {
        key: [c.values[key] for c in manifest.conditions] for key in manifest.conditions[0].values
    }
    return [
        key
        for key, found in values.items()
        if len(set(found)) > 1 and all(type(value) in (int, float) for value in found)
    ]


def curves(manifest: Manifest, comparison: Comparison, key: str, metric: str) -> list[Curve]:
    """One for each combination of the conditions' other keys."""
    found: dict[str, dict[str, dict[float, Estimate]]] = {}
    for facts, condition in zip(manifest.conditions, comparison.conditions, strict=True):
        others = brief({name: value for name, value in facts.values.items() if name != key})
        at = facts.values[key]
        assert isinstance(at, int | float)
        for row in condition.rows:
            if f"{row.split}/{row.metric}" == metric:
                found.setdefault(others, {}).setdefault(row.arm, {})[at] = row.estimate
    leak = (manifest.job.task["name"], key) == ("snli_leak", "task.leak_rate")
    leak &= metric.endswith("/accuracy")
    declared = manifest.metric(metric)
    return [Curve(key, declared, others, points, leak) for others, points in found.items()]


def curve_analysis(
    manifest: Manifest, comparison: Comparison, key: str, metrics: Sequence[str]
) -> Analysis:
    found = [curve for metric in metrics for curve in curves(manifest, comparison, key, metric)]
    rows: list[dict[str, Any]] = [
        {
            "arm": arm,
            "setting": key,
            "at": float(at),
            "others": curve.others,
            "split": curve.metric.name.partition("/")[0],
            "metric": curve.metric.name.partition("/")[2],
            **{name: getattr(point, name) for name in ("n", "mean", "sd", "low", "high", "noise")},
            "confirmed": comparison.confirmed,
            "token_alone": token_alone(at) if curve.leak else None,
        }
        for curve in found
        for arm, points in curve.points.items()
        for at, point in points.items()
    ]
    title = f"{manifest.name}: the winners across {key}, with 95% intervals over "
    title += " or over ".join(sorted({row["noise"] for row in rows if row["sd"]} or {"seeds"}))
    title += "" if comparison.confirmed else " (UNCONFIRMED)"
    panels = [curve_panel(curve, pens(manifest.budgets)) for curve in found]
    return Analysis("curve", title, rows, panels, 2 if len(panels) == 4 else 3)
