"""How long a run would take on this machine, from a few of its steps."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from despur.data.tokens import Tokens
from despur.models.head import layer_names
from despur.runner.inputs import InputLoader
from despur.runner.preflight import run_with_stand_ins
from despur.training.auxiliary_models import AuxiliaryModel
from despur.training.config import Config
from despur.training.evaluation import predict
from despur.training.frozen_layers import with_stand_in_states
from despur.training.loop import Run
from despur.training.refitting import refitted
from despur.training.trained import Trained

_SAMPLE = 256
# A row may be a whole document.
_MOST_TOKENS = 16_384


@dataclass(frozen=True)
class Times:
    """In seconds, for one run of a config."""

    training: float
    """Its scoring included."""
    auxiliary: Mapping[str, float]
    """Each model that it needs beforehand, by its name."""
    refit: float
    frozen: float
    """The pass through the frozen layers, which a study makes once."""


def measure(config: Config, loader: InputLoader, device: torch.device) -> Times:
    inputs = loader.inputs(config)
    shards, frozen = inputs.frozen_shards(config), 0.0
    if shards:
        sample = replace(shards[0], rows=shards[0].rows[:_SAMPLE])
        sample.start(device)
        start = time.perf_counter()
        sample.finish(None, device)
        tokens = sum(len(shard.tokens.ids) for shard in shards)
        frozen = (time.perf_counter() - start) * tokens / len(sample.tokens.ids)
        inputs = replace(inputs, corpus=with_stand_in_states(inputs.corpus, shards))
    run = run_with_stand_ins(config, inputs, device)
    evaluated = [s.tokens for s in run.corpus.splits.values() if s.role in ("dev", "test")]
    if every := config.train.eval_every:
        dev = [s.tokens for s in run.corpus.splits.values() if s.role == "dev"]
        evaluated += dev * (run.total_steps // every)
    training = _training_seconds(run) + _predicting_seconds(run, evaluated)
    auxiliary = {
        one.name: _preparation_seconds(one, device) for one in inputs.auxiliary_models(config, 0)
    }
    return Times(training, auxiliary, _refit_seconds(config, run), frozen)


def _refit_seconds(config: Config, run: Run) -> float:
    """On random inputs of the right size."""
    if not config.refits():
        return 0
    name, dev, _ = run.corpus.selecting(config.select)
    weight_ch = run.model.parameters[layer_names(run.model, -1)[0]].detach().cpu().numpy()
    inputs_nh = np.random.default_rng(0).normal(size=(len(dev.tokens), weight_ch.shape[1]))
    head = {"weight": weight_ch, "bias": weight_ch[:, 0]}
    if inferred := run.method.inferred.get("dev"):
        head["inferred"] = inferred.values_n
    start = time.perf_counter()
    refitted(Trained({}, {name: inputs_nh}, head), config, 0, run.corpus)
    return time.perf_counter() - start


def _preparation_seconds(one: AuxiliaryModel, device: torch.device) -> float:
    if run := one.start(device):
        return _training_seconds(run) + _predicting_seconds(run, [one.shown])
    # The first fit pays for imports.
    one.head(2).finish(None, device)
    sample, start = one.head(16 * _SAMPLE), time.perf_counter()
    sample.finish(None, device)
    return (time.perf_counter() - start) * len(one.tokens) / len(sample.tokens)


def _training_seconds(run: Run) -> float:
    if run.finished:
        return 0
    run.step()
    run.logbook.flush(run.steps_done)
    start, steps = time.perf_counter(), 0
    while not run.finished and steps < 20 and (steps < 2 or time.perf_counter() - start < 3):
        run.step()
        steps += 1
    if steps:
        run.logbook.flush(run.steps_done)
    return (time.perf_counter() - start) / max(1, steps) * run.total_steps


def _predicting_seconds(run: Run, splits: Sequence[Tokens]) -> float:
    fitting = int(splits[0].offsets.searchsorted(_MOST_TOKENS, "right")) - 1
    sample = splits[0].head(max(1, min(_SAMPLE, fitting)))
    with run.model.evaluating(run.settings.scored_in):
        start = time.perf_counter()
        predict(run.model, sample, run.device)
        per_token = (time.perf_counter() - start) / len(sample.ids)
    return per_token * sum(len(tokens.ids) for tokens in splits)
