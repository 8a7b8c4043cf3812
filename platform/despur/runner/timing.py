"""How long a run would take on this machine, from a few of its steps."""

import math
import time
from collections.abc import Sequence

import torch

from despur.config.job import Arm, Job
from despur.data.tokens import Tokens
from despur.runner.inputs import InputLoader
from despur.runner.preflight import first_config, run_with_stand_ins, variants
from despur.training.auxiliary_models import AuxiliaryModel
from despur.training.config import Config
from despur.training.evaluation import predict
from despur.training.loop import Run

_SAMPLE = 256
# A row may be a whole document.
_MOST_TOKENS = 16_384


def seconds_per_run(job: Job, arm: Arm, loader: InputLoader, device: torch.device) -> float:
    """The arm's first config, with its share of the models that are trained beforehand.

    Such a model is trained once for each seed, unless the space varies what it depends on. It is
    counted in every arm that uses it.
    """
    condition, budget = job.conditions[0], job.budget(arm)
    config = first_config(job, condition, arm)
    others = {
        key: [{p.key for p in loader.stages(varied, 0)} for varied in found]
        for key, found in variants(job, condition, arm).items()
    }
    seconds = _own_seconds(config, loader, device)
    for one in loader.stages(config, 0):
        varied = [key for key, found in others.items() if any(one.key not in k for k in found)]
        kinds = min(budget.configs, math.prod(arm.space[key].size() for key in varied))
        runs = budget.most_runs()
        confirming = job.most_confirm_seeds
        share = (min(kinds * job.seeds, runs) + confirming) / (runs + confirming)
        seconds += share * _preparation_seconds(one, device)
    return seconds


def _own_seconds(config: Config, loader: InputLoader, device: torch.device) -> float:
    run = run_with_stand_ins(config, loader, device)
    evaluated = [s.tokens for s in run.corpus.splits.values() if s.role in ("dev", "test")]
    if every := config.train.eval_every:
        dev = [s.tokens for s in run.corpus.splits.values() if s.role == "dev"]
        evaluated += dev * (run.total_steps // every)
    return _training_seconds(run) + _predicting_seconds(run, evaluated)


def _preparation_seconds(one: AuxiliaryModel, device: torch.device) -> float:
    if run := one.start({}, device):
        return _training_seconds(run) + _predicting_seconds(run, [one.shown])
    # The first fit pays for imports.
    one.head(2).finish(None)
    sample, start = one.head(16 * _SAMPLE), time.perf_counter()
    sample.finish(None)
    return (time.perf_counter() - start) * len(one.tokens) / len(sample.tokens)


def _training_seconds(run: Run) -> float:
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
