"""Where each arm's search stands, its failures and the time left, for the terminal and the page."""

from despur.conclusions.status import StudyStatus
from despur.config.space import brief
from despur.errors import how_many
from despur.reports.tables.formats import TextTable, one_line

_MAX_FAILURES = 20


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


def failure_lines(study_status: StudyStatus) -> list[str]:
    failures = sorted(study_status.failures, key=lambda failure: failure.status != "failed")
    lines = [
        one_line(f"{f.where}: {how_many(f.runs, 'run')} {f.status}: {f.cause}") for f in failures
    ]
    if len(lines) > _MAX_FAILURES:
        lines[_MAX_FAILURES:] = [f"and {len(lines) - _MAX_FAILURES} more; see results.parquet"]
    return lines


def progress_line(study_status: StudyStatus) -> str:
    line = f"{study_status.runs_done}/{study_status.runs} runs"
    if (seconds := study_status.seconds_left()) and not study_status.complete:
        line += f", about {duration(seconds)} left"
    return line


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
