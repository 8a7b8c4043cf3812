"""Each arm's accuracy in each group of the headline's split."""

from despur.conclusions.comparison import Comparison, ConditionResult
from despur.conclusions.verdicts import Row
from despur.metrics.metric import GROUP, WORST, parts
from despur.reports.tables.estimates import interval
from despur.reports.tables.formats import TextTable

_MOST_GROUPS = 6


def group_tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    """One table, or none if the split has no groups."""
    split, by_arm = parts(comparison.headline or "")[0], dict[str, dict[str, Row]]()
    for row in (row for row in condition.rows if row.split == split):
        by_arm.setdefault(row.arm, {})[row.metric] = row
    groups = [m for m in next(iter(by_arm.values()), ()) if m.startswith(GROUP)]
    if not groups:
        return []
    lowest = sorted(groups, key=lambda g: min(own[g].estimate.mean for own in by_arm.values()))
    shown = ["accuracy", *(group for group in groups if group in lowest[:_MOST_GROUPS]), WORST]
    names = [metric.removeprefix(GROUP) for metric in shown[1:-1]]
    rows = [
        [arm, *(own[metric].declared.shown(own[metric].estimate.mean) for metric in shown)]
        for arm, own in by_arm.items()
    ]
    if condition.groups:
        sizes = (f"{condition.groups[name]:,}" for name in names)
        rows.append(["(rows)", "", *sizes, ""])
    notes = ["Worst is each run's lowest group, averaged over the seeds."]
    if condition.grouped_by:
        notes.insert(0, f"A group's name gives these, in order: {condition.grouped_by}.")
    if len(groups) > _MOST_GROUPS:
        notes.append(f"These are the {_MOST_GROUPS} hardest of {len(groups)} groups.")
    title = ", ".join(filter(None, [f"Accuracy in each group of {split}", condition.name, "in %"]))
    header = ["arm", "all", *names, "worst"]
    return [TextTable(title, header, rows, range(1, len(header)), notes)]


def control_tables(comparison: Comparison, condition: ConditionResult) -> list[TextTable]:
    """The methods against the better control, if the study has one."""
    rows = [
        [
            row.arm,
            row.declared.shown(found.mean, "+"),
            interval(row.declared, found, "+"),
            str(row.verdict),
        ]
        for row in condition.against_control
        if (found := row.difference)
    ]
    title = f"{comparison.headline}, against the best control ({condition.control})"
    note = "A control removes no shortcut, so only a gain over it shows that a method does."
    header = ["arm", "difference", "95% interval", "verdict"]
    return [TextTable(title, header, rows, range(1, 3), [note])] if rows else []
