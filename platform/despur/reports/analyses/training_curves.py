"""The curves that a config's runs logged while they trained, and their panel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from despur.conclusions.history import History
from despur.metrics.metric import Metric
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import metric_axis
from despur.reports.plotting.style import Pen, in_whole_numbers
from despur.search.selection import Proposal
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store

Points = Sequence[tuple[int, float]]

MOST_POINTS = 150


@dataclass(frozen=True)
class Curves:
    proposal: Proposal
    curves: Mapping[str, Mapping[int, Points]]
    """By name, then by seed. A run logs no test metric."""


def training_curves(store: Store, search_key: SearchKey) -> Curves | None:
    """The winner's confirm runs. Until there are any, the leading config's search runs."""
    search = History(store, search_key)
    if choice := search.choice():
        proposal, confirming = choice.winner, choice.look.seeds
    else:
        leader = search.leader()
        proposal, confirming = leader.proposal if leader else None, range(0)
    if proposal is None:
        return None
    for seeds in (confirming, store.manifest.seeds):
        curves: dict[str, dict[int, Points]] = {}
        for seed in seeds:
            record = store.whole_record(RunKey(proposal.config_id, seed))
            if record and record.status == "ok":
                for name, points in record.curves.items():
                    curves.setdefault(name, {})[seed] = points
        if curves:
            return Curves(proposal, curves)
    return None


def curves_panel(
    title: str,
    lines: Mapping[str, tuple[Pen, Mapping[int, Points]]],
    *,
    label: str = "",
    metric: Metric | None = None,
) -> Panel:
    """Each line is the mean over seeds, in a band from the least seed to the greatest.

    `lines` holds each one's pen and its points by seed. `metric` is the one shown, if any.
    """

    def draw(axes: Axes) -> None:
        for pen, by_seed in lines.values():
            steps, values = summarised(by_seed)
            if len(steps):
                marks = {"markevery": max(1, len(steps) // 5), "ms": 3.5, "lw": 1.2}
                axes.plot(steps, values.mean(0), **pen.line(**marks))
                if len(lines) <= 6:
                    band = values.min(0), values.max(0)
                    axes.fill_between(steps, *band, color=pen.colour, alpha=0.14, lw=0)
        axes.set(xlabel="step", ylabel=label)
        in_whole_numbers(axes.xaxis)
        if metric:
            metric_axis(axes.yaxis, metric)
        else:
            axes.yaxis.set_major_formatter("{x:.4g}")

    return Panel(title, draw, {name: pen for name, (pen, _) in lines.items()}, 2.3)


def summarised(by_seed: Mapping[int, Points]) -> tuple[np.ndarray, np.ndarray]:
    """The steps that every seed has, and the values (seeds × steps). Long curves are averaged."""
    tables = [dict(points) for points in by_seed.values()]
    steps = np.array(sorted(set.intersection(*map(set, tables))), dtype=float)
    values = np.array([[table[int(step)] for step in steps] for table in tables], dtype=float)
    values[~np.isfinite(values)] = np.nan
    if len(steps) <= MOST_POINTS:
        return steps, values
    groups = np.array_split(np.arange(len(steps)), MOST_POINTS)
    return (
        np.array([steps[group].mean() for group in groups]),
        np.stack([values[:, group].mean(1) for group in groups], 1),
    )
