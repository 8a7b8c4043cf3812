"""Carries one run from its start, or a checkpoint, to its record. It knows nothing of Ray."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from despur.data.tensor_files import DamagedError
from despur.errors import InputError, describe
from despur.metrics.collapse import on_every_split
from despur.models import hardware
from despur.models.changes import serialise
from despur.runner.executor import Work
from despur.runner.run_spec import Checkpoint, Report
from despur.storage.predictions import run_files
from despur.storage.records import RUNG_CURVE, Record, SplitResult, Status
from despur.training import checkpoint
from despur.training.evaluation import NotFiniteError, with_gold
from despur.training.frozen_layers import with_frozen_states
from despur.training.loop import Run
from despur.training.refitting import refitted
from despur.training.stages import Stage
from despur.training.trained import Trained, trained_so_far

_OWN_TRAINING = ""


class Attempt:
    def __init__(self, work: Work, device: torch.device) -> None:
        self._work, self._spec, self._device = work, work.spec, device
        self._config, self._seed = work.spec.config, work.spec.key.seed
        self._started = self._last_checkpoint = time.monotonic()
        self._inputs, self._artifacts = work.inputs, dict(work.artifacts)
        self._shards = self._inputs.frozen_shards(self._config)
        self._run: Run | None = None
        self._stage_run: Run | None = None
        self._trained: Trained | None = None
        self._shared_seconds = 0.0
        if shared := self._artifacts.get(work.spec.shared or ""):
            self._trained = Trained.from_artifact(shared)
            self._shared_seconds = self._trained.seconds
        self._saved: checkpoint.Saved | None = None
        """The checkpoint, until it is used."""
        if work.saved is not None:
            # Starting again costs time, but gives the same result.
            with suppress(DamagedError):
                saved = checkpoint.Saved(work.saved)
                keys = {stage.key for stage in self._inputs.stages(self._config, self._seed)}
                if saved.stage in {_OWN_TRAINING, *keys} - set(self._artifacts):
                    self._saved = saved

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
        if self._trained is None:
            if self._run is None and (stage := self._next_stage()):
                try:
                    return self._advance_stage(stage, deadline)
                except NotFiniteError as error:
                    raise NotFiniteError(f"the {stage.name}: {error}") from None
            if report := self._train(deadline):
                return report
        assert self._trained is not None
        return self._scored(self._trained)

    def _next_stage(self) -> Stage | None:
        for shard in self._shards:
            if shard.key not in self._artifacts and self._work.only in (None, shard.key):
                return shard
        if self._shards:
            corpus = with_frozen_states(self._inputs.corpus, self._shards, self._artifacts)
            self._inputs, self._shards = replace(self._inputs, corpus=corpus), []
        stages = self._inputs.auxiliary_models(self._config, self._seed)
        return next((stage for stage in stages if stage.key not in self._artifacts), None)

    def _advance_stage(self, stage: Stage, deadline: float) -> Report:
        """Reports as soon as the artifact is made, since other runs may be waiting for it."""
        run = self._stage_run
        if run is None and (run := stage.start(self._device, recompute=self._work.recompute)):
            self._stage_run = self._resumed(run, stage.key)
        while run and not run.finished:
            run.advance()
            if not run.finished and time.monotonic() >= deadline:
                share, saved = run.steps_done / run.total_steps, self._checkpoint(run, stage.key)
                return Report(share, checkpoint=saved, training=stage.name)
        made = {stage.key: stage.finish(run, self._device)}
        self._artifacts |= made
        self._stage_run = None
        share = sum(s.key in self._artifacts for s in self._shards) / max(1, len(self._shards))
        return Report(share or 1, artifacts=made, paused=bool(self._work.only), training=stage.name)

    def _train(self, deadline: float) -> Report | None:
        """None once it is trained, if there is nothing to share."""
        run = self._run = self._run or self._start()
        reported, spec = run.steps_done, self._spec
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
        # All seeds share an untouched model, and some of them keep its weights.
        with_weights = spec.keep_weights or run.settings.leaves_untouched
        for_refit = bool(spec.shared) or self._config.refits()
        found = trained_so_far(run, ("dev", "test"), for_refit=for_refit, with_weights=with_weights)
        warnings = tuple(run.warnings()) if run.total_steps else ()
        self._trained = replace(found, seconds=time.monotonic() - self._started, warnings=warnings)
        if spec.shared:
            return Report(artifacts={spec.shared: self._trained.as_artifact()})
        return None

    def _scored(self, trained: Trained) -> Report:
        spec, corpus = self._spec, self._inputs.corpus
        hardware.configure(self._device, self._config.train.threads or torch.get_num_threads())
        trained = refitted(trained, self._config, self._seed, corpus)
        found = with_gold(corpus, trained.outputs)
        on_dev = {name: own for name, own in found.items() if corpus.splits[name].role == "dev"}
        for name, (_, predictions) in on_dev.items() if trained.inputs else ():
            if not np.isfinite(predictions).all():
                raise NotFiniteError(f"the model's outputs on {name} are not finite")
        splits = {
            name: SplitResult(split.role, split.fingerprint, gold.checked_score(predictions))
            for name, (gold, predictions) in found.items()
            if (split := corpus.splits[name])
        }
        collapse = on_every_split(gold.collapse(own) for gold, own in on_dev.values())
        record = replace(self._record("ok", None), splits=splits, collapse=collapse)
        return Report(
            record=replace(record, warnings=trained.warnings),
            weights=serialise(trained.weights) if spec.keep_weights else None,
            files=run_files(spec.key, corpus, trained.outputs) if spec.keep_predictions else {},
            gpu_memory=hardware.peak_memory_share(self._device) if self._run else None,
        )

    def _cause_to_stop(self, run: Run) -> str | None:
        halving, step = self._spec.halving, run.steps_done
        if halving is None or step not in halving.bars:
            return None
        split, _, metric = halving.select.name.partition("/")
        so_far = trained_so_far(run, ["dev"], for_refit=self._config.refits())
        so_far = refitted(so_far, self._config, self._seed, run.corpus)
        gold, predictions = with_gold(run.corpus, so_far.outputs)[split]
        run.logbook.add(RUNG_CURVE, step, score := gold.score(predictions)[metric])
        if (bar := halving.bars[step]) is None or halving.select.sign * score >= bar:
            return None
        return f"{halving.select.name} was behind the earlier configs' at step {step}"

    def _start(self) -> Run:
        inputs = self._inputs
        stages = inputs.auxiliary_models(self._config, self._seed)
        run = Run(
            self._config.until_refit(),
            self._seed,
            inputs.corpus,
            inputs.pretrained,
            self._device,
            recompute=self._work.recompute,
            weak_encoders=inputs.weak_encoders,
            prepared={(s.term, s.name): s.for_its_term(self._artifacts[s.key]) for s in stages},
        )
        return self._resumed(run, _OWN_TRAINING)

    def _resumed(self, run: Run, stage: str) -> Run:
        if self._saved and self._saved.stage == stage:
            self._started -= self._saved.restore(run)
            self._saved = None
        return run

    def _checkpoint(self, run: Run, stage: str = _OWN_TRAINING) -> Checkpoint | None:
        # One that hasn't been used yet is further on, and mustn't be replaced.
        if self._saved or time.monotonic() - self._last_checkpoint < self._work.checkpoint_seconds:
            return None
        self._last_checkpoint = time.monotonic()
        return Checkpoint(checkpoint.save(run, self._last_checkpoint - self._started, stage))

    def _record(self, status: Status, error: str | None) -> Record:
        steps, curves = 0, {}
        if self._trained:
            steps, curves = self._trained.steps, self._trained.curves
        elif self._run:
            steps, curves = self._run.steps_done, self._run.logbook.curves
        return Record(
            key=self._spec.key,
            status=status,
            error=error,
            seconds=time.monotonic() - self._started + self._shared_seconds,
            shared_seconds=self._shared_seconds,
            steps=steps,
            device=hardware.device_name(self._device),
            curves=curves,
        )
