"""The harm: each arm's accuracy in each group, and its worst group against its overall accuracy."""

from despur.conclusions.comparison import ConditionResult
from despur.metrics.metric import WORST, parts
from despur.reports.analyses.thresholds import threshold_curve
from despur.reports.html.parts import Figures, Part, Section, Study, by_condition
from despur.reports.plotting.tradeoff import winners_panel
from despur.reports.tables.formats import titled
from despur.reports.tables.groups import control_tables, group_tables


def section(study: Study) -> Section | None:
    parts = by_condition(study, lambda condition: _condition(study, condition))
    return Section("groups", "Which rows each model gets wrong", parts) if parts else None


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    comparison = study.comparison
    if not (tables := group_tables(comparison, condition)):
        return []
    split = parts(comparison.headline or "")[0]
    overall, worst = (
        {row.arm: row for row in condition.rows if row.name == f"{split}/{metric}"}
        for metric in ("accuracy", WORST)
    )
    curve = None
    for winner in (w for w in condition.winners if w.arm == comparison.baseline and w.arm in worst):
        seeds = worst[winner.arm].by_seed
        curve = threshold_curve(study.store, condition.name, split, winner.config_id, seeds)
    title = titled("The worst group", condition.name, "" if comparison.confirmed else "UNCONFIRMED")
    panel = winners_panel(title, [(overall[a], worst[a]) for a in worst], study.pens, curve)
    caption = (
        "Up is better for the worst group, and right is better overall. A large mark is an arm's "
        "mean, its cross the 95% intervals, and a small mark one seed."
    )
    if curve is not None:
        caption += " An arm on or under the dashed line does no better than a moved threshold."
    figure = Figures({(condition.name, "worst-group"): panel}, caption, large=True)
    return [*tables, figure, *control_tables(comparison, condition)]
