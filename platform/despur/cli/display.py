"""Progress on standard error: live in a terminal, and as occasional lines in a log."""

import time
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from despur.conclusions.status import StudyStatus
from despur.progress import in_notebook
from despur.reports.tables.status import progress_line
from despur.reports.tables.terminal import status_view

_LOG_SECONDS = 15


def console(*, stderr: bool = False) -> Console:
    """Outside a terminal, nothing is wrapped."""
    output = Console(stderr=stderr, markup=False, highlight=False, emoji=False, force_jupyter=False)
    if not output.is_terminal:
        output.width = 1000
    return output


class Progress:
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._live = None
        if self._console.is_terminal:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
        self._bar: Any = None
        self._logged_at, self._logged = 0.0, (-1, False)

    def __enter__(self) -> "Progress":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
        if self._bar is not None:
            self._bar.close()

    def stage(self, text: str) -> None:
        self._replace(Text(text + "…"), text + "…")

    def note(self, text: str) -> None:
        self._console.print(Text(text, "yellow"))

    def show(self, study_status: StudyStatus, running: int) -> None:
        line = progress_line(study_status)
        if not study_status.complete:
            line += f", {running} training" if running else ", waiting for a run to start"
        if self._live:
            bar = Table.grid(padding=(0, 1))
            done = ProgressBar(study_status.runs, study_status.runs_done, width=24)
            bar.add_row(Text(study_status.name, "bold"), done, Text(line))
            self._replace(Group(bar, status_view(study_status)), line)
        elif in_notebook():
            from tqdm import tqdm

            if self._bar is None:
                self._bar = tqdm(desc=study_status.name, unit=" runs")
            self._bar.total = study_status.runs
            self._bar.update(study_status.runs_done - self._bar.n)
        else:
            self._log(study_status, line, running)

    def _log(self, study_status: StudyStatus, line: str, running: int) -> None:
        state, due = (study_status.runs_done, running > 0), self._logged_at + _LOG_SECONDS
        if state != self._logged and (study_status.complete or time.monotonic() >= due):
            self._logged_at, self._logged = time.monotonic(), state
            scored = [(arm.best, arm) for arm in study_status.arms if arm.best is not None]
            if scored:
                select = study_status.select
                score, arm = max(scored, key=lambda pair: select.sign * pair[0])
                where = f"{arm.arm}, {arm.condition}" if arm.condition else arm.arm
                line += f"; best {select.name} so far {select.shown(score)} ({where})"
            self._console.print(Text(line))

    def _replace(self, view: RenderableType, line: str) -> None:
        if self._live:
            self._live.update(view, refresh=True)
        else:
            self._console.print(Text(line))
