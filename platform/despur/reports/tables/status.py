"""Where each arm's search stands, as one table for the terminal and the page."""

from despur.conclusions.status import StudyStatus
from despur.config.space import brief
from despur.reports.tables.formats import TextTable


def status_table(study_status: StudyStatus) -> TextTable:
    select = study_status.select
    header = ["condition", "arm", "phase", "configs", "runs", f"best {select.name}", "at"]
    rows = []
    for arm in study_status.arms:
        counts = [f"{arm.configs_done}/{arm.configs}", f"{arm.runs_done}/{arm.runs}"]
        best = "" if arm.best is None else select.shown(arm.best)
        rows.append([arm.condition, arm.arm, arm.phase, *counts, best, brief(arm.best_values)])
    if not any(arm.condition for arm in study_status.arms):
        header, rows = header[1:], [row[1:] for row in rows]
    figures = range(header.index("configs"), header.index("at"))
    note = "A best search score is flattered by luck, since it won. Publish the confirmed figures."
    return TextTable("Each arm's search", header, rows, figures, [note])
