"""A study's answer, in one plain sentence."""

from collections.abc import Mapping, Sequence

from despur.study import metrics
from despur.study.statistics import Estimate
from despur.study.verdicts import Row

_SLIGHT_COST = 0.02


def answer(
    conditions: Mapping[str, Sequence[Row]],
    *,
    baseline: str,
    headline: str | None,
    ordinary: str | None,
    confirmed: bool,
    complete: bool,
    caveats: Sequence[str] = (),
) -> str:
    """`conditions` holds each condition's rows, by its name."""
    leading = [(name, row) for name, rows in conditions.items() for row in rows]
    leading = [(name, row) for name, row in leading if row.name == headline]
    rivals = sorted((pair for pair in leading if pair[1].difference), key=lambda p: -p[1].gain)
    aside = f"; note that {' and '.join(caveats)}" if caveats else ""
    if not rivals:
        return _without_a_comparison(leading, baseline, confirmed, complete) + aside + "."

    better = [pair for pair in rivals if pair[1].verdict == "better"]
    worse = [pair for pair in rivals if pair[1].verdict == "worse"]
    condition, row = (better or rivals)[0]
    assert row.difference
    on = metrics.label(row.split, row.metric)
    at = f" at {condition}" if len(conditions) > 1 else ""
    gap = _amount(row.metric, row.difference)
    own = (other for other in conditions[condition] if other.arm == row.arm)
    cost = next((other for other in own if other.name == ordinary != headline), None)
    if better:
        text = f"{row.arm} beats {baseline} on {on}{at} by {_size(row)} {_range(row, named=True)}"
        if len(better) > 1:
            text += f", the largest of {len(better)} gains beyond noise"
        text += _cost(cost, row) if cost else ""
    else:
        who = row.arm if len(rivals) == 1 else f"the best, {row.arm}{at},"
        tied = row.difference.flat and row.p == 1
        stands = f"{who} ties with it at every seed" if tied else f"{who} is at {gap}"
        if not confirmed:
            text = f"UNCONFIRMED, so nothing is claimed: against {baseline} on {on}, {stands}"
        elif row.p is None:
            text = f"One seed can't tell: against {baseline} on {on}, {stands}"
        elif row.verdict == "worse":
            text = f"No arm beats {baseline} on {on}: {who} is worse, at {gap}"
            worse = []
        else:
            text = f"No arm beats {baseline} on {on} beyond noise: {stands}{_why_not(row)}"
        if cost and cost.verdict in ("worse", "looks worse"):
            there = metrics.label(cost.split, cost.metric)
            text += f"; on {there} it loses {_size(cost)} {_range(cost, named=True)}"
    if worse:
        names = [r.arm + (f" at {name}" if len(conditions) > 1 else "") for name, r in worse]
        who = " and ".join(names) if len(names) < 3 else f"{len(names)} others"
        text += f"; {who} {'is' if len(names) == 1 else 'are'} worse than {baseline}"
    return ("" if complete else "So far: ") + text + aside + "."


def listed(names: Sequence[str]) -> str:
    """Of more than four, the first three and a count."""
    *first, last = names if len(names) < 5 else [*names[:3], f"{len(names) - 3} others"]
    return f"{', '.join(first)} and {last}" if first else last


def _without_a_comparison(
    leading: Sequence[tuple[str, Row]], baseline: str, confirmed: bool, complete: bool
) -> str:
    if not complete:
        return f"There is no answer yet: no arm has been compared with {baseline}"
    if not leading:
        return "There is no answer: no arm has a run that ended well"
    condition, row = leading[0]
    score = metrics.shown(row.metric, row.estimate.mean) + "%" * metrics.is_share(row.metric)
    where = metrics.label(row.split, row.metric) + (f" at {condition}" if condition else "")
    where += "" if confirmed else " (UNCONFIRMED)"
    return f"There is nothing to compare: {row.arm} scores {score} on {where}"


def _amount(metric: str, difference: Estimate) -> str:
    text = metrics.shown(metric, difference.mean, "+") + " points" * metrics.is_share(metric)
    text += " in size" * metrics.nearer_zero(metric)
    if difference.low is None or difference.high is None:
        return text
    if difference.flat:
        return f"{text} with every seed"
    low, high = (metrics.shown(metric, end, "+") for end in (difference.low, difference.high))
    return f"{text} (95% interval {low} to {high}, over {difference.noise})"


def _size(row: Row) -> str:
    return metrics.shown(row.metric, abs(row.gain)) + " points" * metrics.is_share(row.metric)


def _range(row: Row, *, named: bool) -> str:
    """The interval of the difference's size, for one that leaves out zero."""
    found = row.difference
    if found is None or found.low is None or found.high is None or found.flat:
        return "(with every seed)"
    ends = sorted((abs(found.low), abs(found.high)))
    text = " to ".join(metrics.shown(row.metric, end) for end in ends)
    return f"(95% interval {text}, over {found.noise})" if named else f"({text})"


def _cost(row: Row, headline: Row) -> str:
    if row.difference is None or headline.difference is None:
        return ""
    on = metrics.label(row.split, row.metric)
    if row.verdict not in ("worse", "looks worse", "better", "looks better"):
        amount = _amount(row.metric, row.difference)
        if _may_be_costly(row.metric, row.difference):
            return f", and the runs can't tell what it costs on {on}, at {amount}"
        return f", with no cost beyond noise on {on}, at {amount}"
    named = row.difference.noise != headline.difference.noise
    opening = "and gains" if row.gain > 0 else "at a cost of"
    return f", {opening} {_size(row)} on {on} {_range(row, named=named)}"


def _may_be_costly(metric: str, difference: Estimate) -> bool:
    """An interval that holds zero may hold a large loss too, which mustn't read as no cost."""
    return metrics.is_share(metric) and (difference.low is None or difference.low < -_SLIGHT_COST)


def _why_not(row: Row) -> str:
    if row.verdict == "looks better":
        if row.p_corrected is None:
            return ", with seeds still to run"
        if row.difference and row.difference.flat:
            return ", and more seeds would settle it"
        return f", which falls short of a claim (corrected p = {row.p_corrected:.3f})"
    if row.detectable is None:
        return ""
    if metrics.is_share(row.metric) and row.detectable >= 1:
        return ", and with so few seeds any gain could well be missed"
    size = metrics.shown(row.metric, row.detectable) + " points" * metrics.is_share(row.metric)
    return f", and a true gain under {size} could well be missed"
