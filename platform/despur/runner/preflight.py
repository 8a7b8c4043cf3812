"""Checks a job against its data and its model, before anything is paid for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from despur.config.job import Arm, Condition, Job
from despur.config.space import Values
from despur.config.yaml_files import Document
from despur.errors import InputError, describe
from despur.metrics.metric import parts
from despur.models.pretrained import tokenizer_limit
from despur.runner.inputs import InputLoader
from despur.runner.objectives import check_objectives
from despur.runner.stages import stages_on_stand_ins
from despur.runner.trained_start import with_unseen_dev
from despur.training.config import Config

# What can clash with the data or the model is checked at every edge of its range.
_CHECKED_AT_EDGES = (
    "model.",
    "train.batch_size",
    "train.top_layers",
    "train.steps",
    "train.epochs",
)
# These matter only at some values of another setting, such as `source: weak`.
_CHECKED_TOGETHER = (".encoder", ".layers", "train.batch_size")
_SMALL_SELECTION = 400
_USUAL_LENGTH = 128
_MOST_CUT_BY_USUAL, _MOST_CUT = 0.1, 0.5


def check(job: Job, loader: InputLoader) -> Job:
    """Returns the job with its `select` and its `max_length` filled in. Cheap checks come first."""
    job = check_objectives(with_unseen_dev(job, loader), loader)
    _check_conditions_differ(job, loader)
    if job.length_is_open:
        job = _with_fitted_length(job, loader)
    corners = [
        (arm, config)
        for condition in job.conditions
        for arm in job.arms
        for config in _corners(job, condition, arm)
    ]
    for arm, config in corners:
        loader.check_needs(config, ("arms", arm.name, "method"))
    for arm in job.arms:
        for config in _combinations(job, job.conditions[0], arm):
            loader.check_needs(config, ("arms", arm.name, "method"))
    for _, config in corners:
        loader.inputs(config)
    _rehearse_arms(job, loader)
    return job


def notes(job: Job, condition: Condition, loader: InputLoader) -> list[str]:
    configs = (config for arm in job.arms for config in _corners(job, condition, arm))
    notes = list(dict.fromkeys(note for config in configs for note in loader.notes(config)))
    name, metric = parts(str(job.select))
    if job.seeds and (rows := len(loader.data(condition.task).splits[name])) < _SMALL_SELECTION:
        if metric.endswith("accuracy"):
            size = f"whose {rows} rows measure accuracy only to about ±{98 / rows**0.5:.0f} points"
        else:
            size = f"which has only {rows} rows"
        notes.append(f"Winners are chosen on {name}, {size}.")
    return notes


def first_config(job: Job, condition: Condition, arm: Arm) -> Config:
    return next(_corners(job, condition, arm))


def variants(job: Job, condition: Condition, arm: Arm) -> dict[str, list[Config]]:
    """For each varied key, the first config with that key at each of its edges."""
    first = _first_values(job, arm)
    return {
        key: [job.config(condition, arm, {**first, key: edge}) for edge in dimension.edges()]
        for key, dimension in arm.space.items()
    }


def _with_fitted_length(job: Job, loader: InputLoader) -> Job:
    arms = [arm for arm in job.arms if "model.max_length" not in arm.space]
    configs = [c for condition in job.conditions for a in arms for c in _corners(job, condition, a)]
    length = fitted_length(configs, loader, job.source) if configs else job.model.max_length
    return replace(job, model=replace(job.model, max_length=length), length_is_open=False)


def _first_values(job: Job, arm: Arm) -> Values:
    defaults = job.defaults(arm)
    return {
        key: defaults[key] if dimension.holds(defaults[key]) else dimension.edges()[0]
        for key, dimension in arm.space.items()
    }


def _corners(job: Job, condition: Condition, arm: Arm) -> Iterator[Config]:
    axes = []
    for key, first in _first_values(job, arm).items():
        others = arm.space[key].edges() if key.startswith(_CHECKED_AT_EDGES) else ()
        axes.append(dict.fromkeys([first, *others]))
    for point in itertools.product(*axes):
        yield job.config(condition, arm, dict(zip(arm.space, point, strict=True)))


def _combinations(job: Job, condition: Condition, arm: Arm) -> Iterator[Config]:
    """Each key at each of its edges, with every edge of the keys that are checked together."""
    first = _first_values(job, arm)
    together = {k: arm.space[k].edges() for k in arm.space if k.endswith(_CHECKED_TOGETHER)}
    for key, dimension in arm.space.items():
        axes = together | {key: dimension.edges()}
        for point in itertools.product(*axes.values()):
            yield job.config(condition, arm, {**first, **dict(zip(axes, point, strict=True))})


def _rehearse_arms(job: Job, loader: InputLoader) -> None:
    tried = set()
    for arm in job.arms:
        for config in _corners(job, job.conditions[0], arm):
            if (kind := _kind_of_step(config)) in tried:
                continue
            tried.add(kind)
            try:
                _push_one_batch(config, loader)
            except InputError as error:
                raise job.source.error(("arms", arm.name), str(error)) from None
            except Exception as error:
                cause = f"one batch could not be trained ({describe(error)})"
                raise job.source.error(("arms", arm.name), cause) from None


def _kind_of_step(config: Config) -> str:
    """The same for configs that differ only in how long they train, or in their refit."""
    train = replace(config.train, steps=0 if config.train.leaves_untouched else 1, epochs=None)
    return repr(replace(config.until_refit(), train=train))


def _push_one_batch(config: Config, loader: InputLoader) -> None:
    """On the CPU and with few rows: the driver's machine may be small, and a GPU is the runs'."""
    device = torch.device("cpu")
    small = replace(
        config.train,
        batch_size=min(config.train.batch_size, 4),
        accumulation=1,
        precision="auto",
        threads=None,
        frozen_cache_gb=0,
    )
    config = replace(config, train=small)
    for stage in stages_on_stand_ins(config, loader.inputs(config)):
        stage.rehearse(device)


def _check_conditions_differ(job: Job, loader: InputLoader) -> None:
    """Runs are keyed by what they train on, so two such conditions would claim one record."""
    seen: dict[tuple[str, ...], Condition] = {}
    for condition in job.conditions:
        splits = loader.data(condition.task).splits.values()
        trained_on = tuple(s.fingerprint for s in splits if s.role in ("train", "aux"))
        other = seen.setdefault(trained_on, condition)
        others = loader.data(other.task).splits.values()
        if [s.fingerprint for s in others] != [s.fingerprint for s in splits]:
            raise job.source.error(
                ("conditions",),
                f"{other.name} and {condition.name} train on the same rows but are evaluated on "
                "different ones; make them two studies",
            )


def fitted_length(configs: Sequence[Config], loader: InputLoader, source: Document) -> int:
    """One length for all the configs, so that arms and conditions read rows alike.

    A classifier that keeps its head keeps its own length, at which it is served. Another model
    starts from 128. If that cuts too many rows, it grows as far as the models allow.
    """
    starts, readings = [], []
    limits: list[int] = []
    for config in configs:
        (pretrained, tokenizer), data = loader.model(config.model), loader.data(config.task)
        longest = tokenizer_limit(pretrained.positions, tokenizer)
        limits += filter(None, [pretrained.positions])
        if pretrained.head.rows_for(loader.target(config)):
            starts.append(longest)
            continue
        starts.append(start := min(longest, _USUAL_LENGTH))
        # Documents are divided into segments, and none is cut.
        for name, split in data.splits.items() if data.target.whole_rows else ():
            readings.append((name, reading := loader.reading(config.model, split)))
            if reading.share_cut(start) > _MOST_CUT_BY_USUAL:
                starts.append(reading.fitting_length())
    length = min([max(starts), *limits])
    for name, reading in readings:
        if (share := reading.share_cut(length)) > _MOST_CUT:
            raise source.error(
                ("model",),
                f"the model takes at most {length} tokens, which would cut {share:.0%} of the rows "
                f"of {name}. Name a model for longer texts, or accept the cut with "
                f"`max_length: {length}`",
            )
    return length
