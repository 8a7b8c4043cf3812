"""Whether a study has repaired its model, and what the repair does to the test rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from despur.conclusions.comparison import Comparison
from despur.conclusions.controls import is_control
from despur.metrics.metric import parts
from despur.metrics.names import plain_name
from despur.storage.predictions import read_predictions, read_rows
from despur.storage.records import RunKey
from despur.storage.store import Store

_MOST_SPOILT = 0.1
"""By how much `repair_error` may rise. Where flags are rare, losing all of them costs little
agreement."""


@dataclass(frozen=True)
class Decision:
    arm: str | None
    """The arm to ship, if there is one."""
    reasons: list[str]
    """Why each other method isn't."""


def decide(store: Store, comparison: Comparison) -> Decision:
    """A method must beat the untouched model and the controls, within the allowed cost.

    Of several that do, the one that was best on dev is taken.
    """
    (condition,), manifest = comparison.conditions, store.manifest
    arms = [a for a in manifest.budgets if a != comparison.baseline]
    faults = {
        arm: _fault(store, comparison, arm)
        for arm in arms
        if not is_control(manifest.job.arms[arm].method)
    }
    sound = [w for w in condition.winners if w.arm in faults and faults[w.arm] is None]
    best = max(sound, key=lambda w: manifest.objective.sign * (w.search_score or 0), default=None)
    reasons = [f"{arm} {fault}." for arm, fault in faults.items() if fault]
    return Decision(best.arm if best else None, reasons)


def _fault(store: Store, comparison: Comparison, arm: str) -> str | None:
    (condition,), search = comparison.conditions, store.manifest.search
    rows = {row.name: row for row in condition.rows if row.arm == arm}
    if (headline := rows.get(str(comparison.headline))) is None:
        return "has no setting that trained well and stayed within the allowed cost"
    if headline.verdict != "better":
        return f"isn't proved to beat the untouched model on {plain_name(headline.metric)}"
    leads = [r for r in condition.against_control if (r.arm, r.name) == (arm, headline.name)]
    if any(lead.verdict != "better" for lead in leads):
        return "isn't proved to do better than a moved threshold"
    error = rows.get(f"{parts(comparison.select)[0]}/repair_error")
    if error and -error.gain > _MOST_SPOILT:
        return "spoils far more decisions than it mends"
    cost = rows.get(str(search.ordinary))
    if cost and search.max_cost is not None and round(-100 * cost.gain, 9) > search.max_cost:
        lost = f"{-100 * cost.gain:.1f} points of {cost.name}"
        return f"costs {lost} on fresh seeds, and {search.max_cost:g} are allowed"
    return None


def changes(
    store: Store, comparison: Comparison, run: RunKey, positive: str | None
) -> Iterator[str]:
    """What one run's model decides otherwise than the untouched one, on the headline's split."""
    (condition,), split = comparison.conditions, parts(str(comparison.headline))[0]
    untouched = next(w for w in condition.winners if w.arm == comparison.baseline)
    before_n = _decisions(store, RunKey(untouched.config_id, run.seed), split)
    after_n = _decisions(store, run, split)
    rows = read_rows(store.folder.path, store.manifest.conditions[0].splits[split].fingerprint)
    if rows is None or not len(before_n) == len(after_n) == len(rows):
        return
    labels_n = np.array(rows["answer"].to_pylist())
    if positive is None:
        yield f"Of {len(rows):,} {split} rows, {np.sum(before_n != after_n):,} change their class."
    else:
        flagged_n = before_n == positive
        lost_n, gained_n = flagged_n & (after_n != positive), ~flagged_n & (after_n == positive)
        yield (
            f"Of {len(rows):,} {split} rows, the old model flags {flagged_n.sum():,} as "
            f"{positive}. The new one no longer flags {lost_n.sum():,} of those, and newly flags "
            f"{gained_n.sum():,}."
        )
        if labels_n[0] and lost_n.any():
            real = np.sum(labels_n[lost_n] == positive)
            yield f"By your labels, {real:,} of the {lost_n.sum():,} should have stayed flagged."
    if not labels_n[0]:
        yield (
            "Without labels, nobody can tell which of these changes are right. A listed word can "
            "be what makes a text deserve its label, so check some labelled rows that have one."
        )


def _decisions(store: Store, run: RunKey, split: str) -> np.ndarray:
    table = read_predictions(store.folder.path, run)
    rows = [] if table is None else table.to_pylist()
    return np.array([row["prediction"] for row in rows if row["split"] == split])
