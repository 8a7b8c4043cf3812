"""The clauses that qualify an answer: what the arm costs, and what the rows can't tell."""

from collections.abc import Iterator

from despur.conclusions import groups
from despur.conclusions.controls import guess
from despur.conclusions.findings import Findings, Question
from despur.conclusions.rows import WITHIN_NOISE, Row
from despur.metrics.measures import OF_GROUPS
from despur.metrics.names import plain_name_on
from despur.stats import power

_SLIGHT_COST = 0.02
_WORTH_TELLING = 0.05
"""For a smaller gain, the answer says how many rows would prove one of this size."""


def pressing(findings: Findings, row: Row, question: Question) -> Iterator[str]:
    """What a reader must know before using the arm of `row`, which is on the headline."""
    if harm := groups.harm(findings.groups, findings.of(row.arm, row.split)):
        yield harm
    yield from _lost_flags(findings, row)
    guessed = guess(row.metric, findings.classes)
    if row.verdict == "better" and guessed and row.estimate.mean <= guessed < 1:
        yield "guessing would score as well"
    shortage = _too_few_rows(findings, row)
    if shortage and row.verdict != "better":
        yield shortage
    if (cost := _cost_row(findings, row, question)) and _is_loss(cost):
        yield _changed_decisions(findings, cost) if cost.metric == "agreement" else _cost(cost)
    # The arm may be used as it is, so its cost comes before the rows for a further claim.
    if shortage and row.verdict == "better":
        yield shortage


def further(findings: Findings, row: Row, question: Question) -> Iterator[str]:
    """What is said only if there is room, since the table has it too."""
    agreement = findings.row(row.arm, f"{row.split}/agreement")
    cost = _cost_row(findings, row, question)
    is_pressing = cost is not None and cost is agreement and _is_loss(cost)
    if agreement and agreement is not row and not is_pressing:
        yield _changed_decisions(findings, agreement)
    if cost and cost is not agreement and not _is_loss(cost):
        yield _cost(cost)
    if row.verdict == "better":
        yield from _least_gain(row)
    elif row.verdict != "worse" and not _too_few_rows(findings, row):
        yield from _missed_gain(row)


def _lost_flags(findings: Findings, row: Row) -> Iterator[str]:
    """A repair of words can lose the rows that those words rightly got flagged."""
    kept = findings.row(row.arm, f"{row.split}/flags_kept")
    if kept is None or not findings.row(row.arm, f"{row.split}/flip_rate"):
        return
    lost = f"{kept.declared.score(1 - kept.estimate.mean)} of the flagged rows lose their flag"
    if kept.estimate.mean == 1:
        yield "every flagged row is still flagged"
    elif findings.row(row.arm, f"{row.split}/accuracy"):
        yield lost
    else:
        yield f"{lost}, rightly or not"


def _changed_decisions(findings: Findings, agreement: Row) -> str:
    changed = agreement.declared.score(1 - agreement.estimate.mean)
    if findings.row(agreement.arm, f"{agreement.split}/flip_rate"):
        return f"{changed} of the decisions on rows without a listed word change"
    return f"{changed} of the untouched model's decisions change"


def _cost_row(findings: Findings, row: Row, question: Question) -> Row | None:
    cost = findings.row(row.arm, question.ordinary)
    return cost if cost and cost.difference and cost is not row else None


def _is_loss(cost: Row) -> bool:
    return cost.verdict in ("worse", "looks worse")


def _cost(cost: Row) -> str:
    assert cost.difference
    name, size = plain_name_on(cost.split, cost.metric), cost.declared.amount(abs(cost.gain))
    moves = "rises" if cost.difference.mean > 0 else "falls"
    if cost.verdict != WITHIN_NOISE:
        return f"{name} {moves} by {size}"
    # An interval that holds zero may hold a large loss too, which mustn't read as no cost.
    ends = (cost.difference.low or 0, cost.difference.high or 0)
    if cost.declared.is_share and min(cost.declared.sign * end for end in ends) < -_SLIGHT_COST:
        return f"the runs can't tell if {name} suffers"
    return f"{name} holds steady"


def _too_few_rows(findings: Findings, row: Row) -> str | None:
    """For the first claim that is still open: against the baseline, or else the controls."""
    lead = findings.lead_over_controls(row) if row.verdict == "better" else row
    if lead is None or not lead.is_undecided or not lead.declared.is_share:
        return None
    if lead.difference is None or not lead.levels:
        return None
    gain = max(lead.gain, _WORTH_TELLING)
    sizes = [group.rows for group in findings.groups if group.counts]
    if row.metric.partition("/")[0] in OF_GROUPS and sizes:
        holder, rows = "the smallest group", min(sizes)
    else:
        holder, rows = f"the {row.split.replace('_', ' ')} split", findings.split_rows
    needed = power.rows_to_tell(lead.difference, rows, gain, lead.levels[0])
    if needed <= rows:
        return None
    goal = f"a gain of {100 * gain:.0f} points"
    if lead is not row:
        goal = f"a lead of {100 * gain:.0f} points over the controls"
    return f"proving {goal} would take about {needed:,} rows in {holder}, which has {rows:,}"


def _least_gain(row: Row) -> Iterator[str]:
    if row.adjusted is None:
        return
    least = min(row.declared.sign * end for end in row.adjusted)
    if least > 0:
        yield f"the true gain is very likely {row.declared.amount(least)} or more"


def _missed_gain(row: Row) -> Iterator[str]:
    if row.difference and row.difference.flat and row.verdict == "looks better":
        yield "more seeds would settle it"
    elif row.detectable is not None and row.declared.is_share and row.detectable >= 1:
        yield "there are too few seeds to prove any gain"
    elif row.declared.is_share and row.adjusted == (-1, 1):
        # A worst group's interval allows for every group, and `detectable` only for the lowest.
        yield "there are too few seeds or rows to prove any gain"
    elif row.detectable is not None:
        yield f"a true gain under {row.declared.amount(row.detectable)} could have been missed"
