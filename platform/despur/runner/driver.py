"""The driver: hands a schedule's runs to an executor, and stores what comes back."""

from contextlib import closing
from typing import Protocol

from despur.config.job import Job
from despur.runner.artifact_cache import ArtifactCache
from despur.runner.card_shares import CardShares
from despur.runner.checkpoint_writer import CheckpointWriter
from despur.runner.executor import Executor, Lost, Work
from despur.runner.inputs import InputLoader
from despur.runner.recovery import FailureWatch
from despur.runner.retries import Retries
from despur.runner.run_spec import Report, RunSpec
from despur.runner.schedule import Schedule
from despur.runner.weights import keep_pretrained
from despur.search.selection import Proposal
from despur.storage.records import Record
from despur.storage.store import SearchKey, Store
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
        self._retries, self._watch = Retries(), FailureWatch(store)
        self._artifacts = ArtifactCache(store.folder, schedule.take, self._stage_keys)
        self._checkpoints, self._cards = (
            CheckpointWriter(store.folder),
            CardShares(executor.request),
        )

    def drive(self) -> None:
        with closing(self._checkpoints):
            while self._schedule.has_work():
                for work, event in self._executor.poll(self._next_work):
                    if isinstance(event, Lost):
                        self._on_loss(work, event)
                    else:
                        self._on_report(work, event)
                self._checkpoints.check()
                self._observer.refresh(self._executor.running)

    def _stage_keys(self, spec: RunSpec) -> list[str]:
        stages = self._loader.inputs(spec.config).stages(spec.config, spec.key.seed)
        return [stage.key for stage in stages]

    def _next_work(self) -> Work | None:
        if (handout := self._artifacts.take()) is None:
            return None
        spec = handout.spec
        request, recompute = self._retries.allowance(spec.key, self._cards.request(spec.config))
        return Work(
            spec=spec,
            inputs=self._loader.inputs(spec.config),
            request=request,
            recompute=recompute,
            checkpoint_seconds=60 * self._job.resources.checkpoint_minutes,
            saved=None if handout.only else self._checkpoints.read(spec.key),
            artifacts=handout.artifacts,
            only=handout.only,
        )

    def _on_report(self, work: Work, report: Report) -> None:
        key = work.spec.key
        if report.record is None:
            self._on_progress(work, report)
        elif report.out_of_memory and self._retries.after_out_of_memory(
            key, work.request, work.recompute
        ):
            request, recompute = self._retries.allowance(key, work.request)
            remedy = "recomputing activations" if recompute else f"with {request.gpus:g} of a GPU"
            self._observer.note(f"Run {key} ran out of memory; trying again {remedy}.")
            self._artifacts.go_on_with(work.spec)
        else:
            if report.gpu_memory and self._job.resources.gpus == "auto":
                self._cards.measured(work.spec.config, report.gpu_memory)
            if report.weights is not None:
                keep_pretrained(self._store, work.spec.config, work.inputs.pretrained)
            self._finish(report.record, report)

    def _on_progress(self, work: Work, report: Report) -> None:
        key = work.spec.key
        self._artifacts.add(report.artifacts)
        if report.checkpoint is not None:
            self._checkpoints.write(key, report.checkpoint)
        if report.artifacts or report.checkpoint:
            self._retries.after_progress(key)
        if report.paused:
            self._artifacts.go_on_with(work.spec)
        for search_key, proposal in self._schedule.wanted_by(key) if report.curves else ():
            self._observer.add_points(search_key, proposal, key.seed, report.curves)

    def _on_loss(self, work: Work, loss: Lost) -> None:
        key = work.spec.key
        if self._retries.after_loss(key, loss):
            self._observer.note(f"Run {key} lost its worker, and goes on elsewhere.")
            self._artifacts.go_on_with(work.spec)
        else:
            count = self._retries.losses(key)
            cause = f"its worker died {count} times in a row. The last time: {loss.cause}"
            self._finish(Record(key, "failed", cause), Report())

    def _finish(self, record: Record, report: Report) -> None:
        self._artifacts.ended(record.key)
        self._checkpoints.discard(record.key)
        self._store.add_record(record, report.weights, report.files)
        self._retries.after_progress(record.key)
        for search_key, proposal in self._schedule.wanted_by(record.key):
            self._observer.add_record(search_key, proposal, record)
        self._schedule.finish(record.key)
        self._watch.observe(record)
