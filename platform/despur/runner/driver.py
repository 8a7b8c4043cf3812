"""The driver: hands a schedule's runs to an executor, and stores what comes back."""

from typing import Protocol

from despur.config.job import Job
from despur.runner.artifact_cache import ArtifactCache
from despur.runner.executor import Executor, Lost, Work
from despur.runner.inputs import InputLoader
from despur.runner.recovery import FailureWatch
from despur.runner.retries import Retries
from despur.runner.run_spec import Report, RunSpec
from despur.runner.schedule import Schedule
from despur.search.selection import Proposal
from despur.storage.records import Record
from despur.storage.store import SearchKey, Store, checkpoint_path
from despur.training.curves import Curves


class Observer(Protocol):
    """Whatever shows a study while it runs."""

    def note(self, text: str) -> None: ...

    def refresh(self, running: int) -> None: ...

    def add_points(
        self, search: SearchKey, proposal: Proposal, seed: int, curves: Curves
    ) -> None: ...

    def add_record(self, search: SearchKey, proposal: Proposal, record: Record) -> None: ...


class Driver:
    def __init__(
        self,
        job: Job,
        loader: InputLoader,
        store: Store,
        schedule: Schedule,
        observer: Observer,
        executor: Executor,
    ) -> None:
        self._job, self._loader, self._store = job, loader, store
        self._schedule, self._observer, self._executor = schedule, observer, executor
        self._retries, self._watch = Retries(executor.request), FailureWatch(store)
        self._artifacts = ArtifactCache(store.folder.path, schedule.take, self._stage_keys)

    def drive(self) -> None:
        while self._schedule.has_work():
            for work, event in self._executor.poll(self._next_work):
                if isinstance(event, Lost):
                    self._on_loss(work, event)
                else:
                    self._on_report(work, event)
            self._observer.refresh(self._executor.running)

    def _stage_keys(self, spec: RunSpec) -> list[str]:
        return [stage.key for stage in self._loader.stages(spec.config, spec.key.seed)]

    def _next_work(self) -> Work | None:
        if (taken := self._artifacts.take()) is None:
            return None
        spec, artifacts = taken
        saved = self._store.folder.path / checkpoint_path(spec.key)
        request, recompute = self._retries.allowance(spec.key)
        return Work(
            spec=spec,
            inputs=self._loader.inputs(spec.config),
            request=request,
            recompute=recompute,
            checkpoint_seconds=60 * self._job.resources.checkpoint_minutes,
            saved=saved.read_bytes() if saved.exists() else None,
            artifacts=artifacts,
        )

    def _on_report(self, work: Work, report: Report) -> None:
        key = work.spec.key
        if report.record is not None:
            self._artifacts.ended(key)
        if report.record is None:
            for name, content in report.files.items():
                self._store.folder.write(name, content)
                self._retries.after_progress(key)
            self._artifacts.stored(report.files)
            if report.checkpoint is not None:
                self._store.folder.write(checkpoint_path(key), report.checkpoint)
                self._retries.after_progress(key)
            for search_key, proposal in self._schedule.wanted_by(key):
                self._observer.add_points(search_key, proposal, key.seed, report.curves)
        elif report.out_of_memory and self._retries.after_out_of_memory(
            key, work.request, work.recompute
        ):
            request, recompute = self._retries.allowance(key)
            remedy = "recomputing activations" if recompute else f"with {request.gpus:g} of a GPU"
            self._observer.note(f"Run {key} ran out of memory; trying again {remedy}.")
            self._schedule.give_back(work.spec)
        else:
            self._finish(report.record, report)

    def _on_loss(self, work: Work, loss: Lost) -> None:
        key = work.spec.key
        self._artifacts.ended(key)
        if self._retries.after_loss(key, loss):
            self._observer.note(f"Run {key} lost its worker, and goes on elsewhere.")
            self._schedule.give_back(work.spec)
        else:
            count = self._retries.losses(key)
            cause = f"its worker died {count} times in a row. The last time: {loss.cause}"
            self._finish(Record(key, "failed", cause), Report())

    def _finish(self, record: Record, report: Report) -> None:
        self._store.add_record(record, report.weights, report.files)
        self._retries.after_progress(record.key)
        for search_key, proposal in self._schedule.wanted_by(record.key):
            self._observer.add_record(search_key, proposal, record)
        self._schedule.finish(record.key)
        self._watch.observe(record)
