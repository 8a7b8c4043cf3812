"""The stages that make what terms ask for before a run, such as a biased model or a teacher."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from despur import catalogue
from despur.data.batches import Batch
from despur.data.parts import one_text, some_rows
from despur.data.tokens import Integers, Tokens
from despur.hashing import digest
from despur.metrics.classification import Labels
from despur.models.base import Output
from despur.models.head import all_logits, for_every_row
from despur.models.pretrained import Pretrained
from despur.settings import in_id
from despur.streams import derive, stream
from despur.targets.base import Target
from despur.targets.one_class import OneClass
from despur.terms.auxiliary.recipes import FineTuned, Fitted, Logits, Mask, Prepared, Probe, Recipe
from despur.training import timing
from despur.training.config import ID_VERSION, Config
from despur.training.corpus import Corpus, EncodedSplit
from despur.training.evaluation import NotFiniteError
from despur.training.inputs import Artifact, RunInputs
from despur.training.loop import Run
from despur.training.stages import Stage


@dataclass(frozen=True)
class AuxiliaryModel(Stage):
    """Carries out a term's recipe. The term gets its logits on every row of `train`."""

    term: str
    recipe: Recipe
    most_rows: int | None = None
    """If set, it reads only the first rows, to be rehearsed or timed."""

    @abstractmethod
    def logits(self, run: Run | None, device: torch.device) -> Logits: ...

    @property
    def pretrained(self) -> Pretrained:
        return self.inputs.pretrained

    @property
    def target(self) -> Target:
        return self.inputs.corpus.target.of_classes()

    @property
    def plain_config(self) -> Config:
        """The run's own without its method, on which a shared model mustn't depend."""
        train = replace(self.config.train, eval_every=None, keep="last")
        return replace(self.config, train=train, method={})

    @cached_property
    def tokens(self) -> Tokens:
        """The rows of `train`, as this model reads them."""
        return self._first_rows(self.inputs.corpus.train.tokens)

    @property
    def labels_n(self) -> Integers:
        return _labels(self.inputs.corpus.train)[: self.most_rows]

    @cached_property
    def seen_n(self) -> Mask:
        """The rows that it learns from."""
        rows = len(self.labels_n)
        return stream(self.seed, "beforehand").permutation(rows) < (self.recipe.rows or rows)

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        logits_nc = self.logits(run, device)
        if not np.isfinite(logits_nc).all():
            raise NotFiniteError("its outputs are not finite")
        return {"logits": logits_nc}

    def hand_on(self, artifact: Artifact) -> RunInputs:
        prepared = {(self.term, self.name): Prepared(artifact["logits"], self.seen_n)}
        return replace(self.inputs, prepared={**self.inputs.prepared, **prepared})

    def stand_in(self) -> Artifact:
        """What a model that learnt nothing would give."""
        return {"logits": np.zeros((len(self.labels_n), len(self.target.classes)), np.float32)}

    def seconds(self, device: torch.device) -> float:
        run = self.start(device)
        assert run is not None
        return timing.training_seconds(run) + timing.predicting_seconds(run, [self.tokens])

    def rehearse(self, device: torch.device) -> None:
        sample = self._sample(self.config.train.batch_size)
        run = sample.start(device)
        if run and not run.finished:
            run.step()
        sample.finish(run, device)

    def _key(self, how: object, *other_data: str) -> str:
        data = [self.inputs.corpus.train.fingerprint, len(self.target.classes), self.recipe.rows]
        data += [*self.plain_config.model.shaping(), *other_data]
        return digest([ID_VERSION, self.seed, data, self.pretrained.identity(self.target), how])

    def _new_run(self, device: torch.device, recompute: bool) -> Run:
        tokens, gold = some_rows(self.tokens, self.seen_n), Labels(self.labels_n[self.seen_n])
        train = EncodedSplit("train", tokens, gold, self.inputs.corpus.train.fingerprint)
        corpus = Corpus(self.target, {"train": train}, tokens.vocabulary())
        seed = derive(self.seed, "beforehand")
        inputs = RunInputs(corpus, self.pretrained)
        return Run(self.plain_config, seed, inputs, device, recompute=recompute)

    def _sample(self, rows: int) -> Self:
        return replace(self, most_rows=rows)

    def _first_rows(self, tokens: Tokens) -> Tokens:
        return tokens if self.most_rows is None else tokens.first_rows(self.most_rows)


@dataclass(frozen=True)
class FineTunedModel(AuxiliaryModel):
    recipe: FineTuned

    @cached_property
    def key(self) -> str:
        return self._key([self.recipe.text, in_id(self.plain_config.train)])

    @property
    def pretrained(self) -> Pretrained:
        if which := self.recipe.weak_learner:
            return self.inputs.weak_encoders[which].pretrained
        return super().pretrained

    @property
    def target(self) -> Target:
        return OneClass(self.inputs.corpus.labels) if self.recipe.weak_learner else super().target

    @property
    def plain_config(self) -> Config:
        config, recipe = super().plain_config, self.recipe
        train = config.train
        if recipe.epochs is not None:
            train = replace(train, epochs=recipe.epochs, steps=None, warmup_steps=None)
        if recipe.lr is not None:
            train = replace(train, lr=recipe.lr, head_lr=None)
        config = replace(config, train=train)
        return _with_nothing_frozen(config) if recipe.weak_learner else config

    @cached_property
    def tokens(self) -> Tokens:
        which, text = self.recipe.weak_learner, self.recipe.text
        source = self.inputs.weak_encoders[which] if which else self.inputs.corpus.train
        tokens = self._first_rows(source.tokens)
        return one_text(tokens, text) if text else tokens

    def start(self, device: torch.device, *, recompute: bool = False) -> Run:
        return self._new_run(device, recompute)

    def logits(self, run: Run | None, device: torch.device) -> Logits:
        assert run is not None
        return all_logits(run.model, self.tokens, device).cpu().numpy()


@dataclass(frozen=True)
class FittedModel(AuxiliaryModel):
    recipe: Fitted

    @cached_property
    def key(self) -> str:
        return self._key(self.recipe.name)

    def logits(self, run: Run | None, device: torch.device) -> Logits:
        classes = len(self.target.classes)
        return self.recipe.fit(self.tokens, self.labels_n, classes, self.seen_n, self.pretrained)

    def seconds(self, device: torch.device) -> float:
        self.start(device)
        # The first fit pays for imports.
        self._sample(2).finish(None, device)
        sample = self._sample(16 * timing.SAMPLE_ROWS)
        seconds = timing.seconds_of(lambda: sample.finish(None, device))
        return seconds * len(self.tokens) / len(sample.tokens)


@dataclass(frozen=True)
class ProbeModel(AuxiliaryModel):
    """Its logits on `train` are followed by those on the `select` split."""

    recipe: Probe

    @cached_property
    def key(self) -> str:
        return self._key(self.recipe.name, self._dev.fingerprint)

    @property
    def plain_config(self) -> Config:
        # Its key holds no training setting, so none may decide how its states are computed.
        config = _with_nothing_frozen(super().plain_config)
        return replace(config, train=replace(config.train, steps=1, epochs=None))

    def start(self, device: torch.device, *, recompute: bool = False) -> Run:
        run = self._new_run(device, recompute)
        run.total_steps = 0
        return run

    def logits(self, run: Run | None, device: torch.device) -> Logits:
        assert run is not None
        splits = (self.tokens, self._first_rows(self._dev.tokens))
        states = [for_every_row(run.model, tokens, device, _mean_state) for tokens in splits]
        labels_m = np.concatenate([self.labels_n, _labels(self._dev)[: self.most_rows]])
        logits_mc = self.recipe.fit(
            torch.cat(states).cpu(),
            torch.tensor(labels_m).long(),
            len(self.tokens),
            len(self.target.classes),
            run.seed,
        )
        return logits_mc.numpy()

    def stand_in(self) -> Artifact:
        rows = len(self.tokens) + len(self._dev.tokens)
        return {"logits": np.zeros((rows, len(self.target.classes)), np.float32)}

    @property
    def _dev(self) -> EncodedSplit:
        return self.inputs.corpus.selecting(self.config.select)[1]


_STAGES: dict[type[Recipe], type[AuxiliaryModel]] = {
    FineTuned: FineTunedModel,
    Fitted: FittedModel,
    Probe: ProbeModel,
}


def auxiliary_models_of(config: Config, seed: int, inputs: RunInputs) -> list[AuxiliaryModel]:
    rows = len(inputs.corpus.train.tokens)
    return [
        _STAGES[type(recipe)](name, config, seed, inputs, term, recipe)
        for term, settings in sorted(config.method.items())
        for name, recipe in catalogue.component("terms", term).recipes(settings, rows).items()
    ]


def _labels(split: EncodedSplit) -> Integers:
    assert split.labels_n is not None
    return split.labels_n


def _mean_state(output: Output, batch: Batch) -> Tensor:
    return batch.mean(batch.pad(output.states()))


def _with_nothing_frozen(config: Config) -> Config:
    train, model = replace(config.train, top_layers=None), replace(config.model, lora=None)
    return replace(config, train=train, model=model)
