"""What a job has left to compute, with each shared stage counted as often as it will be made."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import torch

from despur.conclusions.history import History
from despur.config.job import Arm, Job
from despur.runner.executor import RunSpec
from despur.runner.inputs import InputLoader
from despur.runner.preflight import first_config, variants
from despur.runner.schedule import Sharing
from despur.runner.stages import stages_of, stages_on_stand_ins
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from despur.training.config import Config
from despur.training.inputs import RunInputs
from despur.training.stages import Stage


@dataclass(frozen=True)
class ArmEstimate:
    arm: str
    runs: int
    """The most that are left, over all conditions, confirming included."""
    finished: int
    seconds: float
    """For all that are left."""
    unshared_seconds: float
    """The same, if every run computed all of its own stages."""


@dataclass
class _Cost:
    """Of all a run's stages that have one name."""

    first: Stage
    first_seconds: float
    size: int = 0

    @property
    def seconds(self) -> float:
        return self.first_seconds * self.size / self.first.size


def estimate(
    job: Job, loader: InputLoader, device: torch.device, store: Store | None = None
) -> list[ArmEstimate]:
    """From each arm's first config. A stage counts for the first arm that needs it."""
    counter = _StageCounter(job, loader)
    return [_of_arm(job, arm, loader, device, store, counter) for arm in job.arms]


class _StageCounter:
    """Counts how often stages will be made, leaving out what it has counted for another arm."""

    def __init__(self, job: Job, loader: InputLoader) -> None:
        self._job, self._loader, self._sharing = job, loader, Sharing(job, loader)
        self._counted: dict[Hashable, float] = {}

    def count(self, arm: Arm, name: str, searching: int, left: int) -> float:
        """Once a seed, unless the space varies it. `searching` is the runs of one search."""
        job, condition = self._job, self._job.conditions[0]
        config = first_config(job, condition, arm)
        keys = self._keys(config, 0, name)
        if None in keys:
            return left
        varying = [
            arm.space[setting]
            for setting, configs in variants(job, condition, arm).items()
            if any(self._keys(other, 0, name) != keys for other in configs)
        ]
        count = min(job.budget(arm).configs, math.prod(values.size() for values in varying))
        if self._keys(config, 1, name) != keys:
            count = min(count * job.seeds, searching) + job.most_confirm_seeds
        count *= left / (searching + job.most_confirm_seeds)
        # Values drawn from a range don't come again in another arm.
        drawn = any(values.size() == math.inf for values in varying)
        kind = (keys, repr(varying), arm.name if drawn else "")
        before = self._counted.get(kind, 0)
        self._counted[kind] = max(before, count)
        return self._counted[kind] - before

    def _keys(self, config: Config, seed: int, name: str) -> tuple[str | None, ...]:
        spec = RunSpec(RunKey("", seed), config, shared=self._sharing.key(config, seed))
        stages = stages_of(spec, self._loader.inputs(config))
        return tuple(stage.key for stage in stages if stage.name == name)


def _of_arm(
    job: Job,
    arm: Arm,
    loader: InputLoader,
    device: torch.device,
    store: Store | None,
    counter: _StageCounter,
) -> ArmEstimate:
    config, budget = first_config(job, job.conditions[0], arm), job.budget(arm)
    costs = _costs(config, loader.inputs(config), device)
    # Shards are made between runs, so a budget in hours doesn't pay for them.
    searching = budget.most_runs(sum(cost.seconds for cost in costs if not cost.first.is_shard))
    each = searching + job.most_confirm_seeds
    total = each * len(job.conditions)
    finished = min(total, _finished(job, arm, store, each))
    if not (left := total - finished):
        return ArmEstimate(arm.name, 0, finished, 0, 0)
    seconds = 0.0
    for cost in costs:
        count = counter.count(arm, cost.first.name, searching, left)
        if cost.first.is_main and job.search.halving:
            # A config's first run may be stopped early, and so shares nothing.
            count = min(left, count + budget.configs * left / each)
        seconds += count * cost.seconds
    unshared_seconds = left * sum(cost.seconds for cost in costs)
    return ArmEstimate(arm.name, left, finished, seconds, unshared_seconds)


def _costs(config: Config, inputs: RunInputs, device: torch.device) -> list[_Cost]:
    costs: dict[str, _Cost] = {}
    for stage in stages_on_stand_ins(config, inputs):
        if stage.name not in costs:
            costs[stage.name] = _Cost(stage, stage.seconds(device))
        costs[stage.name].size += stage.size
    return list(costs.values())


def _finished(job: Job, arm: Arm, store: Store | None, each: int) -> int:
    """A search that has its winner on this budget counts as whole, however few runs it took."""
    if store is None or arm.name not in store.manifest.budgets:
        return 0
    count, known = 0, {condition.name for condition in store.manifest.conditions}
    for key in (SearchKey(c.name, arm.name) for c in job.conditions if c.name in known):
        history = History(store, key)
        choice = history.choice() if store.manifest.budget(arm.name) == job.budget(arm) else None
        if choice is None:
            runs = {run for _, run in history.search_runs()}
            count += sum(store.record(run) is not None for run in runs)
        elif choice.winner is None:
            count += each
        else:
            seeds = history.confirm_seeds()
            done = len(history.records(choice.winner, seeds))
            stopped = len(seeds) < store.manifest.confirm_seeds and not history.may_get_seeds()
            whole = stopped and done == len(seeds)
            count += each if whole else each - max(0, job.most_confirm_seeds - done)
    return count
