"""Creates a study for a job, or reopens one and makes sure that the job only adds to it."""

import math
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from despur import __version__, plugins
from despur.config.job import Job
from despur.config.parsing import shown
from despur.config.search_settings import Budget
from despur.errors import InputError
from despur.hashing import canonical
from despur.metrics.metric import Metric
from despur.models.export import write_encoder
from despur.runner import preflight
from despur.runner.inputs import InputLoader
from despur.storage.folder import CHECKPOINTS, Folder
from despur.storage.manifest import FORMAT, ConditionFacts, Manifest, SplitFacts
from despur.storage.predictions import restate_influence, write_rows
from despur.storage.store import MANIFEST, SearchKey, Store, encoder_path
from despur.tasks.validation import declarations

_LIBRARIES = ("torch", "transformers", "ray", "optuna", "pyarrow", "numpy")
_FREE_SEARCH_KEYS = ("configs", "runs", "hours", "window", "start_from")
# Their runs count a fixed mix of labels as noise, and so can't be paired with later ones.
_BEFORE_STRATA = ("0.1.0", "0.1.1")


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
    train, model, pinned = job.train, job.model, old.job["train"]
    left_open = ("precision", "eval_precision", "threads")
    kept = {key: pinned[key] for key in left_open if getattr(train, key) in ("auto", None)}
    if job.length_is_open:
        model = replace(model, max_length=old.job["model"]["max_length"])
    return replace(job, train=replace(train, **kept), model=model, length_is_open=False)


def describe_study(job: Job, loader: InputLoader, old: Manifest | None) -> Manifest:
    versions = (dict(old.versions) if old else library_versions()) | _own_versions(job)
    conditions = []
    declared: dict[str, Metric] = {}
    for condition in job.conditions:
        data = loader.data(condition.task)
        splits = {
            name: SplitFacts(split.role, len(split), split.fingerprint, copies)
            for name, split in data.splits.items()
            for copies in [(data.copies or {}).get(name, 0)]
        }
        notes = [*preflight.notes(job, condition, loader), *_search_notes(job)]
        declared |= declarations(data)
        conditions.append(
            ConditionFacts(condition.name, condition.values, list(data.labels), splits, notes)
        )
    return Manifest(
        id=old.id if old else uuid.uuid4().hex,
        job=job.document(),
        budgets={arm.name: job.budget(arm).configs for arm in job.arms},
        conditions=conditions,
        models=loader.fingerprints(),
        data=str(loader.folder) if loader.folder else None,
        versions=versions,
        metrics={
            name: {"direction": metric.direction, "unit": metric.unit}
            for name, metric in declared.items()
            if metric != Metric(name, "higher")
        },
    )


def _own_versions(job: Job) -> dict[str, str]:
    """Of the task and the terms that a user's own package defines."""
    task = job.conditions[0].task.name
    found = {f"task {task}": plugins.version("tasks", task)}
    found |= {f"term {n}": plugins.version("terms", n) for arm in job.arms for n in arm.method}
    return {name: version for name, version in found.items() if version}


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
    return {"despur": __version__} | {name: version(name) for name in _LIBRARIES}


def version_notes(manifest: Manifest) -> list[str]:
    return [
        f"This study began with {name} {manifest.versions[name]}, and goes on with {found}; a run "
        "may differ in its last digits from what it would have been."
        for name, found in library_versions().items()
        if name in ("torch", "transformers") and found != manifest.versions[name]
    ]


def check_only_adds(old: Manifest, new: Manifest, path: Path) -> None:
    _refuse(_changes(old, new), path, old)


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


def _changed_code(job: Job, store: Store) -> Iterator[str]:
    """Code whose every run failed may be mended."""
    for name, found in _own_versions(job).items():
        if store.manifest.versions.get(name, found) == found:
            continue
        kind, _, term = name.partition(" ")
        arms = [arm.name for arm in job.arms if kind == "task" or term in arm.method]
        search_keys = (search_key for search_key in store.search_keys() if search_key.arm in arms)
        configs = {p.config_id for search_key in search_keys for p in store.proposals(search_key)}
        records = (store.record(key) for key in store.recorded() if key.config_id in configs)
        begun = (store.folder.path / CHECKPOINTS).glob("*.checkpoint")
        if any(record and record.status != "failed" for record in records) or any(
            path.name.partition("-")[0] in configs for path in begun
        ):
            yield f"the file that defines the {name} has changed since its runs were made"


def _refuse(changes: Iterable[str], path: Path, old: Manifest) -> None:
    if listed := "".join(f"\n  - {change}" for change in list(dict.fromkeys(changes))[:10]):
        upgraded = (
            f" If nothing was changed: despur {old.versions['despur']} stored this study, and "
            "trained or scored it in a way that has since been corrected (see CHANGELOG.md). "
            "`results`, `report` and `export` still read it."
        )
        raise InputError(
            f"{path}: this job would change what the study's runs mean:{listed}\n"
            "A study may only gain seeds, budget, arms and conditions. Choose another --out, or "
            "name the study's folder in the job's place to go on with the job that it stores."
            + upgraded
            * (old.format < FORMAT)
        )


def open_store(folder: Folder, manifest: Manifest, loader: InputLoader) -> Store:
    folder.write(MANIFEST, manifest.to_json())
    for pretrained, tokenizer in loader.models():
        with tempfile.TemporaryDirectory() as scratch:
            write_encoder(Path(scratch), pretrained, tokenizer)
            for path in Path(scratch).iterdir():
                name = encoder_path(pretrained.fingerprint) / path.name
                if not (folder.path / name).exists():
                    folder.write(name, path.read_bytes())
    store = Store(folder, manifest)
    for data in loader.tasks():
        write_rows(folder, data)
        if manifest.versions["despur"] in _BEFORE_STRATA:
            for record in filter(None, map(store.record, store.recorded())):
                restate_influence(folder, record, data)
    return store


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    # Data and weights are compared by content, so a file or a model's folder may move.
    before, after = _comparable(old), _comparable(new)
    yield from _differences(before, after | {"arms": _kept(after["arms"], before["arms"])}, "")
    if old.baseline != new.baseline:
        yield f"the baseline was {old.baseline!r}; add new arms after it"
    for key in ("seeds", "confirm_seeds"):
        if new.job[key] < old.job[key]:
            yield f"{key} was {old.job[key]}, and is now only {new.job[key]}"
    for arm in filter(new.budgets.__contains__, old.budgets):
        yield from _shrunk(arm, old.budget(arm), new.budget(arm))

    conditions = {condition.name: condition for condition in new.conditions}
    for was in old.conditions:
        if (now := conditions.get(was.name)) is None:
            yield f"the condition {was.name} is gone" if was.name else "it had no conditions"
            continue
        for name in dict.fromkeys([*was.splits, *now.splits]):
            if was.splits.get(name) != now.splits.get(name):
                yield f"the task's split {name!r} is not what it was"
        if [label.casefold() for label in was.labels] != [x.casefold() for x in now.labels]:
            yield f"the labels were {shown(was.labels)}"


def _shrunk(arm: str, was: Budget, now: Budget) -> Iterator[str]:
    if was.hours != now.hours and (now.hours or math.inf) < (was.hours or math.inf):
        yield f"search.hours now leaves {arm!r} only {now.hours:g}"
    elif now.most_runs() < was.most_runs() and now.most_runs() == now.runs:
        yield f"search.runs gave {arm!r} up to {was.most_runs()} runs, and now only {now.runs}"
    # Under a budget in runs, more seeds leave room for fewer configs; those proposed stay.
    elif now.configs < was.configs and not (now.runs and now.seeds > was.seeds):
        yield f"search.configs gave {arm!r} {was.configs} configs, and now only {now.configs}"


def _comparable(manifest: Manifest) -> dict[str, Any]:
    job = manifest.job

    def weights(name: str) -> str:
        """A model's label is its name, or that with @ and a revision."""
        found = (f for label, f in manifest.models.items() if label.rpartition("@")[0] == name)
        return manifest.models.get(name) or next(found, name)

    def term(settings: dict[str, Any]) -> dict[str, Any]:
        encoder = settings.get("encoder")
        return settings | ({"encoder": weights(encoder)} if isinstance(encoder, str) else {})

    def models(arm: str) -> list[str]:
        dimension = manifest.space(arm).get("model.name")
        return list(map(str, dimension.points())) if dimension else []

    return {
        "model": {
            "weights": weights(job["model"]["name"]),
            "max_length": job["model"]["max_length"],
        },
        "train": job["train"]
        | {"eval_every": None, "log_every": None}
        | {"eval_precision": job["train"]["eval_precision"].replace("auto", "fp32")},
        "search": asdict(manifest.search) | dict.fromkeys(_FREE_SEARCH_KEYS),
        "select": job["select"],
        "select's direction": manifest.objective.direction,
        "headline": job.get("headline"),
        "arms": {
            name: arm
            | {"budget": None, "start": None}
            | {"method": {key: term(settings) for key, settings in arm["method"].items()}}
            | {"weights": [weights(n) for n in models(name)]}
            for name, arm in job["arms"].items()
        },
    }


def _kept(arms: dict[str, Any], names: dict[str, Any]) -> dict[str, Any]:
    return {name: arm for name, arm in arms.items() if name in names}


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
