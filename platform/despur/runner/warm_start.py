"""Turns `search.start_from` into each arm's `start`, which the new study then stores."""

from dataclasses import replace
from pathlib import Path

from despur.conclusions.history import History
from despur.config import space as spaces
from despur.config.job import Arm, Job
from despur.config.space import Values
from despur.errors import InputError
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey, Store

_MOST = 3
_KEY = ("search", "start_from")


def with_starts(job: Job, old: Manifest | None) -> Job:
    """The other study is read only for arms that the study `old` doesn't have yet."""
    if job.search.start_from is None:
        return job
    stored = {name: arm.start or () for name, arm in old.job.arms.items()} if old else {}
    starts = {
        arm.name: stored.get(arm.name) if arm.start is None else arm.start for arm in job.arms
    }
    if lacking := [arm for arm in job.arms if starts[arm.name] is None]:
        try:
            other = Store.open(Path(job.search.start_from))
        except InputError as error:
            raise job.source.error(_KEY, str(error)) from None
        starts |= {arm.name: _best_configs(other, arm) for arm in lacking}
        if old is None and not any(starts.values()):
            cause = "no config of that study has an arm's terms here and a value in its space"
            raise job.source.error(_KEY, cause)
    arms = tuple(replace(arm, start=tuple(starts[arm.name] or ())) for arm in job.arms)
    return replace(job, arms=arms)


def _best_configs(other: Store, arm: Arm) -> list[Values]:
    """From the arm of this name, or else from those with the same terms. Winners come first."""
    theirs = other.manifest.job.arms
    alike = [name for name in theirs if set(theirs[name].method) == set(arm.method)]
    names = [arm.name] if arm.name in alike else alike
    search_keys = [search_key for search_key in other.search_keys() if search_key.arm in names]
    ranked = sorted(
        (rank, i, trial)
        for i, search_key in enumerate(search_keys)
        for rank, trial in enumerate(_ranking(other, search_key))
    )
    configs: list[Values] = []
    for _, i, trial in ranked:
        tried = other.proposals(search_keys[i])[trial].values
        values = other.manifest.job.settings(search_keys[i].arm, tried, arm.space)
        held = {
            k: spaces.own_value(d, values[k]) for k, d in arm.space.items() if d.holds(values[k])
        }
        if held and (config := spaces.active(arm.space, held)) not in configs:
            configs.append(config)
    return configs[:_MOST]


def _ranking(other: Store, search_key: SearchKey) -> list[int]:
    history = History(other, search_key)
    scores, won = history.estimates(), history.winner()
    winner = won.trial if won else None
    return sorted(scores, key=lambda trial: (trial != winner, -scores[trial], trial))[:_MOST]
