"""The oracle view in each format. Every table and every row of CSV says that it is one."""

from dataclasses import replace

from despur.conclusions.oracle import Oracle
from despur.config.space import brief
from despur.reports.tables.formats import TextTable, as_csv, as_latex, as_markdown
from despur.storage.store import SearchKey


def tables(view: Oracle, *, detail: bool) -> list[TextTable]:
    metric = view.metric
    title = f"ORACLE view of {view.name}, chosen on {view.oracle}"
    if metric.is_share:
        title += ", in %"
    picks, configs = [], []
    for arm in view.arms:
        name, pick = str(SearchKey(arm.condition, arm.arm)), arm.pick
        figures = [metric.shown(pick.value or 0), str(pick.seeds)]
        figures += [metric.shown(arm.honest), metric.shown(arm.flattery, "+")]
        settings = "the winner" if pick == arm.winner else brief(pick.settings)
        picks.append([name, str(len(arm.configs)), *figures, settings])
        configs += [
            [name, str(c.number), metric.shown(c.value or 0), str(c.seeds), brief(c.settings)]
            for c in arm.configs
        ]
    header = ["arm", "configs", "oracle", "n", "honest", "flattery", "oracle's pick"]
    shown = [TextTable(title, header, picks, range(1, 6), view.notes)]
    if detail:
        header = ["arm", "trial", "oracle", "n", "settings"]
        shown.append(TextTable(f"{title}, every config", header, configs, range(1, 4)))
    return shown


def to_csv(view: Oracle) -> str:
    names = ["view", "chosen_on", "condition", "arm", "trial", "settings", "n", "oracle_score"]
    table: list[list[object]] = [[*names, "oracle_pick", "winner", "honest", "flattery"]]
    for arm in view.arms:
        for config in arm.configs:
            row: list[object] = ["oracle", view.oracle, arm.condition, arm.arm, config.number]
            row += [brief(config.settings), config.seeds, config.value]
            row += [str(config == other).lower() for other in (arm.pick, arm.winner)]
            table.append([*row, arm.honest, arm.flattery if config == arm.pick else None])
    return as_csv(table)


def to_markdown(view: Oracle, *, detail: bool) -> str:
    return as_markdown(view.warning, tables(view, detail=detail), [])


def to_latex(view: Oracle, *, detail: bool) -> str:
    warned = [replace(s, notes=[view.warning, *s.notes]) for s in tables(view, detail=detail)]
    return as_latex(view.warning, warned)
