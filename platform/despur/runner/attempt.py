"""Carries one run through its stages, from its start or a checkpoint, and scores it."""

import time
from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
import torch

from despur.data.tensor_files import DamagedError
from despur.errors import InputError, describe
from despur.metrics.collapse import on_every_split
from despur.models import hardware
from despur.models.changes import serialise, with_target
from despur.runner.events import (
    Checkpoint,
    DeviceFault,
    Ended,
    OutOfMemory,
    Progress,
    Report,
    StageDone,
)
from despur.runner.executor import Work
from despur.runner.stages import StoppedError, stages_of
from despur.storage.predictions import run_files
from despur.storage.records import Record, SplitResult, Status
from despur.training import checkpoint
from despur.training.evaluation import NotFiniteError
from despur.training.inputs import Artifact
from despur.training.loop import Run
from despur.training.stages import Stage

REPORT_SECONDS = 10
_SECONDS = "seconds"
"""In the main stage's artifact, the time that its run had taken, which sharers count as theirs."""


class Attempt:
    def __init__(self, work: Work, device: torch.device) -> None:
        self._work, self._device, self._inputs = work, device, work.inputs
        self._started = self._last_checkpoint = self._deadline = time.monotonic()
        self._shared_seconds = 0.0
        self._main_run: Run | None = None
        self._stages = _stages_needed(work)
        self._saved = _usable_checkpoint(work, self._stages)
        """Until its stage is reached."""
        self._reports = self._carry_out()

    def advance(self, seconds: float = REPORT_SECONDS) -> Report:
        """Trains for about this long. Any fault but bad input ends up in a record."""
        self._deadline = time.monotonic() + min(seconds, self._work.checkpoint_seconds)
        try:
            report = next(self._reports)
        except InputError:
            raise
        except Exception as error:
            return self._ended_by(error)
        if report.is_last:
            # The generator and this attempt hold each other, and with that the model.
            self._reports.close()
        return report

    def _carry_out(self) -> Generator[Report, None, None]:
        work, artifacts = self._work, dict(self._work.artifacts)
        hardware.configure(self._device, work.spec.config.train.threads or torch.get_num_threads())
        for number, stage in enumerate(self._stages):
            stage = replace(stage, inputs=self._inputs)
            if stage.key in artifacts:
                artifact = artifacts[stage.key]
                if stage.is_main:
                    self._shared_seconds = artifact[_SECONDS].item()
            else:
                artifact = yield from self._make(stage)
                if stage.key is not None:
                    # Two terms may ask for one model.
                    artifacts[stage.key] = artifact
                    share = _share_done(self._stages, number)
                    yield StageDone(stage.name, share, stage.key, artifact, work.only is not None)
            self._inputs = stage.hand_on(artifact)
        yield self._scored()

    def _make(self, stage: Stage) -> Generator[Progress, None, Artifact]:
        try:
            if run := stage.start(self._device, recompute=self._work.allocation.recompute):
                yield from self._train(stage, run)
            artifact = stage.finish(run, self._device)
        except NotFiniteError as error:
            if stage.is_main:
                raise
            raise NotFiniteError(f"the {stage.name}: {error}") from None
        if stage.is_main:
            return {**artifact, _SECONDS: np.array([time.monotonic() - self._started])}
        return artifact

    def _train(self, stage: Stage, run: Run) -> Generator[Progress, None, None]:
        if self._saved and self._saved.stage == _name_in_checkpoint(stage):
            self._started -= self._saved.restore(run)
            self._saved = None
        if stage.is_main:
            self._main_run = run
        reported = run.steps_done
        while not run.finished:
            stage.advance(run)
            if not run.finished and time.monotonic() >= self._deadline:
                curves = run.logbook.since(reported) if stage.is_main else {}
                reported = run.steps_done
                share = run.steps_done / run.total_steps
                yield Progress(stage.name, share, curves, self._checkpoint_if_due(stage, run))

    def _checkpoint_if_due(self, stage: Stage, run: Run) -> Checkpoint | None:
        now = time.monotonic()
        # One that hasn't been used yet is further on, and mustn't be replaced.
        if self._saved or now - self._last_checkpoint < self._work.checkpoint_seconds:
            return None
        self._last_checkpoint = now
        return Checkpoint(checkpoint.save(run, now - self._started, _name_in_checkpoint(stage)))

    def _scored(self) -> Ended:
        spec, corpus, trained = self._work.spec, self._inputs.corpus, self._inputs.trained
        assert trained is not None
        splits, collapses = {}, []
        for name, (gold, predictions) in corpus.with_gold(trained.outputs).items():
            split = corpus.splits[name]
            if split.role == "dev":
                # Outputs that were kept for a refit haven't been checked yet.
                if trained.inputs and not np.isfinite(predictions).all():
                    raise NotFiniteError(f"the model's outputs on {name} are not finite")
                collapses.append(gold.collapse(predictions))
            splits[name] = SplitResult(
                split.role, split.fingerprint, gold.checked_score(predictions)
            )
        record = replace(
            self._record("ok", None),
            splits=splits,
            collapse=on_every_split(collapses),
            warnings=trained.warnings,
        )
        weights, files = None, {}
        if spec.keep_weights:
            boundary = next((corpus.boundary(name) for name in splits), None)
            weights = serialise(with_target(trained.weights, corpus.target, boundary))
        if spec.keep_predictions:
            files = run_files(spec.key, corpus, trained.outputs, trained.untouched)
        return Ended(
            record,
            weights=weights,
            files=files,
            gpu_memory=hardware.peak_memory_share(self._device) if self._main_run else None,
        )

    def _ended_by(self, error: Exception) -> Ended:
        if isinstance(error, StoppedError):
            return Ended(self._record("stopped", str(error)))
        if isinstance(error, NotFiniteError):
            return Ended(self._record("diverged", str(error)))
        record = self._record("failed", describe(error))
        if isinstance(error, torch.OutOfMemoryError):
            return OutOfMemory(record)
        if isinstance(error, torch.AcceleratorError) or "CUDA error" in str(error):
            return DeviceFault(record)
        return Ended(record)

    def _record(self, status: Status, error: str | None) -> Record:
        steps, curves = 0, {}
        if trained := self._inputs.trained:
            steps, curves = trained.steps, trained.curves
        elif self._main_run:
            steps, curves = self._main_run.steps_done, self._main_run.logbook.curves
        return Record(
            key=self._work.spec.key,
            status=status,
            error=error,
            seconds=time.monotonic() - self._started + self._shared_seconds,
            shared_seconds=self._shared_seconds,
            steps=steps,
            device=hardware.device_name(self._device),
            curves=curves,
        )


def _stages_needed(work: Work) -> list[Stage]:
    stages = stages_of(work.spec, work.inputs)
    if work.only is not None:
        return [stage for stage in stages if stage.key == work.only]
    for number, stage in enumerate(stages):
        if stage.is_main and stage.key in work.artifacts:
            return stages[number:]
    return stages


def _usable_checkpoint(work: Work, stages: Sequence[Stage]) -> checkpoint.Saved | None:
    if work.saved is None:
        return None
    try:
        saved = checkpoint.Saved(work.saved)
    except DamagedError:
        # Starting again costs time, but gives the same result.
        return None
    to_make = (stage for stage in stages if stage.key not in work.artifacts)
    return saved if saved.stage in map(_name_in_checkpoint, to_make) else None


def _name_in_checkpoint(stage: Stage) -> str:
    """The main stage's key depends on the job's other arms, which may change before it goes on."""
    return "" if stage.is_main else stage.key or stage.name


def _share_done(stages: Sequence[Stage], number: int) -> float:
    """Of the stages that have the same name as this one, once it is done."""
    names = [stage.name for stage in stages]
    return names[: number + 1].count(names[number]) / names.count(names[number])
