"""How a metric moves with each varied setting, over an arm's search runs (DePro, figures 2, 3).

Columns: condition, arm, trial, setting, at (as text), at_number, others_held, oracle, split,
metric, seed, value.
"""

from collections.abc import Sequence
from typing import Any

from despur.conclusions.history import History, split_role
from despur.config.space import written
from despur.metrics.metric import parts
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.effects import Level, Searched, effect_panel, held
from despur.reports.plotting.lettering import short
from despur.reports.plotting.style import pens
from despur.search.selection import leader
from despur.storage.store import SearchKey, Store


def searched(store: Store, search_key: SearchKey, metric: str, *, oracle: bool = False) -> Searched:
    """By the `select` metric the best config is the winner, once there is one."""
    history, manifest = History(store, search_key), store.manifest
    trials = history.trials_by(metric, oracle=oracle)
    best = leader(trials)
    if metric == manifest.select and (choice := history.choice()):
        best = next((trial for trial in trials if trial.proposal == choice.winner), None)
    return Searched(manifest.metric(metric), trials, best, pens(manifest.budgets)[search_key.arm])


def baseline_level(
    store: Store, search_key: SearchKey, metric: str, *, oracle: bool = False
) -> Level | None:
    baseline = store.baseline(search_key.condition)
    other = searched(store, baseline, metric, oracle=oracle)
    if search_key == baseline or other.best is None:
        return None
    return Level(f"best of {baseline.arm}", other.best.mean, other.pen)


def varied(search: Searched) -> list[str]:
    """The settings that have taken more than one value so far."""
    seen: dict[str, set[object]] = {}
    for trial in search.trials:
        for key, value in trial.settings.items():
            seen.setdefault(key, set()).add(value)
    return [key for key, values in seen.items() if len(values) > 1]


def sensitivity(
    store: Store, arms: Sequence[str], keys: Sequence[str], metrics: Sequence[str], oracle: bool
) -> Analysis:
    """With no arms or keys named, of all."""
    rows: list[dict[str, Any]] = []
    panels = []
    on_test = any(split_role(store, parts(name)[0]) != "dev" for name in metrics)
    for search_key in (one for one in store.search_keys() if not arms or one.arm in arms):
        space = store.manifest.space(search_key.arm)
        by_metric = [searched(store, search_key, metric, oracle=oracle) for metric in metrics]
        for key in (key for key in varied(by_metric[0]) if not keys or key in keys):
            for search in by_metric:
                level = baseline_level(store, search_key, search.metric.name, oracle=oracle)
                # A panel that is cut out of the figure still says what it is.
                tested = split_role(store, parts(search.metric.name)[0]) != "dev"
                title = ("ORACLE: " if tested else "") + short(str(search_key), 60)
                panels.append(effect_panel(title, search, key, space[key], level))
                rows += _rows(search_key, search, key, on_test)
    columns = 2 if len(panels) == 4 else 3
    if 1 < len(metrics) <= 4:
        columns = len(metrics)
    title = f"{store.manifest.name}: sensitivity to each setting, as means over search seeds"
    return Analysis("sensitivity", title, rows, panels, columns, on_test)


def _rows(search_key: SearchKey, search: Searched, key: str, oracle: bool) -> list[dict[str, Any]]:
    split, metric = parts(search.metric.name)
    alike = {trial.number for trial in held(search, key)}
    rows = []
    for trial in search.trials:
        if key in trial.settings:
            at = trial.settings[key]
            about = {
                "condition": search_key.condition,
                "arm": search_key.arm,
                "trial": trial.number,
                "setting": key,
                "at": written(at),
                "at_number": float(at) if isinstance(at, int | float) else None,
                "others_held": trial.number in alike,
                "oracle": oracle,
                "split": split,
                "metric": metric,
            }
            rows += [about | {"seed": s, "value": value} for s, value in trial.by_seed.items()]
    return rows
