"""The driver: hands a schedule's runs to an executor, and stores what comes back."""

from contextlib import closing
from typing import Protocol

from despur.config.job import Job
from despur.runner.allocation import Allocator
from despur.runner.artifact_cache import ArtifactCache, SharedStages
from despur.runner.checkpoint_writer import CheckpointWriter
from despur.runner.events import Ended, Event, Lost, OutOfMemory, Progress, StageDone
from despur.runner.executor import Executor, RunSpec, Work
from despur.runner.inputs import InputLoader
from despur.runner.recovery import FailureWatch, WorkerLosses
from despur.runner.schedule import Schedule
from despur.runner.stages import stages_of
from despur.runner.weights import add_run, keep_pretrained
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
        self._losses, self._failures = WorkerLosses(), FailureWatch(store)
        self._artifacts = ArtifactCache(store.folder, schedule.take, self._shared_stages)
        self._checkpoints = CheckpointWriter(store.folder)
        self._allocator = Allocator(executor.request)

    def drive(self) -> None:
        with closing(self._checkpoints):
            while self._schedule.has_work():
                events = self._executor.poll(self._next_work)
                for work, event in events:
                    self._handle(work, event)
                self._checkpoints.check()
                # Work that starts and ends within one poll is never seen running.
                self._observer.refresh(self._executor.running or min(1, len(events)))

    def _shared_stages(self, spec: RunSpec) -> SharedStages:
        stages = stages_of(spec, self._loader.inputs(spec.config))
        return {stage.key: stage for stage in stages if stage.key is not None}

    def _next_work(self) -> Work | None:
        if (ready := self._artifacts.take()) is None:
            return None
        return Work(
            spec=ready.spec,
            inputs=self._loader.inputs(ready.spec.config),
            allocation=self._allocator.allocation(ready.spec),
            checkpoint_seconds=60 * self._job.resources.checkpoint_minutes,
            saved=None if ready.only else self._checkpoints.read(ready.spec.key),
            artifacts=ready.artifacts,
            resident=ready.resident,
            only=ready.only,
        )

    def _handle(self, work: Work, event: Event) -> None:
        match event:
            case Progress():
                self._on_progress(work, event)
            case StageDone():
                self._on_stage_done(work, event)
            case OutOfMemory():
                self._on_out_of_memory(work, event)
            case Ended():
                self._on_end(work, event)
            case Lost():
                self._on_loss(work, event)

    def _on_progress(self, work: Work, progress: Progress) -> None:
        key = work.spec.key
        if progress.checkpoint is not None:
            self._checkpoints.write(key, progress.checkpoint)
            self._losses.forget(key)
        if progress.curves:
            for search_key, proposal in self._schedule.wanted_by(key):
                self._observer.add_points(search_key, proposal, key.seed, progress.curves)

    def _on_stage_done(self, work: Work, done: StageDone) -> None:
        self._artifacts.add(done.key, done.artifact)
        self._losses.forget(work.spec.key)
        if done.is_last:
            self._artifacts.requeue(work.spec)

    def _on_out_of_memory(self, work: Work, ended: OutOfMemory) -> None:
        if (larger := self._allocator.grow(work.spec, work.allocation)) is None:
            self._on_end(work, ended)
            return
        if larger.recompute:
            remedy = "recomputing activations"
        else:
            remedy = f"with {larger.request.gpus:g} of a GPU"
        self._observer.note(f"Run {work.spec.key} ran out of memory; trying again {remedy}.")
        self._artifacts.requeue(work.spec)

    def _on_loss(self, work: Work, loss: Lost) -> None:
        key = work.spec.key
        self._losses.add(key, loss)
        if self._losses.too_many(key):
            count = self._losses.count(key)
            cause = f"its worker died {count} times in a row. The last time: {loss.cause}"
            self._on_end(work, Ended(Record(key, "failed", cause)))
        else:
            self._observer.note(f"Run {key} lost its worker, and goes on elsewhere.")
            self._artifacts.requeue(work.spec)

    def _on_end(self, work: Work, ended: Ended) -> None:
        config, record = work.spec.config, ended.record
        if ended.gpu_memory and self._job.resources.gpus == "auto":
            self._allocator.measured(config, ended.gpu_memory)
        if ended.weights is not None:
            keep_pretrained(self._store, config, work.inputs.pretrained)
        self._artifacts.release(record.key)
        self._checkpoints.discard(record.key)
        add_run(self._store, record, ended.weights, ended.files)
        self._losses.forget(record.key)
        for search_key, proposal in self._schedule.wanted_by(record.key):
            self._observer.add_record(search_key, proposal, record)
        self._schedule.finish(record.key)
        self._failures.observe(record)
