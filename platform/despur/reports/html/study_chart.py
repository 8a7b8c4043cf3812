"""The chart with which a report opens: the baseline, and the arm that the answer names."""

from collections.abc import Mapping, Sequence

from despur.conclusions.answer import subject
from despur.conclusions.comparison import Comparison
from despur.conclusions.findings import Findings
from despur.conclusions.rows import Row
from despur.metrics.names import plain_name_on
from despur.reports.html.parts import Figures, opening_chart
from despur.reports.plotting.changes import MOST_CHANGES, Change, changes_panel
from despur.reports.plotting.style import Pen
from despur.reports.tables.formats import titled

_OF_WORD = "flip_rate/"


def study_chart(comparison: Comparison, pens: Mapping[str, Pen]) -> Figures | None:
    """For each word if the study has a list, else for each group, else for each split."""
    conditions = [
        Findings(c.name, c.rows, c.against_control, c.groups) for c in comparison.conditions
    ]
    if (chosen := subject(conditions, comparison.headline)) is None:
        return None
    findings, headline = chosen
    of_baseline = {row.name: row for row in findings.rows if row.arm == comparison.baseline}

    def change(name: str, row: Row, *, is_reference: bool = False) -> Change:
        before, after = of_baseline[row.name].estimate, row.estimate
        interval = None
        if after.low is not None and after.high is not None:
            interval = max(0.0, after.low), min(1.0, after.high)
        return Change(name, before.mean, after.mean, interval, is_reference)

    rows = [row for row in findings.rows if row.arm == headline.arm and _can_be_drawn(row)]
    by_metric = {row.metric: row for row in rows if row.split == headline.split}
    if words := _words(by_metric):
        title, order = "How often adding each word changes the decision", "Less is better."
        changes = sorted((change(*one) for one in words.items()), key=lambda one: -one.before)
        changes[MOST_CHANGES:] = [
            change("any listed word", by_metric["flip_rate"], is_reference=True)
        ]
    elif groups := [g for g in findings.groups if g.counts and g.metric in by_metric]:
        title, order = "How often each model is right", "The hardest groups come first."
        changes = [change(group.description, by_metric[group.metric]) for group in groups]
        changes.sort(key=lambda one: min(one.before, one.after))
        changes[MOST_CHANGES:] = [change("all rows", by_metric["accuracy"], is_reference=True)]
    else:
        title, order = "What changed", ""
        changes = [
            change(plain_name_on(row.split, row.metric), row)
            for row in _of_splits(rows, comparison, headline)
        ]
    if not changes:
        return None
    title = titled(title, findings.name, "" if comparison.confirmed else "UNCONFIRMED")
    caption = f"{order} A mark is the mean over the seeds, and a pale band its 95% interval."
    panel = changes_panel(
        title, changes, comparison.baseline, headline.arm, pens[headline.arm].colour
    )
    return opening_chart(panel, caption.strip())


def _can_be_drawn(row: Row) -> bool:
    return row.difference is not None and row.declared.is_share and row.direction != "zero"


def _words(by_metric: Mapping[str, Row]) -> dict[str, Row]:
    return {
        metric.removeprefix(_OF_WORD): row
        for metric, row in by_metric.items()
        if metric.startswith(_OF_WORD)
    }


def _of_splits(rows: Sequence[Row], comparison: Comparison, headline: Row) -> list[Row]:
    """The headline, its cost, and the headline's metric on the other test splits."""
    first = [row for row in rows if row.name == headline.name]
    others = [
        row
        for row in rows
        if row.name != headline.name
        and (row.name == comparison.ordinary or (row.role, row.metric) == ("test", headline.metric))
    ]
    return [*first, *others][:MOST_CHANGES]
