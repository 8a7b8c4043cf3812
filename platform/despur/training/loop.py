"""The one training loop. It names no term and no task."""

import math
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.models import hardware
from despur.models.base import Model, Output
from despur.streams import derive
from despur.tasks.base import Role
from despur.terms.base import Step, Term
from despur.training.best_step import BestStep, scoring_interval
from despur.training.building import build_model
from despur.training.config import Config
from despur.training.curves import Logbook
from despur.training.evaluation import NotFiniteError, split_outputs
from despur.training.inputs import RunInputs
from despur.training.method import Method
from despur.training.optimiser import AdamW


class Run:
    """One config being trained with one seed.

    `recompute` trades time for memory, by computing each layer's activations again in the backward
    pass. It doesn't change the result.
    """

    def __init__(
        self,
        config: Config,
        seed: int,
        inputs: RunInputs,
        device: torch.device,
        *,
        recompute: bool = False,
    ) -> None:
        settings = self.settings = config.train
        corpus = self.corpus = inputs.corpus
        self.seed, self.device = seed, device
        hardware.configure(device, settings.threads or torch.get_num_threads())
        self._rows = len(corpus.train.tokens)
        self.steps_done, self.total_steps = 0, settings.total_steps(self._rows)
        self.logbook = Logbook()
        self._batches = corpus.shuffled("train", settings.batch_size, device, seed, "")

        self._seed("initialisation")
        self.model = build_model(
            settings, corpus, inputs.pretrained, device, lora=config.model.lora, recompute=recompute
        )
        self.method = Method(config, seed, inputs, self.model, device, self.logbook)
        self.terms = self.method.terms
        self._select, self.best = config.select, BestStep(self.model, self.terms)
        self.model.differentiable_embeddings = bool(self.method.needing("saliency"))
        self.model.differentiable_frozen = bool(self.method.needing("frozen_saliency"))
        separate = config.needs() & {"saliency", "frozen_saliency", "head_input"}
        self.joins_passes = device.type != "cpu" and corpus.target.whole_rows and not separate

        self._main = self._main_optimisers()
        self._trained = [p for optimiser in self._main for p in optimiser.parameters]
        self.optimisers = [*self.method.optimisers, *self._main]

    @property
    def finished(self) -> bool:
        return self.steps_done >= self.total_steps

    def advance(self, until: int | None = None) -> None:
        """Trains up to the next point of the curves, or to step `until` if that comes first.

        A checkpoint may be taken between calls.
        """
        settings = self.settings
        while True:
            self.step()
            if settings.eval_every and self.steps_done % settings.eval_every == 0:
                self._log_dev_metrics()
            if settings.keep == "best":
                self._keep_best()
            if (
                self.finished
                or self.steps_done % settings.log_every == 0
                or self.steps_done == until
            ):
                break
        if self.finished:
            self.method.log_group_weights(self.steps_done)
        if not math.isfinite(self.logbook.flush(self.steps_done)["loss/total"]):
            raise NotFiniteError(f"the loss is not finite by step {self.steps_done}")

    def step(self) -> None:
        """One task step, which never waits for the device."""
        parts = self.settings.accumulation
        for part in range(parts):
            # Naming the inputs stops the backward pass at frozen layers and keeps it off critics.
            (self._loss(part) / parts).backward(inputs=self._trained)
        factor = self.settings.rate_factor(self.steps_done, self._rows)
        norm, _ = (optimiser.step(factor) for optimiser in self._main)
        if norm is not None:
            self.logbook.log("loss/gradient_norm", norm)
        self.steps_done += 1

    def _loss(self, part: int) -> Tensor:
        number = self.steps_done * self.settings.accumulation + part
        original = batch = self._batch(number)
        for name, term in self.terms.items():
            self._seed(name, "rewrite", number)
            batch = term.rewrite(batch)
        if (other := self._beside(batch, number) if batch is original else None) is None:
            output, beside = self._forward(batch, number), None
        else:
            output, others = self._forward(batch.followed_by(other), number).split(batch)
            beside = other, others
        losses_n = self.method.task_losses(output, batch)
        step = Step(self.steps_done, part, number, batch, output, losses_n, original, beside)
        for name in self.method.needing("task_loss"):
            self._seed(name, "losses", number)
            step = replace(step, losses_n=self._replaced_losses(self.terms[name], step))

        weighted_n, row_weights, penalties = step.losses_n, [], []
        for name, term in self.terms.items():
            self._seed(name, number)
            if (weights_n := term.row_weights(step)) is not None:
                weighted_n = weighted_n * weights_n
                row_weights.append(weights_n)
            if (penalty := term.penalty(step)) is not None:
                penalties.append(penalty)
        self.method.count_weights(step, row_weights)
        loss = sum(penalties, weighted_n.mean())
        self.logbook.log("loss/task", losses_n.mean())
        self.logbook.log("loss/total", loss)
        return loss

    def _replaced_losses(self, term: Term[Any], step: Step) -> Tensor:
        """A term that reads classes replaces only their part of the loss."""
        losses_n = term.row_losses(step)
        if "class_labels" in term.needs_with(term.settings):
            return self.corpus.target.losses(step.output.outputs_nk, step.batch, losses_n)
        return losses_n

    def _batch(self, number: int) -> Batch:
        for name in self.method.needing("rows"):
            return self._batches.of_rows(self.terms[name].rows(number))
        return self._batches[number]

    def _beside(self, batch: Batch, number: int) -> Batch | None:
        """A second pass doubles the operations, and a GPU waits for Python between them."""
        if not self.joins_passes:
            return None
        wanted = (term.beside(batch, number) for term in self.terms.values())
        return next((other for other in wanted if other is not None), None)

    def _forward(self, batch: Batch, number: int) -> Output:
        for name in self.method.needing("head_input"):
            self.model.into_head = partial(self.terms[name].into_head, batch_number=number)
        self._seed("dropout", number)
        output = self.model(batch)
        self.model.into_head = None
        return output

    def folded(self) -> AbstractContextManager[Model]:
        return self.method.folded()

    def metrics(self, role: Role = "dev") -> dict[str, dict[str, float]]:
        """By split, and before any term refits the head."""
        with self.folded() as model:
            outputs = split_outputs(model, self.corpus, role, self.device, self.settings.scored_in)
        by_split = self.corpus.with_gold(outputs)
        return {name: gold.score(predictions) for name, (gold, predictions) in by_split.items()}

    def warnings(self) -> list[str]:
        return self.method.warnings()

    def _main_optimisers(self) -> list[AdamW]:
        """The terms' parameters are clipped apart, so that they can't shrink the model's steps."""
        settings = self.settings
        head_lr = settings.head_lr or settings.lr
        of_model = [
            ([parameter], head_lr if self.model.in_head(name) else settings.lr)
            for name, parameter in self.model.trained().items()
        ]
        of_terms = [(term.trained_with_head(), term.lr or head_lr) for term in self.terms.values()]
        return [AdamW(part, settings.weight_decay, settings.clip) for part in (of_model, of_terms)]

    def _keep_best(self) -> None:
        if self.finished or self.steps_done % scoring_interval(self.settings, self._rows) == 0:
            split, _, metric = self.corpus.selecting(self._select)
            score = self.metrics()[split][metric.name]
            self.logbook.add("keep/score", self.steps_done, score)
            self.best.consider(metric.sign * score, self.steps_done)
        if self.finished:
            self.logbook.add("keep/step", self.steps_done, self.best.go_back(self.device))

    def _log_dev_metrics(self) -> None:
        for split, metrics in self.metrics().items():
            for metric, value in metrics.items():
                self.logbook.add(f"{split}/{metric}", self.steps_done, value)

    def _seed(self, *names: str | int) -> None:
        hardware.seed_torch(self.device, derive(self.seed, *names))
