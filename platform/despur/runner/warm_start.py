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
    starts: dict[str, tuple[Values, ...]] = {}
    for arm in job.arms:
        if arm.start is not None:
            starts[arm.name] = arm.start
        elif old and arm.name in old.job.arms:
            starts[arm.name] = old.job.arms[arm.name].start or ()
    if lacking := [arm for arm in job.arms if arm.name not in starts]:
        try:
            other = Store.open(Path(job.search.start_from))
        except InputError as error:
            raise job.source.error(_KEY, str(error)) from None
        starts |= {arm.name: tuple(_best_configs(other, arm)) for arm in lacking}
        if old is None and not any(starts.values()):
            cause = "no config of that study has an arm's terms here and a value in its space"
            raise job.source.error(_KEY, cause)
    return replace(job, arms=tuple(replace(arm, start=starts[arm.name]) for arm in job.arms))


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
            k: spaces.typed_value(d, values[k]) for k, d in arm.space.items() if d.holds(values[k])
        }
        if held and (config := spaces.active(arm.space, held)) not in configs:
            configs.append(config)
    return configs[:_MOST]


def _ranking(other: Store, search_key: SearchKey) -> list[int]:
    history = History(other, search_key)
    scores, won = history.estimates(), history.winner()
    winner = won.trial if won else None
    return sorted(scores, key=lambda trial: (trial != winner, -scores[trial], trial))[:_MOST]
