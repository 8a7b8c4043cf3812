"""Where each method that weights its training rows put the weight."""

from statistics import fmean

from despur.conclusions.comparison import ConditionResult
from despur.metrics.groups import GROUP_WEIGHT
from despur.reports.html.parts import Part, Section, Study, Text, by_condition
from despur.reports.tables.formats import TextTable, titled


def section(study: Study) -> Section | None:
    lead = Text(
        "The mean weight of each group's training rows, over the steps and seeds of each arm's "
        "winner. Plain training gives every group 1, and a row that is drawn twice as often "
        "weighs 2. To work against a shortcut, the groups that follow it must weigh less."
    )
    parts = by_condition(study, lambda condition: _condition(study, condition))
    return Section("weights", "Where the weights go", [lead, *parts]) if parts else None


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    by_group: dict[str, dict[str, str]] = {}
    for search_key, logged in study.logged.items():
        for name, by_seed in logged.curves.items():
            if search_key.condition == condition.name and name.startswith(GROUP_WEIGHT):
                mean = fmean(points[-1][1] for points in by_seed.values())
                group = name.removeprefix(GROUP_WEIGHT)
                by_group.setdefault(group, {})[search_key.arm] = f"{mean:.2f}"
    if not by_group:
        return []
    arms = list(dict.fromkeys(arm for by_arm in by_group.values() for arm in by_arm))
    rows = [[group, *(by_arm.get(arm, "") for arm in arms)] for group, by_arm in by_group.items()]
    title = titled("Mean weight in each group of train", condition.name)
    return [TextTable(title, ["group", *arms], rows, range(1, len(arms) + 1))]
