"""Estimates as text, each marked with the noise that it includes."""

from collections.abc import Sequence

from despur.conclusions.rows import Row
from despur.metrics.metric import Metric
from despur.stats.intervals import Estimate

SEEDS_ONLY = "†"


def mean_and_sd(metric: Metric, estimate: Estimate) -> str:
    spread = "" if estimate.sd is None else f" ± {metric.shown(estimate.sd)}"
    return metric.shown(estimate.mean) + spread


def interval(metric: Metric, estimate: Estimate, sign: str = "") -> str:
    """`sign` is "+" for a difference."""
    if estimate.low is None or estimate.high is None:
        return ""
    if estimate.flat:
        return "no spread"
    text = span(metric, estimate.low, estimate.high, sign)
    return text + SEEDS_ONLY if estimate.noise == "seeds" else text


def span(metric: Metric, low: float, high: float, sign: str = "") -> str:
    return f"{metric.shown(low, sign)} to {metric.shown(high, sign)}"


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def noise_note(rows: Sequence[Row]) -> list[str]:
    estimates = [e for row in rows for e in (row.estimate, row.difference) if e and e.n > 1]
    kinds = {estimate.noise for estimate in estimates if not estimate.flat}
    if "seeds and rows" not in kinds:
        note = f"{SEEDS_ONLY} Seed noise only, without the sampling noise of the rows."
        return [note] if kinds else []
    note = "Intervals include the noise of the seeds and of the rows."
    if "seeds" in kinds:
        note += (
            f" {SEEDS_ONLY} Seed noise only: the metric rests on too few clusters of rows, or "
            "lacks its predictions."
        )
    return [note]
