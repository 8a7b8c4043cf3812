"""A run's terms: builds them, lends them what they may use, and folds them into the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur import catalogue
from despur.data.batches import Batch
from despur.data.tokens import Integers, Tokens
from despur.metrics.attribute import Attribute
from despur.metrics.classification import decider_of, groups_of
from despur.metrics.groups import Groups
from despur.models import hardware
from despur.models.base import Model, Output
from despur.settings import Settings
from despur.streams import derive, stream
from despur.targets.one_class import OneClass
from despur.terms.auxiliary.other_outputs import HOLDER, OtherOutputs
from despur.terms.auxiliary.recipes import GROUP_FINDER, Prepared
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.terms.base import Context, Need, Step, Term
from despur.terms.distillation import Distillation, DistillationSettings
from despur.training.building import build_model
from despur.training.config import Config, TrainSettings
from despur.training.corpus import EDITS, Corpus
from despur.training.curves import Logbook
from despur.training.group_weights import GroupWeights
from despur.training.inputs import RunInputs
from despur.training.optimiser import AdamW


class Method:
    def __init__(
        self,
        config: Config,
        seed: int,
        inputs: RunInputs,
        model: Model,
        device: torch.device,
        logbook: Logbook,
    ) -> None:
        corpus = self._corpus = inputs.corpus
        self._model, self._logbook = model, logbook
        self.inferred = _inferred(inputs.prepared, corpus, config.select)
        """The groups of `train` and of the `select` split, if a term has found any."""
        self.optimisers: list[AdamW] = []
        """Those that the terms step themselves."""
        self.terms: dict[str, Term[Any]] = {}
        lender = _Lender(
            config.train, seed, inputs, model, device, logbook, self.inferred, self.optimisers
        )
        is_trained = corpus.train_name in inputs.untouched
        terms = dict(config.method)
        if corpus.is_unlabelled and is_trained:
            terms.setdefault("distillation", DistillationSettings())
        for name in sorted(terms):
            hardware.seed_torch(device, derive(seed, "initialisation", name))
            term = catalogue.component("terms", name)(terms[name], lender.context(name))
            self.terms[name] = term.to(device)
        if is_trained and corpus.target.unlabelled and not corpus.is_unlabelled:
            self.terms[HOLDER] = OtherOutputs(Settings(), lender.context(HOLDER)).to(device)
        # A term that only holds some rows out favours none of the others.
        by_drawing = bool(set(self.needing("rows")) - set(self.needing("fit_on_train")))
        self.group_weights = GroupWeights(
            groups_of(corpus.train.gold), device, by_drawing=by_drawing
        )

    def task_losses(self, output: Output, batch: Batch) -> Tensor:
        """Without labels, a row's task is to keep its untouched outputs."""
        if not self._corpus.is_unlabelled:
            return self._model.losses(output, batch)
        distillation = self.terms["distillation"]
        assert isinstance(distillation, Distillation)
        return distillation.losses(output, batch)

    def count_weights(self, step: Step, row_weights: Sequence[Tensor]) -> None:
        within = (term.weights_within_losses(step) for term in self.terms.values())
        factors = [*row_weights, *(weights_n for weights_n in within if weights_n is not None)]
        self.group_weights.add(step.original, factors)

    def log_group_weights(self, step: int) -> None:
        for name, mean in self.group_weights.means().items():
            self._logbook.add(name, step, mean)

    def needing(self, need: Need) -> list[str]:
        return [name for name, term in self.terms.items() if need in term.needs_with(term.settings)]

    @contextmanager
    def folded(self) -> Iterator[Model]:
        """The model as it is evaluated and exported, with the terms' trained parts folded in."""
        parameters = self._model.parameters
        before: dict[str, Tensor] = {}
        try:
            # What feeds the head comes first, since another term may go by the head's outputs.
            for term in dict.fromkeys([*self.needing("head_input"), *self.terms]):
                with torch.no_grad():
                    for name, value in self.terms[term].folded().items():
                        before.setdefault(name, parameters[name].clone())
                        parameters[name].copy_(value)
            yield self._model
        finally:
            for name, value in before.items():
                parameters[name].detach().copy_(value)

    def warnings(self) -> list[str]:
        warnings = []
        for name, term in self.terms.items():
            curves = {
                key.removeprefix(f"{name}/"): [value for _, value in points]
                for key, points in self._logbook.curves.items()
            }
            warnings += [f"{name}: {warning}" for warning in term.warnings(curves)]
        return warnings


@dataclass(frozen=True)
class _Lender:
    """Makes the terms' contexts. It knows no term, so that no cycle keeps a finished model."""

    settings: TrainSettings
    seed: int
    inputs: RunInputs
    model: Model
    device: torch.device
    logbook: Logbook
    inferred: Mapping[str, Groups]
    optimisers: list[AdamW]

    def context(self, name: str) -> Context:
        inputs, corpus = self.inputs, self.inputs.corpus
        train, size = corpus.train, self.settings.batch_size
        edited = corpus.splits.get(corpus.train_name + EDITS)
        return Context(
            model=self.model,
            device=self.device,
            train_tokens=train.tokens,
            train_labels=train.labels_n,
            aux_tokens=aux.tokens if (aux := corpus.with_role("aux")) else None,
            total_steps=self.settings.total_steps(len(train.tokens)),
            batch_size=min(size, len(train.tokens)),
            batches=lambda role, purpose: corpus.shuffled(
                role, size, self.device, self.seed, f"{name}/{purpose}"
            ),
            optimiser=self._term_optimiser,
            log=lambda key, value: self.logbook.log(f"{name}/{key}", value),
            stream=partial(stream, self.seed, name),
            prepared={
                recipe: made for (term, recipe), made in inputs.prepared.items() if term == name
            },
            artifacts=inputs.artifacts,
            weak_model=self._weak_model,
            classes=len(corpus.labels),
            groups=self.inferred.get("train") or groups_of(train.gold),
            train_clusters=train.clusters,
            untouched_nk=inputs.untouched.get(corpus.train_name),
            decider=decider_of(train.gold),
            edited_tokens=edited.tokens if edited else None,
            untouched_edited_ek=inputs.untouched.get(corpus.train_name + EDITS),
        )

    def _weak_model(self, which: WeakLearner) -> tuple[Model, Tokens]:
        encoder, settings = (
            self.inputs.weak_encoders[which],
            replace(self.settings, top_layers=None),
        )
        corpus = Corpus(OneClass(self.inputs.corpus.labels), {}, encoder.tokens.vocabulary())
        return build_model(settings, corpus, encoder.pretrained, self.device), encoder.tokens

    def _term_optimiser(self, parameters: Iterable[Tensor], lr: float) -> AdamW:
        self.optimisers.append(AdamW([(parameters, lr)]))
        return self.optimisers[-1]


def inferred_groups(defies_n: Integers, labels_n: Integers, classes: Sequence[str]) -> Groups:
    attribute = Attribute.yes_or_no("defies the pattern", defies_n, "an error of the finder")
    return Groups.of([attribute], labels_n, classes)


def _inferred(
    prepared: Mapping[tuple[str, str], Prepared], corpus: Corpus, select: str | None
) -> dict[str, Groups]:
    finder = next((made for (_, name), made in prepared.items() if name == GROUP_FINDER), None)
    if finder is None:
        return {}
    splits = {"train": corpus.train, "dev": corpus.selecting(select)[1]}
    classes = np.split(finder.logits_nc.argmax(1), [len(corpus.train.tokens)])
    return {
        role: inferred_groups((classes_n != labels_n).astype(np.int64), labels_n, corpus.labels)
        for (role, split), classes_n in zip(splits.items(), classes, strict=True)
        if (labels_n := split.labels_n) is not None
    }
