"""A study's answer, in at most three sentences: what won, what it cost, and how sure that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from despur.conclusions import groups
from despur.conclusions.verdicts import GROUPS_MISSING, NO_CLAIM, WITHIN_NOISE, Row, levels_at
from despur.conclusions.wording import listed, sentences
from despur.metrics.groups import Group, withheld
from despur.metrics.metric import WORST, label
from despur.stats.power import rows_to_tell

_SLIGHT_COST = 0.02
_WORTH_TELLING = 0.05
"""The least gain of a worst group for which the answer says how many rows would show it."""


@dataclass(frozen=True)
class Findings:
    """Those of one condition."""

    name: str
    rows: Sequence[Row]
    control: str | None = None
    against_control: Sequence[Row] = ()
    groups: Sequence[Group] = ()
    """Those of the headline's split."""

    def of(self, arm: str, split: str) -> list[Row]:
        return [row for row in self.rows if (row.arm, row.split) == (arm, split)]

    def row(self, arm: str, name: str | None) -> Row | None:
        return next((row for row in self.rows if (row.arm, row.name) == (arm, name)), None)


def answer(
    conditions: Sequence[Findings],
    *,
    baseline: str,
    headline: str | None,
    ordinary: str | None,
    confirmed: bool,
    complete: bool,
    comparisons: int = 1,
    on_dev: bool = False,
    remarks: Sequence[str] = (),
) -> str:
    """`on_dev` says that the headline also chose the configs. `remarks` end the last sentence."""
    leading = [(found, row) for found in conditions for row in found.rows if row.name == headline]
    unjudged = (NO_CLAIM, GROUPS_MISSING)
    rivals = [(f, row) for f, row in leading if row.difference and row.verdict not in unjudged]
    if not rivals:
        return sentences([_without_a_comparison(leading, baseline, confirmed, complete)], remarks)

    def at(found: Findings) -> str:
        return f" at {found.name}" if len(conditions) > 1 else ""

    found, row = max(rivals, key=lambda pair: (pair[1].verdict == "better", pair[1].gain))
    on, who = label(row.split, row.metric), row.arm + at(found)
    weakness = list(_weakness(found, row, baseline))
    if row.verdict == "better":
        won = f"{row.arm} beats {baseline} on {on}{at(found)} by {_size(row)}"
        if (count := sum(other.verdict == "better" for _, other in rivals)) > 1:
            won += f", the largest of {count} such gains"
    else:
        who = who if len(rivals) == 1 else f"the nearest, {who},"
        won = _without_a_win(row, who, baseline, confirmed=confirmed, on_dev=on_dev)
        won = won[0].lower() + won[1:] if weakness and confirmed else won
    first = [*weakness, won, *_beside_the_control(found, row)]
    first[0] = ("" if complete else "So far: ") + first[0]
    worse = [r.arm + at(f) for f, r in rivals if r.verdict == "worse" and r is not row]
    if worse:
        first.append(f"{listed(worse)} {'is' if len(worse) == 1 else 'are'} worse than {baseline}")

    cost = found.row(row.arm, ordinary) if ordinary != headline else None
    second = [_cost(cost)] if cost and cost.difference else []
    if (agreement := found.row(row.arm, f"{row.split}/agreement")) and agreement is not row:
        changed = agreement.declared.score(1 - agreement.estimate.mean)
        second.append(f"it changes {changed} of the untouched model's decisions")
    if harm := groups.harm(found.groups, found.of(row.arm, row.split)):
        second.insert(0, harm)
    losses = [
        f"{other.arm}{at(one)} loses {_size(other)}"
        for one in conditions
        for other in one.rows
        if other.name == ordinary != headline and other.verdict == "worse" and other is not cost
    ]
    if losses and cost:
        several = f"{len(losses)} other arms have a clear loss"
        second.append(f"{listed(losses) if len(losses) < 3 else several} there")
    third = [*_how_sure(found, row, baseline, comparisons), *remarks]
    return sentences(first, second, third)


def _without_a_comparison(
    leading: Sequence[tuple[Findings, Row]], baseline: str, confirmed: bool, complete: bool
) -> str:
    for found, row in leading:
        if row.verdict == GROUPS_MISSING:
            missing = groups.too_few(withheld(found.groups)[row.metric])
            on = label(row.split, row.metric)
            return f"There is no answer on {on}, since {row.split} has {missing}"
    if not complete:
        return f"There is no answer yet: no arm has been compared with {baseline}"
    if not leading:
        return "There is no answer: no arm has a run that ended well"
    if any(row.lost or row.verdict == NO_CLAIM for _, row in leading):
        return "There is no answer, since the runs that ended well would flatter their arm"
    found, row = leading[0]
    where = label(row.split, row.metric) + (f" at {found.name}" if found.name else "")
    where += "" if confirmed else " (UNCONFIRMED)"
    score = row.declared.score(row.estimate.mean)
    return f"There is nothing to compare: {row.arm} scores {score} on {where}"


def _without_a_win(row: Row, who: str, baseline: str, *, confirmed: bool, on_dev: bool) -> str:
    assert row.difference
    on, tied = label(row.split, row.metric), row.difference.flat and row.p == 1
    stands = f"{who} ties with it at every seed" if tied else f"{who} is at {_amount(row)}"
    if not confirmed:
        return f"UNCONFIRMED, so nothing is claimed: against {baseline} on {on}, {stands}"
    if row.p is None:
        return f"One seed can't tell: against {baseline} on {on}, {stands}"
    if on_dev and row.p_corrected is None:
        return (
            f"Without a test split nothing is claimed: against {baseline} on {on}, which also "
            f"chose the configs, {stands}"
        )
    if row.verdict == "worse":
        return f"No arm beats {baseline} on {on}: {who} is worse, at {_amount(row)}"
    why = f"which is {WITHIN_NOISE}" if row.verdict == WITHIN_NOISE else "short of a claim"
    if tied:
        return f"No arm beats {baseline} on {on}: {stands}"
    return f"No arm beats {baseline} on {on}: {stands}, {why}"


def _weakness(found: Findings, row: Row, baseline: str) -> Iterator[str]:
    """How the baseline does on its worst group."""
    if row.metric == WORST and (worst := groups.worst(found.groups, found.of(baseline, row.split))):
        group, accuracy = worst
        score = accuracy.declared.score(accuracy.estimate.mean)
        yield f"{baseline} gets {score} right in its worst group, the {group.description}"


def _beside_the_control(found: Findings, row: Row) -> Iterator[str]:
    if row.verdict != "better" or not found.against_control:
        return
    moved = "a moved threshold"
    if found.control != "threshold":
        moved += f" ({found.control})"
    ahead = max(found.against_control, key=lambda r: (r.arm == row.arm, r.gain))
    if ahead.arm != row.arm:
        yield f"no method does better than {moved}"
    elif ahead.verdict == "better":
        yield f"it beats {moved} by {_size(ahead)}"
    else:
        yield f"it isn't shown to do better than {moved}, against which it is at {_amount(ahead)}"


def _cost(row: Row) -> str:
    assert row.difference
    on, low = label(row.split, row.metric), row.difference.low
    if row.verdict in ("worse", "looks worse"):
        verb = "costs" if row.verdict == "worse" else "seems to cost"
        return f"it {verb} {_size(row)} on {on}{_interval(row, size=True)}"
    if row.verdict in ("better", "looks better"):
        return f"it costs nothing on {on}, where it is at {_amount(row)}{_interval(row)}"
    # An interval that holds zero may hold a large loss too, which mustn't read as no cost.
    if row.verdict != WITHIN_NOISE or (row.declared.is_share and (low or 0) < -_SLIGHT_COST):
        return f"the runs can't tell what it costs on {on}, at {_amount(row)}{_interval(row)}"
    return f"its cost on {on} is {WITHIN_NOISE}, at {_amount(row)}{_interval(row)}"


def _how_sure(found: Findings, row: Row, baseline: str, comparisons: int) -> Iterator[str]:
    difference, metric = row.difference, row.declared
    if difference is None or difference.low is None or difference.high is None:
        return
    if difference.flat and row.sound_mean is None:
        settles = ", and more seeds would settle it" * (row.verdict == "looks better")
        yield f"the difference was the same with all {difference.n} seeds{settles}"
        return
    ends = row.adjusted or (difference.low, difference.high)
    low, high = (metric.shown(end, "+") for end in metric.possible_difference(*ends))
    over = f"{difference.n} seeds" + " and the choice of rows" * (difference.noise != "seeds")
    text = f"over {over}, the difference on {label(row.split, row.metric)} lies between {low} and "
    text += f"{high} with 95% confidence"
    if row.adjusted and comparisons > 1:
        text += f", allowing for its being the best of {comparisons}"
    elif ends != (difference.low, difference.high):
        text += ", allowing for more seeds to be added"
    yield text
    if row.verdict == "better" and row.sound_mean is None:
        yield "a rare collapse could have been missed"
    if row.verdict in ("better", "worse") or row.p_corrected is None:
        return
    theirs, sizes = found.row(baseline, row.name), [g.rows for g in found.groups if g.counts]
    if row.metric == WORST and all(sizes) and sizes and theirs:
        gain, [level] = max(row.gain, _WORTH_TELLING), levels_at([difference.n], comparisons)
        needed = rows_to_tell(theirs.estimate.mean, gain, level / len(sizes))
        if (least := min(sizes)) < needed:
            yield (
                f"the groups are too small to tell, since a gain of {metric.amount(gain)} takes "
                f"about {needed:,} rows in each, and the smallest has {least:,}"
            )
            return
    if row.detectable is not None:
        hopeless = metric.is_share and row.detectable >= 1
        size = "any gain" if hopeless else f"a true gain under {metric.amount(row.detectable)}"
        yield f"{size} could well be missed"


def _amount(row: Row) -> str:
    assert row.difference
    return row.declared.amount(row.difference.mean, "+") + " in size" * (row.direction == "zero")


def _size(row: Row) -> str:
    return row.declared.amount(abs(row.gain))


def _interval(row: Row, *, size: bool = False) -> str:
    """`size` drops the signs, for an interval that leaves out zero."""
    found = row.difference
    if found is None or found.low is None or found.high is None:
        return ""
    if found.flat:
        return " with every seed"
    low, high = row.declared.possible_difference(found.low, found.high)
    ends = sorted(map(abs, (low, high))) if size else (low, high)
    return f" (95% interval {' to '.join(row.declared.shown(e, '+' * (not size)) for e in ends)})"
