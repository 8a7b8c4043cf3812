"""Makes sure that a job only adds to the study that it goes on with."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from despur import catalogue
from despur.conclusions.history import History
from despur.config.job import Job
from despur.config.parsing import shown
from despur.config.search_settings import Budget, SearchSettings
from despur.config.stored_job import Section, StoredArm
from despur.errors import InputError
from despur.hashing import canonical
from despur.models.pretrained import ModelSettings
from despur.runner.inputs import InputLoader
from despur.runner.resume import plugin_versions
from despur.settings import Settings, stated
from despur.storage.folder import CHECKPOINTS
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey, Store
from despur.training.config import TrainSettings


def check_only_adds(old: Manifest, new: Manifest, path: Path) -> None:
    changes = [*_changed_settings(old, new), *_smaller_budgets(old, new), *_changed_data(old, new)]
    _refuse(changes, path, old)


def check_runs_hold(job: Job, loader: InputLoader, store: Store) -> None:
    """Refuses what no manifest shows: a change to what a config's id covers, or to users' code."""
    ids = (
        f"{arm.name} would now train otherwise than its runs did: from another head, data or "
        "encoder, or on rows cut at the other end"
        for condition in job.conditions
        for arm in job.arms
        for proposal in store.proposals(SearchKey(condition.name, arm.name))
        if loader.config_id(job.config(condition, arm, proposal.values)) != proposal.config_id
    )
    _refuse([*ids, *_changed_code(job, store)], store.folder.path, store.manifest)


def check_can_go_on(store: Store, new: Manifest) -> None:
    """Closed races must have ended, and must be all that the job asks for."""
    if not store.manifest.races_are_closed:
        return
    old = store.manifest
    is_same = new.basis == old.basis and len(new.conditions) == len(old.conditions)
    searches = (key for key in store.search_keys() if old.budgets[key.arm] > 1)
    if is_same and all(History(store, key).has_ended() for key in searches):
        return
    release, path = old.versions["despur"], store.folder.path
    raise InputError(
        f"{path}: this study searched by the rule of despur {release}, which has been replaced, so "
        f"its search can't go on or grow. Finish it with despur {release}, or begin a new study "
        f"from its best configs: run the job with --set search.start_from={path} and another "
        "--out. `results`, `report` and `export` still read it."
    )


def _changed_code(job: Job, store: Store) -> Iterator[str]:
    """Code whose every run failed may be mended."""
    for name, version in plugin_versions(job).items():
        if store.manifest.versions.get(name, version) == version:
            continue
        kind, _, term = name.partition(" ")
        arms = [arm.name for arm in job.arms if kind == "task" or term in arm.method]
        search_keys = (search_key for search_key in store.search_keys() if search_key.arm in arms)
        configs = {p.config_id for search_key in search_keys for p in store.proposals(search_key)}
        records = (store.record(key) for key in store.recorded() if key.config_id in configs)
        begun = (store.folder.path / CHECKPOINTS).glob("*.checkpoint")
        has_runs = any(record and record.status != "failed" for record in records)
        if has_runs or any(path.name.partition("-")[0] in configs for path in begun):
            yield f"the file that defines the {name} has changed since its runs were made"


def _refuse(changes: Iterable[str], path: Path, old: Manifest) -> None:
    listed = "".join(f"\n  - {change}" for change in list(dict.fromkeys(changes))[:10])
    if not listed:
        return
    message = (
        f"{path}: this job would change what the study's runs mean:{listed}\n"
        "A study may only gain seeds, budget, arms and conditions. Choose another --out, or "
        "give the study's folder to `despur run` to go on with the job that it stores."
    )
    if old.began_in_another_release:
        message += (
            f" If nothing was changed: despur {old.versions['despur']} stored this study, and "
            "trained or scored it in a way that has since been corrected (see CHANGELOG.md). "
            "`results`, `report` and `export` still read it."
        )
    raise InputError(message)


def _changed_settings(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = _comparable(old), _comparable(new)
    after["arms"] = {name: arm for name, arm in after["arms"].items() if name in old.budgets}
    yield from _differences(before, after, "")
    if old.baseline != new.baseline:
        yield f"the baseline was {old.baseline!r}; add new arms after it"


def _smaller_budgets(old: Manifest, new: Manifest) -> Iterator[str]:
    if new.job.seeds < old.job.seeds:
        yield f"seeds was {old.job.seeds}, and is now only {new.job.seeds}"
    elif new.seeds_to_win < old.seeds_to_win:
        yield f"a winner needed {old.seeds_to_win} seeds, and now only {new.seeds_to_win}"
    if new.job.confirm_seeds != old.job.confirm_seeds and new.seed_counts[0] < old.confirm_seeds:
        was = str(old.confirm_seeds)
        if old.job.confirm_seeds == "auto":
            was = f"auto, up to {was}"
        yield f"confirm_seeds was {was}, and is now only {new.seed_counts[0]}"
    for arm in old.budgets:
        if arm in new.budgets:
            yield from _shrunk(arm, old.budget(arm), new.budget(arm))


def _changed_data(old: Manifest, new: Manifest) -> Iterator[str]:
    conditions = {condition.name: condition for condition in new.conditions}
    for was in old.conditions:
        if (now := conditions.get(was.name)) is None:
            yield f"the condition {was.name} is gone" if was.name else "it had no conditions"
            continue
        for name in dict.fromkeys([*was.splits, *now.splits]):
            in_both = name in was.splits and name in now.splits
            if not (in_both and was.splits[name].scored_alike(now.splits[name])):
                yield f"the task's split {name!r} is not what it was"
        if [*map(str.casefold, was.labels)] != [*map(str.casefold, now.labels)]:
            yield f"the labels were {shown(was.labels)}"


def _shrunk(arm: str, was: Budget, now: Budget) -> Iterator[str]:
    if was.hours != now.hours and (now.hours or math.inf) < (was.hours or math.inf):
        yield f"search.hours now leaves {arm!r} only {now.hours:g}"
    elif now.most_runs() < was.most_runs() and now.most_runs() == now.runs:
        yield f"search.runs gave {arm!r} up to {was.most_runs()} runs, and now only {now.runs}"
    # Under a budget in runs, more seeds leave room for fewer configs; those proposed stay.
    elif now.configs < was.configs and not (
        now.runs and (now.seeds > was.seeds or now.seeds_to_win > was.seeds_to_win)
    ):
        yield f"search.configs gave {arm!r} {was.configs} configs, and now only {now.configs}"


def _comparable(manifest: Manifest) -> dict[str, Any]:
    """What a study must keep. Data and weights count by content, so their files may move."""
    job = manifest.job
    train = _held(TrainSettings, job.train)
    train["eval_precision"] = train["eval_precision"].replace("auto", "fp32")
    # It counts only in the arms that freeze layers.
    del train["frozen_dropout"]
    return {
        "model": _held(ModelSettings, job.model)
        | {"weights": _weights(manifest, job.model["name"])},
        "train": train,
        "search": _held(SearchSettings, asdict(job.search)),
        "select": job.select,
        "select's direction": manifest.objective.direction,
        "headline": job.headline,
        "arms": {name: _comparable_arm(manifest, arm) for name, arm in job.arms.items()},
    }


def _comparable_arm(manifest: Manifest, arm: StoredArm) -> dict[str, Any]:
    method = {}
    for name, settings in arm.method.items():
        if term := catalogue.component("terms", name):
            settings = settings | _held(term.settings_type, settings)
        if isinstance(encoder := settings.get("encoder"), str):
            settings = settings | {"encoder": _weights(manifest, encoder)}
        method[name] = settings
    models = arm.space["model.name"].points() if "model.name" in arm.space else ()
    train = manifest.job.train
    freezes = train["top_layers"] is not None or "train.top_layers" in arm.space
    return {
        "method": method,
        "space": arm.document()["space"],
        "weights": [_weights(manifest, str(name)) for name in models],
        "train.frozen_dropout": train["frozen_dropout"] if freezes else None,
    }


def _weights(manifest: Manifest, name: str) -> str:
    """The model's fingerprint. It is stored under its name, or that with @ and a revision."""
    revisions = (f for label, f in manifest.models.items() if label.rpartition("@")[0] == name)
    return manifest.models.get(name) or next(revisions, name)


def _held(kind: type[Settings], stored: Section) -> Section:
    return stated(kind, stored, "config", "study")


def _differences(before: Any, after: Any, key: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in dict.fromkeys([*before, *after]):
            yield from _differences(before.get(name), after.get(name), f"{key}.{name}".lstrip("."))
    elif canonical(before) != canonical(after):
        if after is None:
            yield f"{key} is gone"
        elif before is None:
            yield f"{key} wasn't set"
        else:
            yield f"{key} was {shown(before)}, and is now {shown(after)}"
