"""A study's answer in three sentences: the verdict, the figures, and what qualifies them."""

from collections.abc import Sequence
from dataclasses import dataclass

from despur.conclusions import caveats, groups
from despur.conclusions.findings import Findings, Question, Remarks
from despur.conclusions.rows import GROUPS_MISSING, NO_CLAIM, Row
from despur.conclusions.wording import sentence, side_by_side
from despur.metrics.measures import withheld
from despur.metrics.metric import WORST
from despur.metrics.names import plain_name_on

_CLAUSES, _MOST_CLAUSES = 2, 3
"""The last sentence has room for two clauses, or for three if one of them is grave."""


@dataclass(frozen=True)
class Answer:
    text: str
    cautions: list[str]
    """What a reader must know too, and found no room."""


def answer(conditions: Sequence[Findings], question: Question, remarks: Remarks) -> Answer:
    if (chosen := subject(conditions, question.headline)) is None:
        leading = [(c, row) for c in conditions for row in c.rows if row.name == question.headline]
        verdict = _without_a_comparison(leading, question, complete=remarks.complete)
        return _joined(verdict, [], remarks)

    findings, row = chosen
    verdict = _verdict(findings, row, question)
    if not remarks.complete:
        verdict = f"So far: {verdict}"
    where = f" at {findings.name}" if len(conditions) > 1 else ""
    return _joined(
        verdict,
        [_figures(findings, row, question.baseline, where)],
        remarks,
        pressing=[*caveats.pressing(findings, row, question)],
        further=[*caveats.further(findings, row, question)],
    )


def subject(conditions: Sequence[Findings], headline: str | None) -> tuple[Findings, Row] | None:
    """The answer is about the arm of which most is proved. None if no arm has been compared."""
    rivals = [
        (findings, row)
        for findings in conditions
        for row in findings.rows
        if row.name == headline and row.difference and row.verdict not in (NO_CLAIM, GROUPS_MISSING)
    ]
    return max(rivals, key=lambda pair: _standing(*pair), default=None)


def _joined(
    verdict: str,
    figures: Sequence[str],
    remarks: Remarks,
    pressing: Sequence[str] = (),
    further: Sequence[str] = (),
) -> Answer:
    if remarks.may_be_seen:
        verdict += ", though the model may have seen these rows in training"
    needed = [*remarks.grave, *pressing, *remarks.minor]
    is_crowded = remarks.grave and len(remarks.grave) + len(pressing) > _CLAUSES
    room = _MOST_CLAUSES if is_crowded else _CLAUSES
    sentences = [f"{verdict}.", *figures]
    if clauses := [*needed, *further][:room]:
        sentences.append(sentence(*clauses))
    return Answer(" ".join(sentences), [sentence(clause) for clause in needed[room:]])


def _standing(findings: Findings, row: Row) -> tuple[int, bool, float]:
    return len(findings.beats_controls_on(row.arm)), row.verdict == "better", row.gain


def _without_a_comparison(
    leading: Sequence[tuple[Findings, Row]], question: Question, *, complete: bool
) -> str:
    for findings, row in leading:
        if row.verdict == GROUPS_MISSING:
            missing = groups.too_few(withheld(findings.groups)[row.metric])
            return f"There is no answer, since {row.split} has {missing}"
    if not complete:
        return f"There is no answer yet, since no arm has been compared with {question.baseline}"
    if not leading:
        return "There is no answer, since no run ended well"
    if any(row.lost or row.verdict == NO_CLAIM for _, row in leading):
        return "There is no answer, since the runs that ended well would flatter their arm"
    findings, row = leading[0]
    name, score = plain_name_on(row.split, row.metric), row.declared.score(row.estimate.mean)
    text = f"There is nothing to compare. With {row.arm}, {name} is {score}"
    if findings.name:
        text += f" at {findings.name}"
    return text if question.confirmed else f"{text} (UNCONFIRMED)"


def _verdict(findings: Findings, row: Row, question: Question) -> str:
    if row.verdict == "better":
        claim = f"{row.arm} beats {question.baseline}{_beside_the_controls(findings, row)}"
        return f"{_scope(findings, row, question.baseline)}, {claim}"
    if not question.confirmed:
        return "These figures are UNCONFIRMED, so nothing is claimed"
    if row.p is None:
        return f"One seed can't tell if any arm beats {question.baseline}"
    if question.on_dev and row.p_corrected is None:
        return "Without a test split, nothing is claimed"
    if row.verdict == "worse":
        return f"No arm beats {question.baseline}, and even the nearest is worse"
    return f"No arm is proved to beat {question.baseline}"


def _scope(findings: Findings, row: Row, baseline: str) -> str:
    """A few seeds can't rule out a rare collapse, and no seed varies the rows of a fit to dev."""
    compared = [row.arm, baseline]
    if findings.beats_controls_on(row.arm):
        compared += findings.controls
    for arm in compared:
        if rows := findings.fitted_on_dev.get(arm):
            return f"In a typical run with these {rows:,} dev rows"
    return "In a typical run"


def _beside_the_controls(findings: Findings, row: Row) -> str:
    if not findings.against_control:
        return ""
    proved = findings.beats_controls_on(row.arm)
    if row.name in proved:
        return " and the controls"
    if proved:
        return ", and ranks rows better than the controls do"
    return ", but no method is proved to do better than a moved threshold"


def _figures(findings: Findings, row: Row, baseline: str, where: str) -> str:
    assert row.difference
    metric, name = row.declared, plain_name_on(row.split, row.metric)
    values = [metric.size(value) for value in row.by_seed.values()]
    ours = sum(values) / len(values)
    before, after = side_by_side(metric, ours - row.difference.mean, ours)
    worst = groups.worst(findings.groups, findings.of(baseline, row.split))
    if row.metric == WORST and worst:
        return (
            f"{baseline} gets {before} right in its worst group, the {worst[0].description}, and "
            f"{row.arm} gets {after} in its worst{where}."
        )
    if metric.direction == "zero":
        name = f"the size of the {name}"
    if before == after:
        return f"With {row.arm}{where}, {name} stays at {before}."
    moves = "rises" if row.difference.mean > 0 else "falls"
    return f"With {row.arm}{where}, {name} {moves} from {before} to {after}."
