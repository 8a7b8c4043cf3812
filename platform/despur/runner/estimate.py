"""What a job has left to compute, with each shared stage counted as often as it will be made."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import torch

from despur.config.job import Arm, Job
from despur.runner import timing
from despur.runner.inputs import InputLoader
from despur.runner.preflight import first_config, variants
from despur.runner.sharing import Sharing
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from despur.training.config import Config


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


def estimate(
    job: Job, loader: InputLoader, device: torch.device, store: Store | None = None
) -> list[ArmEstimate]:
    """From each arm's first config. A stage counts for the first arm that needs it."""
    counted: dict[Hashable, float] = {}
    return [_of_arm(job, arm, loader, device, store, counted) for arm in job.arms]


def _of_arm(
    job: Job,
    arm: Arm,
    loader: InputLoader,
    device: torch.device,
    store: Store | None,
    counted: dict[Hashable, float],
) -> ArmEstimate:
    config, budget = first_config(job, job.conditions[0], arm), job.budget(arm)
    times, sharing = timing.measure(config, loader, device), Sharing(job, loader)
    searching = budget.most_runs(times.training + times.refit + sum(times.auxiliary.values()))
    each = searching + job.most_confirm_seeds
    total = each * len(job.conditions)
    finished = min(total, _finished(job, arm, store, each))
    if not (left := total - finished):
        return ArmEstimate(arm.name, 0, finished, 0, 0)
    varied = variants(job, job.conditions[0], arm)

    def made(key_of: Callable[[Config, int], Hashable]) -> float:
        """How often a stage is computed for this arm: once a seed, unless the space varies it."""
        if (key := key_of(config, 0)) is None:
            return left
        keys = [k for k, edges in varied.items() if any(key_of(c, 0) != key for c in edges)]
        kinds = min(budget.configs, math.prod(arm.space[k].size() for k in keys))
        count = min(kinds * job.seeds, searching) + job.most_confirm_seeds
        count = (kinds if key_of(config, 1) == key else count) * left / each
        # Values drawn from a range don't come again in another arm.
        drawn = any(arm.space[k].size() == math.inf for k in keys)
        kind = (key, *(repr(arm.space[k]) for k in keys), arm.name if drawn else "")
        before = counted.get(kind, 0)
        counted[kind] = max(before, count)
        return counted[kind] - before

    def auxiliary(name: str) -> Callable[[Config, int], Hashable]:
        return lambda own, seed: tuple(
            one.key for one in loader.inputs(own).auxiliary_models(own, seed) if one.name == name
        )

    trainings = made(sharing.key)
    if job.search.halving:
        # A config's first run may be stopped early, and so shares nothing.
        trainings = min(left, trainings + budget.configs * left / each)
    seconds = left * times.refit + trainings * times.training
    seconds += sum(made(auxiliary(name)) * own for name, own in times.auxiliary.items())
    seconds += times.frozen * made(
        lambda own, _: tuple(shard.key for shard in loader.inputs(own).frozen_shards(own)[:1])
    )
    alone = times.training + times.refit + times.frozen + sum(times.auxiliary.values())
    return ArmEstimate(arm.name, left, finished, seconds, left * alone)


def _finished(job: Job, arm: Arm, store: Store | None, each: int) -> int:
    """A search that has its winner on this budget counts as whole, however few runs it took."""
    if store is None or arm.name not in store.manifest.budgets:
        return 0
    count, known = 0, {condition.name for condition in store.manifest.conditions}
    for key in (SearchKey(c.name, arm.name) for c in job.conditions if c.name in known):
        runs = {run for _, run in store.search_runs(key)}
        choice = store.choice(key) if store.manifest.budget(arm.name) == job.budget(arm) else None
        if choice is None:
            count += sum(store.record(run) is not None for run in runs)
        elif choice.winner is None:
            count += each
        else:
            seeds = store.confirm_seeds(key)
            done = sum(store.record(RunKey(choice.winner.config_id, s)) is not None for s in seeds)
            stopped = len(seeds) < store.manifest.confirm_seeds and not store.may_get_seeds(key)
            whole = stopped and done == len(seeds)
            count += each if whole else each - max(0, job.most_confirm_seeds - done)
    return count
