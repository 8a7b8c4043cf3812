"""Ordinary against shifted accuracy: the winners' confirmed scores, and every config's on dev."""

from despur.conclusions.comparison import Comparison, ConditionResult
from despur.metrics.metric import WORST, parts
from despur.reports.html.parts import Figures, Part, Section, Study, Text, by_condition
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.tradeoff import configs_panel, winners_panel
from despur.reports.tables.formats import titled


def section(study: Study) -> Section | None:
    parts = by_condition(study, lambda condition: _condition(study, condition))
    lead = Text(
        "The further left, the more a method costs. For the winners, a large mark is the mean, "
        "its cross the 95% intervals, and a small mark one seed. For the search, a mark is one "
        "config's mean on the dev splits."
    )
    return (
        Section("trade-off", "Ordinary against shifted accuracy", [lead, *parts]) if parts else None
    )


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    comparison, store = study.comparison, study.store
    panels: dict[tuple[str, ...], Panel] = {}
    shifted = _shifted(comparison, condition)
    ordinary = {row.arm: row for row in condition.rows if row.name == comparison.ordinary}
    pairs = [
        (ordinary[r.arm], r) for r in condition.rows if r.name == shifted and r.arm in ordinary
    ]
    # The section on groups has that one.
    if pairs and parts(shifted or "")[1] != WORST:
        title = titled("The winners", condition.name, "" if comparison.confirmed else "UNCONFIRMED")
        panels[condition.name, "winners"] = winners_panel(title, pairs, study.pens)
    searches = [search for search in condition.searches if search.front]
    if any(len(search.tried) > 1 for search in searches):
        panels[condition.name, "search"] = configs_panel(
            titled("The search", condition.name), searches, store.manifest.objective, study.pens
        )
    return [Figures(panels, large=True)] if panels else []


def _shifted(comparison: Comparison, condition: ConditionResult) -> str | None:
    """The headline. If that is the ordinary metric itself, another test split's main one."""
    if comparison.ordinary is None or comparison.headline != comparison.ordinary:
        return comparison.headline
    split = parts(comparison.ordinary)[0]
    return next((r.name for r in condition.rows if r.role == "test" and r.split != split), None)
