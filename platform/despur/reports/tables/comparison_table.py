"""A comparison as JSON, CSV, Markdown or LaTeX."""

import json
from collections.abc import Mapping
from dataclasses import replace

from despur.conclusions.comparison import Comparison, ConditionResult
from despur.conclusions.rows import Row
from despur.config.space import brief
from despur.metrics.metric import is_detail, label
from despur.metrics.names import defined
from despur.reports.tables import details
from despur.reports.tables.estimates import interval, mean_and_sd, noise_note
from despur.reports.tables.formats import TextTable, as_csv, as_json, as_latex, as_markdown, titled
from despur.reports.tables.groups import control_tables, group_tables, grouped_by


def cells(
    condition: ConditionResult, *, detail: bool, headline: str | None = None
) -> list[list[str]]:
    """Shares are in percent. A split's name is given once for all its arms."""
    rows, previous = [], ""
    for row in condition.shown_rows(detail=detail, headline=headline):
        name = label(row.split, row.metric)
        rows.append(["" if name == previous else name, row.arm, *_figures(row)])
        previous = name
    return rows


def title(comparison: Comparison, condition: ConditionResult) -> str:
    rows = [row for row in condition.rows if not is_detail(row.metric)]
    unit = "accuracy in %" if all(r.metric.endswith("accuracy") for r in rows) else "scores in %"
    if numbers := list(dict.fromkeys(row.metric for row in rows if row.unit == "number")):
        unit += f" (but for {', '.join(numbers)})"
    return titled(comparison.name, condition.name, unit)


def notes(comparison: Comparison, *, detail: bool = True) -> list[str]:
    """`detail` is that of the table above them."""
    by_condition = _said_once({c.name: c.notes for c in comparison.conditions})
    return [*_noise(comparison, detail=detail), *comparison.notes, *by_condition]


def brief_notes(comparison: Comparison) -> list[str]:
    """For a terminal, where a reader wants the answer: one line on the method, and the cautions."""
    more = "`despur results STUDY --detail` has the method and the notes."
    by_condition = _said_once({c.name: c.cautions for c in comparison.conditions})
    return [
        " ".join([*_noise(comparison, detail=False), more]),
        *comparison.cautions,
        *by_condition,
    ]


def _noise(comparison: Comparison, *, detail: bool) -> list[str]:
    shown = (
        c.shown_rows(detail=detail, headline=comparison.headline) for c in comparison.conditions
    )
    return noise_note([row for rows in shown for row in rows])


def _said_once(by_condition: Mapping[str, list[str]]) -> list[str]:
    """What holds in every condition is said without naming one."""
    sentences = (
        note if all(note in other for other in by_condition.values()) else f"{name}: {note}"
        for name, condition_notes in by_condition.items()
        for note in condition_notes
    )
    return list(dict.fromkeys(sentences))


def main_table(comparison: Comparison, condition: ConditionResult, *, detail: bool) -> TextTable:
    rows = cells(condition, detail=detail, headline=comparison.headline)
    shown = condition.shown_rows(detail=detail, headline=comparison.headline)
    beneath = [f"Winner of {w.arm}: {brief(w.settings)}" for w in condition.winners if w.settings]
    beneath += defined(row.metric for row in shown)
    against = f"vs {comparison.baseline}"
    header = ["split", "arm", "mean ± sd", "n", "95% interval", against, "95% interval", "verdict"]
    return TextTable(title(comparison, condition), header, rows, range(2, 7), beneath)


def to_json(comparison: Comparison) -> str:
    document = json.loads(as_json(comparison))
    for written, condition in zip(document["conditions"], comparison.conditions, strict=True):
        written["group_details"] = written["groups"]
        written["groups"] = {group.name: group.rows for group in condition.groups if group.rows}
        written["grouped_by"] = grouped_by(condition.groups)
    return as_json(document)


def to_csv(comparison: Comparison) -> str:
    figures = ["n", "mean", "sd", "low", "high", "noise", "seed_low", "seed_high"]
    tests = ["verdict", "p", "p_corrected", "win_chance", "detectable"]
    names = ["condition", "arm", "split", "role", "metric", *figures]
    names += [f"difference_{name}" for name in figures]
    table: list[list[object]] = [[*names, *tests, "headline", "confirmed", "looks"]]
    for condition in comparison.conditions:
        for row in condition.rows:
            words = [condition.name, row.arm, row.split, row.role, row.metric]
            numbers = [getattr(e, n, None) for e in (row.estimate, row.difference) for n in figures]
            numbers += [getattr(row, name) for name in tests]
            flags = [
                str(f).lower() for f in (row.name == comparison.headline, comparison.confirmed)
            ]
            table.append([*words, *numbers, *flags, condition.looks])
    return as_csv(table)


def tables(comparison: Comparison, *, detail: bool) -> list[TextTable]:
    """Each condition's groups, arms and controls."""
    every = []
    for condition in comparison.conditions:
        every += group_tables(comparison, condition)
        every.append(main_table(comparison, condition, detail=detail))
        every += control_tables(comparison, condition)
        if detail:
            every += details.tables(comparison, condition)
    return every


def to_markdown(comparison: Comparison, *, detail: bool) -> str:
    beneath = notes(comparison, detail=detail)
    return as_markdown(comparison.answer, tables(comparison, detail=detail), beneath)


def to_latex(comparison: Comparison, *, detail: bool) -> str:
    """The main table comes first, and holds all the notes."""
    every = []
    for condition in comparison.conditions:
        table = main_table(comparison, condition, detail=detail)
        beneath = [condition.answer, *(f"{line.removesuffix('.')}." for line in table.notes)]
        beneath += notes(replace(comparison, conditions=[condition]), detail=detail)
        every.append(replace(table, notes=beneath))
        every += [*group_tables(comparison, condition), *control_tables(comparison, condition)]
        if detail:
            every += details.tables(comparison, condition)
    return as_latex(comparison.answer, every)


def _figures(row: Row) -> list[str]:
    estimate, difference, metric = row.estimate, row.difference, row.declared
    figures = [mean_and_sd(metric, estimate), str(estimate.n), interval(metric, estimate)]
    if difference is None:
        return [*figures, "", "", ""]
    mean = metric.shown(difference.mean, "+")
    return [*figures, mean, interval(metric, difference, "+"), str(row.verdict)]
