"""Where each arm's search stands, as one table for the terminal and the page."""

from despur.reports.sheets import Sheet
from despur.study.space import brief
from despur.study.standing import Standing


def standing_sheet(standing: Standing) -> Sheet:
    select, named = standing.select, any(arm.condition for arm in standing.arms)
    rows = [
        [arm.condition] * named
        + [arm.arm, arm.phase, f"{arm.configs_done}/{arm.configs}", f"{arm.runs_done}/{arm.runs}"]
        + ["" if arm.best is None else select.shown(arm.best)]
        + [brief(arm.best_values)]
        for arm in standing.arms
    ]
    header = ["condition"] * named + [
        "arm",
        "phase",
        "configs",
        "runs",
        f"best {select.name}",
        "at",
    ]
    note = "A best search score is flattered by luck, since it won. Publish the confirmed figures."
    return Sheet("Each arm's search", header, rows, range(2 + named, 5 + named), [note])
