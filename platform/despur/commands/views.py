"""Keeps what is derived from a study's records up to date while it runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from despur.conclusions.status import StudyStatus, study_status, write_snapshot
from despur.config.job import Job
from despur.errors import StudyError
from despur.reports.exports.optuna_journal import write_journal
from despur.reports.exports.runs_table import write_runs_table
from despur.reports.exports.tensorboard import Board
from despur.runner.inputs import InputLoader
from despur.runner.trained_start import declared_data
from despur.storage.store import Store
from despur.tasks.validation import metric_names


class Display(Protocol):
    def stage(self, text: str) -> None:
        """Says what is being done before the runs start."""

    def note(self, text: str) -> None: ...

    def show(self, study_status: StudyStatus, running: int) -> None: ...


class _Occasional:
    """Repeats a chore whose cost grows with the study, in a bounded share of the driver's time."""

    def __init__(self, chore: Callable[[], None], seconds: float) -> None:
        self._chore, self._seconds = chore, seconds
        self._due, self.cost = 0.0, 0.0

    def now(self) -> None:
        start = time.monotonic()
        self._chore()
        self.cost = time.monotonic() - start
        self._due = start + max(self._seconds, 50 * self.cost)

    def if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.now()


class Views:
    def __init__(self, job: Job, loader: InputLoader, store: Store, display: Display) -> None:
        self._display, self._job, self._store = display, job, store
        data = declared_data(job, job.conditions[0].task, loader)
        self.board = Board(store, metric_names(data, "dev"))
        self.note, self.add_points = display.note, self.board.add_points
        self.add_record = self.board.add_record
        self.board.write_missing()
        self._running = self._workers = 0
        self._progress = _Occasional(self._write_progress, 1)
        self._tables = _Occasional(self._write_tables, 30)

    def refresh(self, running: int) -> None:
        # Between two runs a worker is idle for a moment, which shouldn't sway the time left.
        self._running, self._workers = running, max(running, self._workers)
        self._progress.if_due()
        self._tables.if_due()

    def finish(self) -> None:
        self._running = 0
        self.board.write_missing()
        self._progress.now()
        self._tables.now()

    @contextmanager
    def kept_if_cut_short(self) -> Iterator[None]:
        """A study that is interrupted, or has to stop, still writes what is quick."""
        try:
            yield
        except (KeyboardInterrupt, StudyError):
            self._running = 0
            with suppress(StudyError):
                for chore in (self._progress, self._tables):
                    if chore.cost < 1:
                        chore.now()
            raise

    def _write_progress(self) -> None:
        status = study_status(self._store, max(1, self._workers))
        write_snapshot(self._store, status)
        # The moment between two runs is no wait for a worker.
        self._display.show(status, self._running or min(1, self._workers))
        self._workers = self._running

    def _write_tables(self) -> None:
        write_runs_table(self._store)
        write_journal(self._store, self._job)
