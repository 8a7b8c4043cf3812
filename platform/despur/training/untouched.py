"""The stages that put a split through a trained classifier as it is before training."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from despur.hashing import digest
from despur.models import hardware
from despur.training import timing
from despur.training.building import build_model
from despur.training.config import ID_VERSION, Config
from despur.training.corpus import EDITS, EncodedSplit
from despur.training.evaluation import NotFiniteError, head_outputs
from despur.training.inputs import Artifact, RunInputs
from despur.training.loop import Run
from despur.training.stages import Stage


@dataclass(frozen=True)
class Untouched(Stage):
    """Its artifact is the head's outputs. It starts from any frozen states at hand."""

    split_name: str

    @cached_property
    def key(self) -> str:
        model, train = self.inputs.pretrained.identity(self.inputs.corpus.target), self.config.train
        # The frozen states of `train` are rounded as training rounds.
        frozen = [train.top_layers, train.frozen_dropout, train.precision]
        how = [self.config.model.max_length, self._precision, frozen]
        return digest([ID_VERSION, "untouched", model, self._split.fingerprint, how])

    @property
    def size(self) -> int:
        return len(self._split.tokens.ids)

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        hardware.seed_torch(device, 0)
        model = build_model(self.config.train, self.inputs.corpus, self.inputs.pretrained, device)
        with model.evaluating(self._precision):
            outputs_nk = head_outputs(model, self._split.tokens, device)
        if not model.all_finite(outputs_nk):
            raise NotFiniteError("its outputs are not finite")
        return {"outputs": outputs_nk}

    def hand_on(self, artifact: Artifact) -> RunInputs:
        return self.inputs.with_untouched({self.split_name: artifact["outputs"]})

    def stand_in(self) -> Artifact:
        shape = len(self._split.tokens), len(self.inputs.corpus.target.outputs)
        return {"outputs": np.zeros(shape, np.float32)}

    def seconds(self, device: torch.device) -> float:
        inputs = replace(self.inputs, untouched={})
        run = Run(replace(self.config, method={}), self.seed, inputs, device)
        return timing.predicting_seconds(run, [self._split.tokens])

    @property
    def _split(self) -> EncodedSplit:
        return self.inputs.corpus.splits[self.split_name]

    @property
    def _precision(self) -> hardware.Precision | None:
        return self.config.train.precision_for(self._split.role)


def untouched_stages(config: Config, seed: int, inputs: RunInputs) -> list[Stage]:
    """For the splits that are scored, and for `train` if training reads what the model gave."""
    corpus = inputs.corpus
    if config.train.leaves_untouched or not inputs.pretrained.head.is_kept_for(corpus.target):
        return []
    names = [n for n, split in corpus.splits.items() if split.role in ("dev", "test")]
    if corpus.is_unlabelled or corpus.target.unlabelled or "untouched" in config.needs():
        names.append(corpus.train_name)
    if "pairs" in config.needs():
        names.append(corpus.train_name + EDITS)
    return [Untouched("untouched model", config, seed, inputs, name) for name in names]
