"""Carries one run from its start, or a checkpoint, to its record. It knows nothing of Ray."""

import time
from contextlib import suppress
from dataclasses import replace

import torch

from despur.errors import InputError, describe
from despur.metrics.collapse import on_every_split
from despur.models.hardware import device_name
from despur.runner.executor import Work
from despur.runner.run_spec import Report, artifact_path
from despur.storage.predictions import run_files
from despur.storage.records import RUNG_CURVE, Record, SplitResult, Status
from despur.training import checkpoint
from despur.training.auxiliary_models import AuxiliaryModel
from despur.training.evaluation import NotFiniteError
from despur.training.loop import Run
from despur.training.stages import Artifact, Stage, pack, unpack

_LAST_STAGE = ""


class Attempt:
    def __init__(self, work: Work, device: torch.device) -> None:
        self._work, self._spec, self._device = work, work.spec, device
        self._started = self._last_checkpoint = time.monotonic()
        self._stages = work.inputs.stages(work.spec.config, work.spec.key.seed)
        self._artifacts: dict[str, Artifact] = {}
        for key, packed in work.artifacts.items():
            with suppress(checkpoint.DamagedError):
                self._artifacts[key] = unpack(packed)
        self._run: Run | None = None
        self._stage_run: Run | None = None
        self._saved: dict[str, bytes] = {}
        """The checkpoint until it is used, by the key of its stage."""
        if work.saved is not None:
            # Starting again costs time, but gives the same result.
            with suppress(checkpoint.DamagedError):
                key = checkpoint.stage_of(work.saved)
                if key in (_LAST_STAGE, *(stage.key for stage in self._stages_left())):
                    self._saved[key] = work.saved

    def advance(self, seconds: float) -> Report:
        """Trains for about this long. Any fault but bad input ends up in a record."""
        try:
            return self._advance(time.monotonic() + min(seconds, self._work.checkpoint_seconds))
        except NotFiniteError as error:
            return Report(record=self._record("diverged", str(error)))
        except InputError:
            raise
        except Exception as error:
            record = self._record("failed", describe(error))
            if isinstance(error, torch.OutOfMemoryError):
                return Report(record=record, out_of_memory=True)
            cuda = isinstance(error, torch.AcceleratorError) or "CUDA error" in str(error)
            return Report(record=record, device_fault=cuda)

    def _advance(self, deadline: float) -> Report:
        for stage in self._stages_left():
            try:
                return self._advance_stage(stage, deadline)
            except NotFiniteError as error:
                raise NotFiniteError(f"the {stage.name}: {error}") from None
        run = self._run = self._run or self._start()
        reported, spec, corpus = run.steps_done, self._spec, self._work.inputs.corpus
        rungs = spec.halving.bars if spec.halving else {}
        while not run.finished:
            run.advance(min((step for step in rungs if step > run.steps_done), default=None))
            if not run.finished and (cause := self._cause_to_stop(run)):
                return Report(record=self._record("stopped", cause))
            if not run.finished and time.monotonic() >= deadline:
                curves = {
                    name: [point for point in points if point[0] > reported]
                    for name, points in run.logbook.curves.items()
                }
                return Report(run.steps_done / run.total_steps, curves, self._checkpoint(run))

        with run.as_exported() as outputs_on:
            found = outputs_on("dev")
            collapse = on_every_split(gold.collapse(own) for gold, own in found.values())
            found |= outputs_on("test")
            weights = checkpoint.serialise(run.model.weights()) if spec.keep_weights else None
        splits = {
            name: SplitResult(split.role, split.fingerprint, gold.checked_score(predictions))
            for name, (gold, predictions) in found.items()
            if (split := corpus.splits[name])
        }
        files = run_files(spec.key, corpus, found) if spec.keep_predictions else {}
        record = replace(self._record("ok", None), splits=splits, collapse=collapse)
        return Report(record=record, weights=weights, files=files)

    def _stages_left(self) -> list[AuxiliaryModel]:
        return [stage for stage in self._stages if stage.key not in self._artifacts]

    def _advance_stage(self, stage: Stage, deadline: float) -> Report:
        """Reports as soon as the artifact is made, since other runs may be waiting for it."""
        run, recompute = self._stage_run, self._work.recompute
        if run is None and (run := stage.start(self._artifacts, self._device, recompute=recompute)):
            self._stage_run = self._resumed(run, stage.key)
        while run and not run.finished:
            run.advance()
            if not run.finished and time.monotonic() >= deadline:
                share, saved = run.steps_done / run.total_steps, self._checkpoint(run, stage.key)
                return Report(share, checkpoint=saved, training=stage.name)
        artifact = self._artifacts[stage.key] = stage.finish(run)
        self._stage_run = None
        return Report(files={artifact_path(stage.key): pack(artifact)}, training=stage.name)

    def _cause_to_stop(self, run: Run) -> str | None:
        halving, step = self._spec.halving, run.steps_done
        if halving is None or step not in halving.bars:
            return None
        split, _, metric = halving.select.name.partition("/")
        score = run.dev_metrics()[split][metric]
        run.logbook.add(RUNG_CURVE, step, score)
        if (bar := halving.bars[step]) is None or halving.select.sign * score >= bar:
            return None
        return f"{halving.select.name} was behind the earlier configs' at step {step}"

    def _start(self) -> Run:
        spec, inputs = self._spec, self._work.inputs
        run = Run(
            spec.config,
            spec.key.seed,
            inputs.corpus,
            inputs.pretrained,
            self._device,
            recompute=self._work.recompute,
            weak_encoders=inputs.weak_encoders,
            prepared={
                (s.term, s.name): s.for_its_term(self._artifacts[s.key]) for s in self._stages
            },
        )
        return self._resumed(run, _LAST_STAGE)

    def _resumed(self, run: Run, stage: str) -> Run:
        if saved := self._saved.pop(stage, None):
            self._started -= checkpoint.restore(run, saved)
        return run

    def _checkpoint(self, run: Run, stage: str = _LAST_STAGE) -> bytes | None:
        # One that hasn't been used yet is further on, and mustn't be replaced.
        if self._saved or time.monotonic() - self._last_checkpoint < self._work.checkpoint_seconds:
            return None
        saved = checkpoint.save(run, time.monotonic() - self._started, stage)
        self._last_checkpoint = time.monotonic()
        return saved

    def _record(self, status: Status, error: str | None) -> Record:
        run = self._run
        return Record(
            key=self._spec.key,
            status=status,
            error=error,
            seconds=time.monotonic() - self._started,
            steps=run.steps_done if run else 0,
            device=device_name(self._device),
            warnings=tuple(run.warnings()) if run and status == "ok" else (),
            curves=run.logbook.curves if run else {},
        )
