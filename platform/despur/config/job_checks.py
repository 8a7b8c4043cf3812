"""Checks what must hold between a parsed job's keys. `runner.preflight` checks it against data."""

import math

from despur.config import space as spaces
from despur.config.job import Arm, Job


def check_job(job: Job) -> None:
    needed = job.search.seeds_to_win(job.seeds)
    if (runs := job.search.runs) and runs < needed:
        cause = f"a winner needs {needed} runs, one for each seed, so {runs} are too few"
        raise job.source.error(("search", "runs"), cause)
    if 0 < job.seeds < (job.search.min_seeds or 0):
        cause = f"no config gets more than `seeds`, which is {job.seeds}"
        raise job.source.error(("search", "min_seeds"), cause)
    if job.seeds == 0:
        _check_nothing_to_choose(job)
    elif job.search.sampler == "grid":
        for arm in job.arms:
            _check_grid(job, arm)
    _check_overrides_take_effect(job)


def _check_overrides_take_effect(job: Job) -> None:
    """Refuses a `--set` that the conditions or the spaces would undo in silence."""
    for key, place in job.source.places.items():
        if not place.startswith("--set"):
            continue
        name, arms = ".".join(map(str, key)), job.arms
        if name in job.conditions[0].values:
            raise job.source.error(key, f"`conditions` varies this; set conditions.{name} instead")
        instead = f"space.{name}"
        if key[0] == "arms" and len(key) > 2:
            name, arms = ".".join(map(str, key[2:])), tuple(a for a in arms if a.name == key[1])
            instead = f"arms.{key[1]}.space.{name}"
        if arms and all(
            name in arm.space and not arm.space[name].holds(job.defaults(arm)[name]) for arm in arms
        ):
            cause = f"a space varies this and leaves the value out; set {instead} instead"
            raise job.source.error(key, cause)


def _check_nothing_to_choose(job: Job) -> None:
    if varied := next((arm for arm in job.arms if spaces.size(arm.space) > 1), None):
        cause = f"the arm {varied.name!r} has a space to search, so this must be at least 1"
    elif job.search.max_cost is not None:
        cause = "`search.max_cost` is judged on search seeds, so this must be at least 1"
    elif job.confirm_seeds == 0:
        cause = "with `confirm_seeds: 0` too, nothing would be trained"
    else:
        return
    raise job.source.error(("seeds",), cause)


def _check_grid(job: Job, arm: Arm) -> None:
    if arm.start:
        raise job.source.error(("arms", arm.name, "start"), "a grid is trained whole, in its order")
    key = ("arms", arm.name, "space")
    for name, dimension in arm.space.items():
        if dimension.size() == math.inf:
            raise job.source.error(key, f"a grid needs a list of values, or a `step`, for {name}")
    size, search = spaces.size(arm.space), job.search
    if size > job.budget(arm).configs:
        limit = "`search.configs`" if search.configs else f"{spaces.MAX_GRID:,}"
        if search.runs and size <= (search.configs or spaces.MAX_GRID) * arm.budget:
            limit = "`search.runs` pays for"
        raise job.source.error(key, f"the grid has {size:,.0f} configs, more than {limit}")
