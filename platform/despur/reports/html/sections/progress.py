"""Each search's scores in the order tried, and what a smaller budget would have found."""

from dataclasses import replace

from despur.conclusions.comparison import ConditionResult
from despur.reports.analyses.sensitivity import searched
from despur.reports.html.parts import Figures, Folded, Part, Section, Study, by_condition
from despur.reports.plotting.effects import budget_panel, progress_panel
from despur.reports.plotting.lettering import short
from despur.reports.plotting.panels import Panel
from despur.reports.tables import details
from despur.reports.tables.formats import TextTable, titled
from despur.reports.tables.status import status_table
from despur.storage.store import SearchKey


def section(study: Study) -> Section:
    parts = by_condition(study, lambda condition: _condition(study, condition))
    return Section("search", "How the search went", [_status(study), *parts])


def _status(study: Study) -> TextTable:
    table = status_table(study.study_status)
    phase = table.header.index("phase")
    rows = [list(row) for row in table.rows]
    for row in rows:
        row[phase] = row[phase].replace(" ", "\N{NO-BREAK SPACE}")
    return replace(table, rows=rows)


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    select = study.store.manifest.objective
    panels: dict[tuple[str, ...], Panel] = {}
    for arm in study.pens:
        configs = searched(study.store, SearchKey(condition.name, arm), select.name)
        if len(configs.trials) > 2 and any(trial.by_seed for trial in configs.trials):
            panels[condition.name, arm] = progress_panel(
                titled(short(arm), condition.name), configs
            )
    if not panels:
        return []
    searches = [search for search in condition.searches if search.expected_best]
    title = titled("The best to expect of a budget", condition.name)
    panels[condition.name, "expected-best"] = budget_panel(title, searches, select, study.pens)
    caption = (
        "The last panel compares the arms at equal budgets: the best search score among that "
        "many of an arm's configs, drawn at random."
    )
    tables = details.search_tables(study.comparison, condition)
    return [Figures(panels, caption), Folded("The searches in numbers", tables)]
