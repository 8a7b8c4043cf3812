"""Estimates as text, each marked with the noise that it includes."""

from collections.abc import Sequence

from despur.study import metrics
from despur.study.statistics import LEAST_CLUSTERS, Estimate
from despur.study.verdicts import Row

SEEDS_ONLY = "†"


def mean_and_sd(metric: str, estimate: Estimate) -> str:
    spread = "" if estimate.sd is None else f" ± {metrics.shown(metric, estimate.sd)}"
    return metrics.shown(metric, estimate.mean) + spread


def interval(metric: str, estimate: Estimate, sign: str = "") -> str:
    """`sign` is "+" for a difference."""
    if estimate.low is None or estimate.high is None:
        return ""
    if estimate.flat:
        return "no spread"
    ends = estimate.low, estimate.high
    ends = ends if sign else metrics.possible(metric, *ends)
    text = " to ".join(metrics.shown(metric, end, sign) for end in ends)
    return text + SEEDS_ONLY * (estimate.noise == "seeds")


def noise_note(rows: Sequence[Row]) -> list[str]:
    estimates = [e for row in rows for e in (row.estimate, row.difference) if e and e.n > 1]
    kinds = {estimate.noise for estimate in estimates if not estimate.flat}
    if "seeds and rows" not in kinds:
        note = f"{SEEDS_ONLY} Seed noise only, without the sampling noise of the rows."
        return [f"{note} Differences are paired by seed."] if kinds else []
    note = (
        "Intervals include seed noise and the sampling noise of the rows. Differences are paired "
        "by seed and by row."
    )
    if "seeds" in kinds:
        note += (
            f" {SEEDS_ONLY} Seed noise only: the metric rests on under {LEAST_CLUSTERS} clusters "
            "of rows, or lacks its predictions."
        )
    return [note]
