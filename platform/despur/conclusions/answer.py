"""A study's answer, in plain sentences."""

from collections.abc import Mapping, Sequence

from despur.conclusions.verdicts import NO_CLAIM, Row
from despur.metrics.metric import Metric, label, parts
from despur.stats.intervals import Estimate

_SLIGHT_COST = 0.02


def answer(
    conditions: Mapping[str, Sequence[Row]],
    *,
    baseline: str,
    headline: str | None,
    ordinary: str | None,
    confirmed: bool,
    complete: bool,
    on_dev: bool = False,
    remarks: Sequence[str] = (),
) -> str:
    """`conditions` holds each condition's rows, by its name.

    `on_dev` says that the headline also chose the configs. `remarks` are further sentences.
    """
    leading = [(name, row) for name, rows in conditions.items() for row in rows]
    leading = [(name, row) for name, row in leading if row.name == headline]
    compared = [pair for pair in leading if pair[1].difference]
    rivals = sorted((p for p in compared if p[1].verdict != NO_CLAIM), key=lambda p: -p[1].gain)
    if not rivals:
        text = _without_a_comparison(leading, baseline, confirmed, complete)
        return " ".join([f"{text}.", *remarks])

    better = [pair for pair in rivals if pair[1].verdict == "better"]
    worse = [pair for pair in rivals if pair[1].verdict == "worse"]
    condition, row = (better or rivals)[0]
    assert row.difference
    on = label(row.split, row.metric)
    at = f" at {condition}" if len(conditions) > 1 else ""
    gap = _amount(row)
    own = (other for other in conditions[condition] if other.arm == row.arm)
    cost = next((other for other in own if other.name == ordinary != headline), None)
    if better:
        text = f"{row.arm} beats {baseline} on {on}{at} by {_size(row)} {_range(row, named=True)}"
        if len(better) > 1:
            text += f", the largest of {len(better)} gains beyond noise"
        text += _cost(cost, row) if cost else ""
    else:
        who = row.arm if len(rivals) == 1 else f"the nearest, {row.arm}{at},"
        tied = row.difference.flat and row.p == 1
        stands = f"{who} ties with it at every seed" if tied else f"{who} is at {gap}"
        if not confirmed:
            text = f"UNCONFIRMED, so nothing is claimed: against {baseline} on {on}, {stands}"
        elif row.p is None:
            text = f"One seed can't tell: against {baseline} on {on}, {stands}"
        elif on_dev and row.p_corrected is None:
            text = (
                f"Without a test split nothing is claimed: against {baseline} on {on}, which also "
                f"chose the configs, {stands}"
            )
        elif row.verdict == "worse":
            text = f"No arm beats {baseline} on {on}: {who} is worse, at {gap}"
            worse = []
        else:
            text = f"No arm beats {baseline} on {on} beyond noise: {stands}{_why_not(row)}"
        if cost and cost.verdict in ("worse", "looks worse"):
            there = label(cost.split, cost.metric)
            loses = "loses" if cost.verdict == "worse" else "seems to lose"
            text += f"; on {there} it {loses} {_size(cost)} {_range(cost, named=True)}"
    if worse:
        names = [r.arm + (f" at {name}" if len(conditions) > 1 else "") for name, r in worse]
        who = " and ".join(names) if len(names) < 3 else f"{len(names)} others"
        text += f"; {who} {'is' if len(names) == 1 else 'are'} worse than {baseline}"
    harms = [
        (other, f" at {name}" if len(conditions) > 1 else "")
        for name, rows in conditions.items()
        for other in rows
        if other.name == ordinary != headline and other.verdict == "worse" and other is not cost
    ]
    if harms:
        losses = listed([f"{harm.arm}{at} loses {_size(harm)}" for harm, at in harms])
        text += f". On {label(*parts(str(ordinary)))}, {losses}, beyond noise"
    return " ".join([("" if complete else "So far: ") + f"{text}.", *remarks])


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
    if any(row.lost or row.verdict == NO_CLAIM for _, row in leading):
        return "There is no answer, since the runs that ended well would flatter their arm"
    condition, row = leading[0]
    score = row.declared.shown(row.estimate.mean) + "%" * row.declared.is_share
    where = label(row.split, row.metric) + (f" at {condition}" if condition else "")
    where += "" if confirmed else " (UNCONFIRMED)"
    return f"There is nothing to compare: {row.arm} scores {score} on {where}"


def _amount(row: Row) -> str:
    metric, difference = row.declared, row.difference
    assert difference
    text = metric.amount(difference.mean, "+") + " in size" * (metric.direction == "zero")
    if difference.low is None or difference.high is None:
        return text
    if difference.flat:
        return f"{text} with every seed"
    low, high = (metric.shown(end, "+") for end in (difference.low, difference.high))
    return f"{text} (95% interval {low} to {high}, over {difference.noise})"


def _size(row: Row) -> str:
    return row.declared.amount(abs(row.gain))


def _range(row: Row, *, named: bool) -> str:
    """The interval of the difference's size, for one that leaves out zero."""
    found = row.difference
    if found is None or found.low is None or found.high is None or found.flat:
        return "(with every seed)"
    ends = sorted((abs(found.low), abs(found.high)))
    text = " to ".join(row.declared.shown(end) for end in ends)
    return f"(95% interval {text}, over {found.noise})" if named else f"({text})"


def _cost(row: Row, headline: Row) -> str:
    if row.difference is None or headline.difference is None:
        return ""
    on = label(row.split, row.metric)
    if row.verdict not in ("worse", "looks worse", "better", "looks better"):
        amount = _amount(row)
        if _may_be_costly(row.declared, row.difference):
            return f", and the runs can't tell what it costs on {on}, at {amount}"
        return f", with no cost beyond noise on {on}, at {amount}"
    named = row.difference.noise != headline.difference.noise
    opening = "and gains" if row.gain > 0 else "at a cost of"
    return f", {opening} {_size(row)} on {on} {_range(row, named=named)}"


def _may_be_costly(metric: Metric, difference: Estimate) -> bool:
    """An interval that holds zero may hold a large loss too, which mustn't read as no cost."""
    return metric.is_share and (difference.low is None or difference.low < -_SLIGHT_COST)


def _why_not(row: Row) -> str:
    if row.verdict == "looks better":
        if row.p_corrected is None:
            return ", with seeds still to run"
        if row.difference and row.difference.flat:
            return ", and more seeds would settle it"
        return f", which falls short of a claim (corrected p = {row.p_corrected:.3f})"
    if row.detectable is None:
        return ""
    if row.declared.is_share and row.detectable >= 1:
        return ", and with so few seeds any gain could well be missed"
    size = row.declared.amount(row.detectable)
    return f", and a true gain under {size} could well be missed"
