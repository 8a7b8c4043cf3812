"""The features' cross-covariance over training, beside the baseline's (DePro, figure 4).

The term logs the squared cross-covariance of a pair of features, summed over k × k Fourier
features. It is shown per entry, so that arms with different multipliers share an axis.

Columns: condition, weights (`learnt` or `uniform`), arm, seed, step, value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from despur.reports.analyses.stored import Analysis
from despur.reports.analyses.training_curves import Points, curves_panel, training_curves
from despur.reports.plotting.style import pens
from despur.reports.tables.formats import titled
from despur.storage.store import SearchKey, Store

CURVES = {
    "uniform": "decorrelation/covariance_uniform",
    "learnt": "decorrelation/covariance_weighted",
}


@dataclass(frozen=True)
class Measured:
    settings: Mapping[str, Any]
    """The decorrelation term's."""
    batch_size: int
    curves: Mapping[str, Mapping[int, Points]]


def measured(store: Store) -> dict[SearchKey, Measured]:
    """The arms whose runs logged it."""
    job, by_search = store.manifest.job, {}
    for search_key in store.search_keys():
        if (runs := training_curves(store, search_key)) and CURVES["uniform"] in runs.curves:
            values, prefix = runs.proposal.values, "method.decorrelation."
            settings = job.arms[search_key.arm].method["decorrelation"] | {
                key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)
            }
            size: Any = values.get("train.batch_size", job.train["batch_size"])
            by_search[search_key] = Measured(settings, size, runs.curves)
    return by_search


def covariance(store: Store, by_search: Mapping[SearchKey, Measured]) -> Analysis:
    manifest = store.manifest
    arm_pens = pens(manifest.budgets)
    rows: list[dict[str, Any]] = []
    panels, notes = [], []
    for condition in (condition.name for condition in manifest.conditions):
        search_keys = [SearchKey(condition, arm) for arm in manifest.budgets]
        here = {key.arm: by_search[key] for key in search_keys if key in by_search}
        for weights, title in (("learnt", "As weighted in training"), ("uniform", "Unweighted")):
            lines = {arm: (arm_pens[arm], _per_entry(m, weights)) for arm, m in here.items()}
            if lines:
                panel = curves_panel(
                    titled(title, condition), lines, label="mean squared cross-covariance"
                )
                panels.append(replace(panel, height=2.7))
            about = {"condition": condition, "weights": weights}
            rows += [
                about | {"arm": arm, "seed": seed, "step": step, "value": value}
                for arm, (_, by_seed) in lines.items()
                for seed, points in by_seed.items()
                for step, value in points
            ]
        if len({_rows_compared(m) for m in here.values()}) > 1:
            notes.append(
                "The arms measure it on different numbers of rows, and fewer rows give a higher "
                "level by chance alone: compare the slopes, not the levels."
            )
    title = f"{manifest.name}: cross-covariance between the encoder's features"
    return Analysis("covariance", title, rows, panels, 2, notes=list(dict.fromkeys(notes)))


def _per_entry(arm: Measured, weights: str) -> dict[int, Points]:
    entries = arm.settings["rff_multiplier"] ** 2
    return {
        seed: [(step, value / entries) for step, value in points]
        for seed, points in arm.curves[CURVES[weights]].items()
    }


def _rows_compared(arm: Measured) -> int:
    remembers = arm.settings["weights"] == "batch" and arm.settings["memory"] > 0
    return 2 * arm.batch_size if remembers else arm.batch_size
