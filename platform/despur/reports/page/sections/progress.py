"""Each search's scores in the order tried, and what a smaller budget would have found."""

from despur.reports import details
from despur.reports.figures.lettering import short
from despur.reports.figures.progress import budget_panel, progress_panel
from despur.reports.figures.sheet import Panel
from despur.reports.page.parts import Figures, Folded, Part, Section, Study, by_condition, titled
from despur.reports.sensitivity import searched
from despur.reports.sheets import Sheet
from despur.study.comparison import ConditionResult
from despur.study.metrics import parts, shown
from despur.study.space import brief
from despur.study.store import Place


def section(study: Study) -> Section:
    found = by_condition(study, lambda condition: _condition(study, condition))
    return Section("search", "How the search went", [_standing(study), *found])


def _standing(study: Study) -> Sheet:
    select, named = study.comparison.select, len(study.comparison.conditions) > 1
    rows = [
        [arm.condition] * named
        + [arm.arm, arm.phase.replace(" ", "\N{NO-BREAK SPACE}")]
        + [f"{arm.configs_done}/{arm.configs}", f"{arm.runs_done}/{arm.runs}"]
        + ["" if arm.best is None else shown(parts(select)[1], arm.best), brief(arm.best_values)]
        for arm in study.standing.arms
    ]
    header = ["condition"] * named + ["arm", "phase", "configs", "runs", f"best {select}", "at"]
    note = "A best search score is biased upward, since it won. Publish the confirmed figures."
    return Sheet("Each arm's search", header, rows, range(2 + named, 5 + named), [note])


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    select = study.comparison.select
    panels: dict[tuple[str, ...], Panel] = {}
    for arm in study.pens:
        configs = searched(study.store, Place(condition.name, arm), select)
        if len(configs.trials) > 1 and any(trial.by_seed for trial in configs.trials):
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
    sheets = details.search_sheets(study.comparison, condition)
    return [Figures(panels, caption), Folded("The searches in numbers", sheets)]
