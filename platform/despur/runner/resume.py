"""Creates a study for a job, or reopens one with what it had settled."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from despur import __version__, plugins
from despur.config.job import Job
from despur.config.job_file import leaves_seeds_open
from despur.errors import InputError
from despur.metrics.classification import groups_of
from despur.metrics.metric import Metric
from despur.models.checksums import DamagedModelError, read_checked, with_checksums
from despur.models.export import encoder_files
from despur.runner import preflight
from despur.runner.inputs import InputLoader
from despur.runner.seen_rows import inputs_files, inputs_path
from despur.runner.trained_start import declared_data, may_have_seen
from despur.settings import names_in
from despur.storage.folder import Folder
from despur.storage.manifest import ConditionFacts, Manifest, SplitFacts
from despur.storage.migrations import CHANGED_TRAIN_DEFAULTS, UPGRADED_TASK_KEYS
from despur.storage.predictions import write_rows
from despur.storage.store import MANIFEST, Store, encoder_path
from despur.tasks.base import Split
from despur.tasks.validation import declarations

_LIBRARIES = ("torch", "transformers", "ray", "optuna", "pyarrow", "numpy")


def existing_manifest(folder: Folder) -> Manifest | None:
    if folder.is_empty():
        return None
    if not (folder.path / MANIFEST).exists():
        raise InputError(f"{folder.path}: already exists and is no study; choose another --out")
    return Manifest.read(folder.path / MANIFEST)


def inherit(job: Job, old: Manifest | None) -> Job:
    """What a job leaves to the machine or the data stays as it was when the study began."""
    if old is None:
        return job
    train, model, pinned = job.train, job.model, old.job.train
    left_open = names_in(train, "study")
    kept = {key: pinned[key] for key in left_open if getattr(train, key) in ("auto", None)}
    written = job.source.data.get("train") or {}
    kept |= {key: pinned[key] for key in CHANGED_TRAIN_DEFAULTS if key not in written}
    if job.length_is_open:
        model = replace(model, max_length=old.job.model["max_length"])
    job = replace(job, train=replace(train, **kept), model=model, length_is_open=False)
    if "sampler" not in (job.source.data.get("search") or {}) and old.began_in_another_release:
        job = replace(job, search=replace(job.search, sampler=old.search.sampler))
    if leaves_seeds_open(job.source):
        job = replace(job, search=replace(job.search, min_seeds=old.search.min_seeds))
    as_stored: dict[str, Any] = {
        key: tuple(old.job.task[key]) for key in UPGRADED_TASK_KEYS if old.job.task.get(key)
    }
    conditions = [
        replace(condition, task=replace(condition.task, **as_stored))
        if as_stored.keys() <= vars(condition.task).keys()
        else condition
        for condition in job.conditions
    ]
    return replace(job, conditions=tuple(conditions))


def describe_study(job: Job, loader: InputLoader, old: Manifest | None) -> Manifest:
    versions = (dict(old.versions) if old else library_versions()) | plugin_versions(job)
    conditions = []
    declared: dict[str, Metric] = {}
    for condition in job.conditions:
        data = declared_data(job, condition.task, loader)
        splits = {
            name: _facts(split, (data.copies or {}).get(name, 0))
            for name, split in data.splits.items()
        }
        notes = [*preflight.notes(job, condition, loader), *_search_notes(job)]
        declared |= declarations(data)
        labels, may_be_seen = list(data.labels), may_have_seen(job, condition.task, loader)
        conditions.append(
            ConditionFacts(condition.name, condition.values, labels, splits, notes, may_be_seen)
        )
    return Manifest(
        id=old.id if old else uuid.uuid4().hex,
        job=job.stored(),
        budgets={arm.name: job.budget(arm).configs for arm in job.arms},
        conditions=conditions,
        models=loader.fingerprints(),
        data=str(loader.folder) if loader.folder else None,
        versions=versions,
        races_are_closed=old is not None and old.races_are_closed,
        metrics={
            name: {"direction": metric.direction, "unit": metric.unit}
            for name, metric in declared.items()
            if metric != Metric(name, "higher")
        },
    )


def _facts(split: Split, copies: int) -> SplitFacts:
    facts = SplitFacts(split.role, len(split), split.fingerprint, copies)
    if split.gold is None or split.role == "train":
        return facts
    fewest = split.gold.fewest_clusters(split.clusters)
    return replace(facts, groups=list(groups_of(split.gold) or ()), fewest_clusters=fewest)


def plugin_versions(job: Job) -> dict[str, str]:
    """Of the task and the terms that a user's own package defines."""
    task = job.conditions[0].task.name
    versions = {f"task {task}": plugins.version("tasks", task)}
    versions |= {f"term {n}": plugins.version("terms", n) for arm in job.arms for n in arm.method}
    return {name: version for name, version in versions.items() if version}


def _search_notes(job: Job) -> list[str]:
    """What a reader must know before taking the arms' searches for equal."""
    notes = []
    if len({arm.budget for arm in job.arms if arm.space}) > 1:
        listed = ", ".join(f"{arm.name} ×{arm.budget:g}" for arm in job.arms if arm.space)
        notes.append(f"The arms' search budgets aren't equal: {listed}.")
    if started := [arm.name for arm in job.arms if arm.start]:
        notes.append(
            f"The search of {', '.join(started)} started from given configs. Whatever found those "
            "is no part of the budget."
        )
    return notes


def library_versions() -> dict[str, str]:
    return {"despur": __version__} | dict(filter(None, map(_installed, _LIBRARIES)))


def _installed(name: str) -> tuple[str, str] | None:
    """A study in this process needs no Ray."""
    try:
        return name, version(name)
    except PackageNotFoundError:
        return None


def version_notes(manifest: Manifest) -> list[str]:
    return [
        f"This study began with {name} {manifest.versions[name]}, and goes on with {now}; a run "
        "may differ in its last digits from what it would have been."
        for name, now in library_versions().items()
        if name in ("torch", "transformers") and now != manifest.versions[name]
    ]


def open_store(folder: Folder, manifest: Manifest, job: Job, loader: InputLoader) -> Store:
    folder.write(MANIFEST, manifest.to_json())
    for pretrained, tokenizer in loader.models():
        path = encoder_path(pretrained.fingerprint)
        _keep_checked(folder, path, partial(encoder_files, pretrained, tokenizer))
    store = Store(folder, manifest)
    for condition in job.conditions:
        write_rows(folder, data := loader.data(condition.task))
        path = inputs_path({name: split.fingerprint for name, split in data.splits.items()})
        _keep_checked(folder, path, partial(inputs_files, condition.task, data))
    return store


def _keep_checked(folder: Folder, path: Path, files: Callable[[], dict[str, bytes]]) -> None:
    """Writes a folder of the study with its checksums, unless it is there and whole."""
    try:
        read_checked(folder.path / path)
    except DamagedModelError:
        for name, content in with_checksums(files()).items():
            folder.write(path / name, content)
