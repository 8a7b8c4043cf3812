"""Each arm's accuracy in each group of the headline's split."""

from collections.abc import Sequence

from despur.conclusions.comparison import Comparison, ConditionResult
from despur.conclusions.rows import Row
from despur.metrics.groups import Group, minima
from despur.metrics.metric import WORST, parts
from despur.reports.tables.estimates import interval
from despur.reports.tables.formats import TextTable, titled
from despur.stats.intervals import LEVEL

_MOST_GROUPS = 6


def group_tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    """One table, or none if the split has no groups."""
    split, by_arm = parts(comparison.headline or "")[0], dict[str, dict[str, Row]]()
    for row in (row for row in condition.rows if row.split == split):
        by_arm.setdefault(row.arm, {})[row.metric] = row
    groups = [group for group in condition.groups if group.counts]
    if not groups or not by_arm:
        return []

    def lowest(group: Group) -> float:
        return min(rows[group.metric].estimate.mean for rows in by_arm.values())

    shown = [group for group in groups if group in sorted(groups, key=lowest)[:_MOST_GROUPS]]
    worst = dict.fromkeys(minima(groups), "worst")
    worst |= {
        m: f"worst of {among[0].attribute}" for m, among in minima(groups).items() if m != WORST
    }
    headings = {"accuracy": "all"} | {group.metric: heading(group) for group in shown} | worst
    cells = [
        [arm, *(rows[metric].declared.shown(rows[metric].estimate.mean) for metric in headings)]
        for arm, rows in by_arm.items()
    ]
    if all(group.rows for group in shown):
        cells.append(["(rows)", "", *(f"{group.rows:,}" for group in shown), *[""] * len(worst)])
    notes = ["Worst is each run's lowest group, averaged over the seeds."]
    if grouped := grouped_by(groups):
        notes.insert(0, f"A group's name gives these, in order: {grouped}.")
    if len(groups) > _MOST_GROUPS:
        notes.append(f"These are the {_MOST_GROUPS} hardest of {len(groups)} groups.")
    title = titled(f"Accuracy in each group of {split}", condition.name, "in %")
    header = ["arm", *headings.values()]
    return [TextTable(title, header, cells, range(1, len(header)), notes)]


def heading(group: Group) -> str:
    """Its name, unless a comma of its own would make that unclear."""
    if group.label is not None and "," in group.value + group.label:
        return f"{group.value!r},{group.label!r}"
    return group.name


def grouped_by(groups: Sequence[Group]) -> str:
    """What the parts of the groups' names stand for."""
    attributes = " or ".join(dict.fromkeys(group.attribute for group in groups))
    return f"{attributes}, label" if any(group.label for group in groups) else attributes


def control_tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    """The methods against the controls: on the headline, and on how well they rank the rows."""
    by_metric: dict[str, list[list[str]]] = {}
    for row in condition.against_control:
        if lead := row.difference:
            figures = [row.declared.shown(lead.mean, "+"), interval(row.declared, lead, "+")]
            by_metric.setdefault(row.name, []).append([row.arm, *figures, str(row.verdict)])
    header, tables = ["arm", "difference", "95% interval", "verdict"], []
    for name, cells in by_metric.items():
        title = f"{name}, against the best control"
        note = "Neither a moved threshold nor added noise can earn a claim on this."
        if name == comparison.headline:
            title += f" ({condition.control})"
            note = "A control removes no shortcut, so a method must beat the baseline and each one."
        notes = [note]
        if any(_claims_beside_zero(row) for row in condition.against_control if row.name == name):
            notes.append("The test is one-sided, so a narrow win's interval can reach past zero.")
        tables.append(TextTable(title, header, cells, range(1, 3), notes))
    return tables


def _claims_beside_zero(row: Row) -> bool:
    return row.verdict == "better" and (row.p or 0) >= LEVEL
