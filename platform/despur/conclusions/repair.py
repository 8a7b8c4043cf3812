"""Which arm of a study, if any, has repaired its model."""

from dataclasses import dataclass

from despur.conclusions.comparison import Comparison
from despur.conclusions.controls import is_control
from despur.conclusions.history import History
from despur.conclusions.rows import Row
from despur.config.search_settings import SearchSettings
from despur.metrics.metric import parts
from despur.metrics.names import plain_name
from despur.stats import power
from despur.storage.store import SearchKey, Store

_MOST_SPOILT = 0.1
"""By how much `repair_error` may rise, as it does if doubtful texts lose their flags."""


@dataclass(frozen=True)
class Decision:
    arms: list[str]
    """Those that may be shipped, with the best on dev first."""
    reasons: list[str]
    """Why each other method isn't."""
    was_confirmed: bool
    """Whether any method got as far as its confirm runs."""


def decide(store: Store, comparison: Comparison) -> Decision:
    """A method must beat the untouched model and the controls, within the allowed cost."""
    (condition,), manifest = comparison.conditions, store.manifest
    arms = [a for a in manifest.budgets if a != comparison.baseline]
    faults = {
        arm: _fault(store, comparison, arm)
        for arm in arms
        if not is_control(manifest.job.arms[arm].method)
    }
    sound = [w for w in condition.winners if w.arm in faults and faults[w.arm] is None]
    sound.sort(key=lambda w: manifest.objective.sign * (w.search_score or 0), reverse=True)
    reasons = [f"{arm} {fault}." for arm, fault in faults.items() if fault]
    was_confirmed = any(winner.arm in faults for winner in condition.winners)
    return Decision([winner.arm for winner in sound], reasons, was_confirmed)


def _fault(store: Store, comparison: Comparison, arm: str) -> str | None:
    (condition,), search = comparison.conditions, store.manifest.search
    rows = {row.name: row for row in condition.rows if row.arm == arm}
    if (headline := rows.get(str(comparison.headline))) is None:
        return _why_no_winner(History(store, SearchKey(condition.name, arm)), search)
    if headline.verdict != "better":
        return _unproved(headline)
    leads = [r for r in condition.against_control if (r.arm, r.name) == (arm, headline.name)]
    if any(lead.verdict != "better" for lead in leads):
        return "isn't proved to do better than a moved threshold"
    flips = rows.get(f"{headline.split}/flip_rate")
    # Shrinking all logits would lower the change in probability, and mend nothing.
    if flips and flips.gain <= 0:
        return "doesn't make a listed word change fewer decisions"
    error = rows.get(f"{parts(comparison.select)[0]}/repair_error")
    if error and -error.gain > _MOST_SPOILT:
        return "spoils far more decisions than it mends"
    cost = rows.get(str(search.ordinary))
    if cost and search.max_cost is not None and round(-100 * cost.gain, 9) > search.max_cost:
        lost = f"{-100 * cost.gain:.1f} points of {cost.name}"
        return f"costs {lost} on fresh seeds, and {search.max_cost:g} are allowed"
    return None


def _unproved(headline: Row) -> str:
    said = f"isn't proved to beat the untouched model on {plain_name(headline.metric)}"
    if headline.difference is None or headline.gain <= 0 or not headline.levels:
        return said
    times = power.rows_to_tell(headline.difference, 100, headline.gain, headline.levels[0]) / 100
    if times <= 1:
        return said
    return f"{said}. If its gain is real, about {times:g} times as many rows would prove it"


def _why_no_winner(history: History, search: SearchSettings) -> str:
    floor = history.floor()
    trials = [trial for trial in history.trials() if trial.score is not None]
    if floor is None or search.max_cost is None or not trials:
        return "has no setting that trained well"
    mildest = max(trial.ordinary or 0 for trial in trials)
    cost = search.max_cost + 100 * (floor - mildest)
    return (
        f"costs {cost:.1f} points of {search.ordinary} at its mildest setting, and "
        f"{search.max_cost:g} are allowed. Give more rows, or a higher --max-cost, with a new --out"
    )
