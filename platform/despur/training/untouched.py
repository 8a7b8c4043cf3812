"""The stage that puts every split through the model as it is before training."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from despur.hashing import digest
from despur.models import hardware
from despur.models.base import Model
from despur.training import timing
from despur.training.building import build_model
from despur.training.config import ID_VERSION, Config
from despur.training.corpus import EncodedSplit
from despur.training.evaluation import NotFiniteError, head_outputs
from despur.training.loop import Run
from despur.training.stages import Artifact, RunInputs, Stage


class Untouched(Stage):
    """Its artifact is the head's outputs by split. It starts from any frozen states at hand."""

    @cached_property
    def key(self) -> str:
        model, train = self.inputs.pretrained.identity(self.inputs.corpus.target), self.config.train
        rows = {name: split.fingerprint for name, split in self._splits.items()}
        # The frozen states of `train` are rounded as training rounds.
        frozen = [train.top_layers, train.frozen_dropout, train.precision]
        how = [self.config.model.max_length, train.scored_in, frozen]
        return digest([ID_VERSION, "untouched", model, rows, how])

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        model = self._model(device)
        with model.evaluating(self.config.train.scored_in):
            outputs = {
                name: head_outputs(model, split.tokens, device)
                for name, split in self._splits.items()
            }
        if not all(map(model.all_finite, outputs.values())):
            raise NotFiniteError("its outputs are not finite")
        return outputs

    def hand_on(self, artifact: Artifact) -> RunInputs:
        return replace(self.inputs, untouched=artifact)

    def stand_in(self) -> Artifact:
        count = len(self.inputs.corpus.target.outputs)
        return {
            name: np.zeros((len(split.tokens), count), np.float32)
            for name, split in self._splits.items()
        }

    def seconds(self, device: torch.device) -> float:
        run = Run(
            replace(self.config, method={}),
            self.seed,
            self.inputs.corpus,
            self.inputs.pretrained,
            device,
        )
        return timing.predicting_seconds(run, [split.tokens for split in self._splits.values()])

    @property
    def _splits(self) -> dict[str, EncodedSplit]:
        splits = self.inputs.corpus.splits
        return {name: split for name, split in splits.items() if split.role != "aux"}

    def _model(self, device: torch.device) -> Model:
        hardware.seed_torch(device, 0)
        corpus, pretrained = self.inputs.corpus, self.inputs.pretrained
        return build_model(self.config.train, corpus, pretrained, device)


def untouched_stages(config: Config, seed: int, inputs: RunInputs) -> list[Stage]:
    """The stage, if the run reads what the model gave before training."""
    holds_outputs = bool(inputs.corpus.target.unlabelled) and not config.train.leaves_untouched
    if holds_outputs or "untouched" in config.needs():
        return [Untouched("untouched model", config, seed, inputs)]
    return []
