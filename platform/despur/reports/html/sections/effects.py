"""Each setting's effect on the `select` metric, and a heat map of the two that matter most."""

from despur.conclusions.comparison import ConditionResult
from despur.reports.analyses.sensitivity import baseline_level, searched, varied
from despur.reports.html.parts import Figures, Heading, Part, Section, Study, Text, by_condition
from despur.reports.plotting.effects import effect_panel
from despur.reports.plotting.heat import heat_panel
from despur.reports.plotting.lettering import short
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import setting_name
from despur.reports.tables.formats import titled
from despur.storage.store import SearchKey


def section(study: Study) -> Section | None:
    parts = by_condition(study, lambda condition: _condition(study, condition))
    lead = Text(
        f"Each dot is a config's mean {study.comparison.select} over its search seeds. Configs "
        "differ in their other settings too, except along a line. Importance is the share of the "
        "variance between an arm's configs that a setting explains, within the ranges tried. A "
        "heat map's cell is the mean of its configs, in italics if none has a winner's seeds, and "
        "the frame marks the best config. Marks along the foot have no score."
    )
    return Section("settings", "What each setting does", [lead, *parts]) if parts else None


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    store, select = study.store, study.comparison.select
    edges = {winner.arm: winner.edges for winner in condition.winners}
    parts: list[Part] = []
    for search in condition.searches:
        search_key, importance = SearchKey(condition.name, search.arm), search.importance
        configs, space = searched(store, search_key, select), store.manifest.space(search.arm)
        keys = sorted(varied(configs), key=lambda key: -importance.get(key, 0))
        level = baseline_level(store, search_key, select)
        name = short(search.arm, 18)
        panels: dict[tuple[str, ...], Panel] = {}
        for key in keys:
            share = f"importance {importance[key]:.0%}" if key in importance else ""
            title = titled(f"{name}: {key.rpartition('.')[2]}", share)
            panels[*search_key, setting_name(key)] = effect_panel(
                title, configs, key, space[key], level
            )
        if len(keys) > 1 and (heat := heat_panel(f"{name}: {select}", configs, space, keys[:2])):
            panels[*search_key, "heat-map"] = heat
        if any(trial.by_seed for trial in configs.trials) and panels:
            caption = " ".join(
                f"The winner's {setting_name(key)} is at the {end} end of its range."
                for key, end in edges.get(search.arm, {}).items()
            )
            parts += [Heading(search.arm, configs.pen), Figures(panels, caption)]
    return parts
