"""Where each arm's search stands, as one table for the terminal and the page."""

from despur.conclusions.status import StudyStatus
from despur.config.space import brief
from despur.reports.tables.formats import TextTable


def status_table(study_status: StudyStatus) -> TextTable:
    select, named = study_status.select, any(arm.condition for arm in study_status.arms)
    rows = [
        [arm.condition] * named
        + [arm.arm, arm.phase, f"{arm.configs_done}/{arm.configs}", f"{arm.runs_done}/{arm.runs}"]
        + ["" if arm.best is None else select.shown(arm.best)]
        + [brief(arm.best_values)]
        for arm in study_status.arms
    ]
    header = ["condition"] * named
    header += ["arm", "phase", "configs", "runs", f"best {select.name}", "at"]
    note = "A best search score is flattered by luck, since it won. Publish the confirmed figures."
    return TextTable("Each arm's search", header, rows, range(2 + named, 5 + named), [note])
