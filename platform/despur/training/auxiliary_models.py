"""The stages that train what terms ask for before a run, such as a biased model or a teacher."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from despur import catalogue
from despur.data.batches import Batch
from despur.data.parts import one_text, some_rows
from despur.data.tokens import Integers, Tokens
from despur.hashing import digest
from despur.metrics.classification import Labels
from despur.models import hardware
from despur.models.base import Output
from despur.models.head import all_logits, for_every_row
from despur.models.pretrained import Pretrained
from despur.settings import in_id
from despur.streams import derive, stream
from despur.targets.base import Target
from despur.targets.one_class import OneClass
from despur.terms.auxiliary.recipes import FineTuned, Fitted, Logits, Mask, Prepared, Probe, Recipe
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.training.config import ID_VERSION, Config
from despur.training.corpus import Corpus, EncodedSplit
from despur.training.evaluation import NotFiniteError
from despur.training.loop import Run
from despur.training.stages import Artifact, Stage
from despur.training.weak_learner import WeakEncoder


@dataclass(frozen=True)
class AuxiliaryModel(Stage):
    """One recipe with one seed. It holds nothing of the method, so it can't depend on that."""

    term: str
    name: str
    recipe: Recipe
    config: Config
    seed: int
    pretrained: Pretrained
    tokens: Tokens
    labels_n: Integers
    target: Target
    fingerprint: str
    """That of `train`."""
    dev: EncodedSplit | None = None
    """For a `Probe`."""

    @cached_property
    def key(self) -> str:
        recipe, train = self.recipe, in_id(self.config.train)
        how = [recipe.text, train] if isinstance(recipe, FineTuned) else recipe.name
        data = [
            self.fingerprint,
            len(self.target.classes),
            recipe.rows,
            *self.config.model.shaping(),
        ]
        data += [self.dev.fingerprint] if self.dev else []
        return digest([ID_VERSION, self.seed, data, self.pretrained.identity(self.target), how])

    @cached_property
    def seen_n(self) -> Mask:
        rows = len(self.tokens)
        return stream(self.seed, "beforehand").permutation(rows) < (self.recipe.rows or rows)

    @cached_property
    def shown(self) -> Tokens:
        """Every row of `train`, as this model reads it."""
        if isinstance(self.recipe, FineTuned) and self.recipe.text:
            return one_text(self.tokens, self.recipe.text)
        return self.tokens

    def head(self, rows: int) -> "AuxiliaryModel":
        return replace(self, tokens=self.tokens.head(rows), labels_n=self.labels_n[:rows], dev=None)

    def start(self, device: torch.device, *, recompute: bool = False) -> Run | None:
        if isinstance(self.recipe, Fitted):
            hardware.configure(device, self.config.train.threads or torch.get_num_threads())
            return None
        tokens, gold = some_rows(self.shown, self.seen_n), Labels(self.labels_n[self.seen_n])
        splits = {"train": EncodedSplit("train", tokens, gold, self.fingerprint)}
        corpus = Corpus(self.target, splits, tokens.vocabulary())
        seed = derive(self.seed, "beforehand")
        run = Run(self.config, seed, corpus, self.pretrained, device, recompute=recompute)
        if isinstance(self.recipe, Probe):
            run.total_steps = 0
        return run

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        if isinstance(self.recipe, Fitted):
            logits_nc = self.recipe.fit(
                self.shown, self.labels_n, len(self.target.classes), self.seen_n, self.pretrained
            )
        elif isinstance(self.recipe, Probe):
            assert run is not None
            logits_nc = self._probed(self.recipe, run)
        else:
            assert run is not None
            logits_nc = all_logits(run.model, self.shown, device).cpu().numpy()
        if not np.isfinite(logits_nc).all():
            raise NotFiniteError("its outputs are not finite")
        return {"logits": logits_nc}

    def for_its_term(self, artifact: Artifact) -> Prepared:
        return Prepared(artifact["logits"], self.seen_n)

    def stand_in(self) -> Prepared:
        """What a model that learnt nothing would give. For checking and timing a run."""
        rows = len(self.tokens) + (len(self.dev.tokens) if self.dev else 0)
        return Prepared(np.zeros((rows, len(self.target.classes)), np.float32), self.seen_n)

    def _probed(self, probe: Probe, run: Run) -> Logits:
        parts = [(self.tokens, self.labels_n)]
        if self.dev and isinstance(self.dev.gold, Labels):
            parts.append((self.dev.tokens, self.dev.gold.labels))
        states = [for_every_row(run.model, own, run.device, _mean_state) for own, _ in parts]
        labels_m = torch.tensor(np.concatenate([labels_n for _, labels_n in parts])).long()
        given = (
            torch.cat(states).cpu(),
            labels_m,
            len(self.tokens),
            len(self.target.classes),
            run.seed,
        )
        return probe.fit(*given).numpy()


def _mean_state(output: Output, batch: Batch) -> Tensor:
    return batch.mean(batch.pad(output.states()))


def auxiliary_models_of(
    config: Config,
    seed: int,
    corpus: Corpus,
    pretrained: Pretrained,
    weak_encoders: Mapping[WeakLearner, WeakEncoder],
) -> list[AuxiliaryModel]:
    train, found = corpus.with_role("train"), []
    assert train is not None
    for term, settings in sorted(config.method.items()):
        recipes = catalogue.component("terms", term).recipes(settings, len(train.tokens))
        for name, recipe in recipes.items():
            assert isinstance(train.gold, Labels)
            encoder, target = WeakEncoder(pretrained, train.tokens), corpus.target.of_classes()
            if isinstance(recipe, FineTuned) and recipe.weak_learner:
                encoder, target = weak_encoders[recipe.weak_learner], OneClass(corpus.labels)
            model = (_plain(config, recipe), seed, encoder.pretrained, encoder.tokens)
            data = (train.gold.labels, target, train.fingerprint)
            dev = corpus.selecting(config.select)[1] if isinstance(recipe, Probe) else None
            found.append(AuxiliaryModel(term, name, recipe, *model, *data, dev))
    return found


def _plain(config: Config, recipe: Recipe) -> Config:
    train = replace(config.train, eval_every=None, keep="last")
    if isinstance(recipe, FineTuned):
        if recipe.epochs is not None:
            train = replace(train, epochs=recipe.epochs, steps=None, warmup_steps=None)
        if recipe.lr is not None:
            train = replace(train, lr=recipe.lr, head_lr=None)
    if isinstance(recipe, Probe):
        # Its key holds no training setting, so none may decide how its states are computed.
        train = replace(train, steps=1, epochs=None)
    if isinstance(recipe, Probe) or (isinstance(recipe, FineTuned) and recipe.weak_learner):
        train = replace(train, top_layers=None)
        config = replace(config, model=replace(config.model, lora=None))
    return replace(config, train=train, method={})
