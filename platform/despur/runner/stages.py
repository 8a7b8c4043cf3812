"""Lists a run's stages, and defines the last two: its own training, and the refit of its head."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from despur.metrics.metric import parts
from despur.models.head import layer_names
from despur.runner.executor import Halving, RunSpec
from despur.storage.records import RUNG_CURVE, RunKey
from despur.training import timing
from despur.training.auxiliary_models import auxiliary_models_of
from despur.training.config import Config
from despur.training.frozen_layers import frozen_shards
from despur.training.inputs import Artifact, RunInputs
from despur.training.loop import Run
from despur.training.refitting import refitted
from despur.training.stages import Retention, Stage
from despur.training.trained import Trained, trained_so_far
from despur.training.untouched import untouched_stages


def stages_of(spec: RunSpec, inputs: RunInputs) -> list[Stage]:
    """In order. Before a stage is carried out, it must be given what the last one handed on."""
    config, seed = spec.config, spec.key.seed
    stages: list[Stage] = [
        *frozen_shards(config, seed, inputs),
        *untouched_stages(config, seed, inputs),
        *auxiliary_models_of(config, seed, inputs),
        Training("training", config, seed, inputs, spec),
    ]
    if config.refits():
        stages.append(Refit("refit", config, seed, inputs))
    return stages


def stages_on_stand_ins(config: Config, inputs: RunInputs) -> Iterator[Stage]:
    """Each can be rehearsed or timed at once, since it reads stand-ins for earlier artifacts."""
    for stage in stages_of(RunSpec(RunKey("", 0), config), inputs):
        stage = replace(stage, inputs=inputs)
        yield stage
        inputs = stage.hand_on(stage.stand_in())


class StoppedError(Exception):
    """Successive halving has stopped the run."""


class _MakesModel(Stage):
    """Its artifact is a `Trained`."""

    def hand_on(self, artifact: Artifact) -> RunInputs:
        trained = Trained.from_artifact(artifact)
        return replace(self.inputs.with_untouched(trained.untouched), trained=trained)

    def stand_in(self) -> Artifact:
        return Trained({}).as_artifact()

    def _new_run(self, device: torch.device, *, recompute: bool = False) -> Run:
        return Run(self.config.until_refit(), self.seed, self.inputs, device, recompute=recompute)


@dataclass(frozen=True)
class Training(_MakesModel):
    """Trains the run's own model, and puts the dev and test splits through it."""

    spec: RunSpec

    retention = Retention.EVICTABLE
    is_main = True

    @property
    def key(self) -> str | None:
        return self.spec.shared

    def start(self, device: torch.device, *, recompute: bool = False) -> Run:
        return self._new_run(device, recompute=recompute)

    def advance(self, run: Run) -> None:
        if (halving := self.spec.halving) is None:
            run.advance()
            return
        run.advance(min((step for step in halving.bars if step > run.steps_done), default=None))
        if run.steps_done in halving.bars and not run.finished:
            self._score_rung(run, halving)

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        assert run is not None
        trained = trained_so_far(
            run,
            ("dev", "test"),
            for_refit=self.key is not None or self.config.refits(),
            # All seeds share an untouched model, and some of them keep its weights.
            with_weights=self.spec.keep_weights or run.settings.leaves_untouched,
        )
        warnings = tuple(run.warnings()) if run.total_steps else ()
        return replace(trained, warnings=warnings, untouched=self._before(trained)).as_artifact()

    def _before(self, trained: Trained) -> Artifact:
        """What the model gave on dev and test before training, where that is known."""
        if self.config.train.leaves_untouched:
            return trained.outputs if self.inputs.corpus.target.outputs else {}
        before = self.inputs.untouched
        return {name: before[name] for name in trained.outputs if name in before}

    def seconds(self, device: torch.device) -> float:
        run, splits = self._new_run(device), self.inputs.corpus.splits.values()
        evaluated = [split.tokens for split in splits if split.role in ("dev", "test")]
        if every := self.config.train.eval_every:
            dev = [split.tokens for split in splits if split.role == "dev"]
            evaluated += dev * (run.total_steps // every)
        return timing.training_seconds(run) + timing.predicting_seconds(run, evaluated)

    def _score_rung(self, run: Run, halving: Halving) -> None:
        select, step = halving.select, run.steps_done
        split, metric = parts(select.name)
        so_far = trained_so_far(run, ["dev"], for_refit=self.config.refits())
        so_far = refitted(so_far, self.config, self.seed, run.corpus)
        gold, predictions = run.corpus.with_gold(so_far.outputs)[split]
        score, bar = gold.score(predictions)[metric], halving.bars[step]
        run.logbook.add(RUNG_CURVE, step, score)
        if bar is not None and not select.sign * score >= bar:
            raise StoppedError(f"{select.name} was behind the earlier configs' at step {step}")


class Refit(_MakesModel):
    """Has the terms refit the trained head's last layer."""

    @property
    def key(self) -> None:
        return None

    def finish(self, run: Run | None, device: torch.device) -> Artifact:
        assert self.inputs.trained is not None
        return refitted(
            self.inputs.trained, self.config, self.seed, self.inputs.corpus
        ).as_artifact()

    def seconds(self, device: torch.device) -> float:
        """On random inputs of the right size."""
        run, corpus = self._new_run(device), self.inputs.corpus
        name, dev, _ = corpus.selecting(self.config.select)
        weight_ch = run.model.parameters[layer_names(run.model, -1)[0]].detach().cpu().numpy()
        inputs_nh = np.random.default_rng(0).normal(size=(len(dev.tokens), weight_ch.shape[1]))
        for_refit = {"weight": weight_ch, "bias": weight_ch[:, 0]}
        if inferred := run.method.inferred.get("dev"):
            for_refit["inferred"] = inferred.values_n
        trained = Trained({}, {name: inputs_nh}, for_refit)
        return timing.seconds_of(lambda: refitted(trained, self.config, self.seed, corpus))
