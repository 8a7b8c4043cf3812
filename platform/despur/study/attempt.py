"""Carries one run from its start, or a checkpoint, to its record. It knows nothing of Ray."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import torch

from despur.errors import InputError, describe
from despur.models.hardware import device_name
from despur.models.pretrained import Pretrained
from despur.study.orders import Order, Report, outputs_path
from despur.study.predictions import run_files
from despur.study.records import RUNG_CURVE, Record, SplitResult, Status
from despur.tasks.collapse import on_every_split
from despur.terms.recipes import Prepared
from despur.terms.smaller import Smaller
from despur.training import beforehand, checkpoint
from despur.training.corpus import Corpus
from despur.training.evaluation import NotFiniteError, outputs
from despur.training.loop import Run
from despur.training.smaller import SmallerEncoder


class Attempt:
    def __init__(
        self,
        order: Order,
        corpus: Corpus,
        pretrained: Pretrained,
        device: torch.device,
        *,
        saved: bytes | None = None,
        checkpoint_seconds: float = float("inf"),
        recompute: bool = False,
        smaller: Mapping[Smaller, SmallerEncoder] | None = None,
        shared: Mapping[str, bytes] | None = None,
    ) -> None:
        """`shared` holds the outputs that other runs have made, by their keys."""
        self._order, self._corpus, self._pretrained = order, corpus, pretrained
        self._device, self._saved, self._recompute = device, saved, recompute
        self._checkpoint_seconds = checkpoint_seconds
        self._started = self._last_checkpoint = time.monotonic()
        self._run: Run | None = None
        self._earlier: Run | None = None
        self._smaller = smaller or {}
        self._prepared: dict[tuple[str, str], Prepared] = {}
        self._to_prepare = []
        for one in beforehand.preparations(
            order.config, order.key.seed, corpus, pretrained, self._smaller
        ):
            try:
                logits_nc = beforehand.unpack((shared or {}).get(one.key, b""))
                self._prepared[one.term, one.name] = Prepared(logits_nc, one.seen_n)
            except checkpoint.DamagedError:
                self._to_prepare.append(one)
        self._saved_stage: str | None = None
        if saved is not None:
            # Starting again costs time, but gives the same result.
            with suppress(checkpoint.DamagedError):
                self._saved_stage = checkpoint.stage_of(saved)
        if self._saved_stage not in ("", *(one.key for one in self._to_prepare)):
            self._saved = None

    def advance(self, seconds: float) -> Report:
        """Trains for about this long. Any fault but bad input ends up in a record."""
        try:
            return self._advance(time.monotonic() + min(seconds, self._checkpoint_seconds))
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
        if self._to_prepare:
            try:
                return self._prepare(self._to_prepare[0], deadline)
            except NotFiniteError as error:
                raise NotFiniteError(f"the {self._to_prepare[0].name}: {error}") from None
        run = self._run = self._run or self._start()
        reported, order, corpus = run.steps_done, self._order, self._corpus
        rungs = order.halving.bars if order.halving else {}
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

        with run.folded() as model:
            found = outputs(model, corpus, "dev", self._device, run.settings.scored_in)
            collapse = on_every_split(gold.collapse(own) for gold, own in found.values())
            found |= outputs(model, corpus, "test", self._device, run.settings.scored_in)
            weights = checkpoint.serialise(model.weights()) if order.keep_weights else None
        splits = {
            name: SplitResult(split.role, split.fingerprint, gold.score(predictions))
            for name, (gold, predictions) in found.items()
            if (split := corpus.splits[name])
        }
        files = run_files(order.key, corpus, found) if order.keep_predictions else {}
        record = replace(self._record("ok", None), splits=splits, collapse=collapse)
        return Report(record=record, weights=weights, files=files)

    def _prepare(self, one: beforehand.Preparation, deadline: float) -> Report:
        """Reports as soon as the model is trained, since other runs may be waiting for it."""
        run = self._earlier
        if run is None and (run := one.start(self._device, recompute=self._recompute)):
            self._earlier = self._resumed(run, one.key)
        while run and not run.finished:
            run.advance()
            if not run.finished and time.monotonic() >= deadline:
                share, saved = run.steps_done / run.total_steps, self._checkpoint(run, one.key)
                return Report(share, checkpoint=saved, training=one.name)
        prepared = self._prepared[one.term, one.name] = one.finish(run)
        self._earlier, self._to_prepare = None, self._to_prepare[1:]
        files = {outputs_path(one.key): beforehand.pack(prepared.logits_nc)}
        return Report(files=files, training=one.name)

    def _cause_to_stop(self, run: Run) -> str | None:
        halving, step = self._order.halving, run.steps_done
        if halving is None or step not in halving.bars:
            return None
        split, _, metric = halving.select.name.partition("/")
        score = run.dev_metrics()[split][metric]
        run.logbook.add(RUNG_CURVE, step, score)
        if (bar := halving.bars[step]) is None or halving.select.sign * score >= bar:
            return None
        return f"{halving.select.name} was behind the earlier configs' at step {step}"

    def _start(self) -> Run:
        order = self._order
        run = Run(
            order.config,
            order.key.seed,
            self._corpus,
            self._pretrained,
            self._device,
            recompute=self._recompute,
            smaller=self._smaller,
            prepared=self._prepared,
        )
        return self._resumed(run, "")

    def _resumed(self, run: Run, stage: str) -> Run:
        if self._saved is not None and self._saved_stage == stage:
            self._started -= checkpoint.restore(run, self._saved)
            self._saved = None
        return run

    def _checkpoint(self, run: Run, stage: str = "") -> bytes | None:
        # One that hasn't been used yet is further on, and mustn't be replaced.
        if self._saved or time.monotonic() - self._last_checkpoint < self._checkpoint_seconds:
            return None
        saved = checkpoint.save(run, time.monotonic() - self._started, stage)
        self._last_checkpoint = time.monotonic()
        return saved

    def _record(self, status: Status, error: str | None) -> Record:
        run = self._run
        return Record(
            key=self._order.key,
            status=status,
            error=error,
            seconds=time.monotonic() - self._started,
            steps=run.steps_done if run else 0,
            device=device_name(self._device),
            warnings=tuple(run.warnings()) if run and status == "ok" else (),
            curves=run.logbook.curves if run else {},
        )
