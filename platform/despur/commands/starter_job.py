"""The job that `despur init` writes, with a comment on each choice."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from despur import catalogue
from despur.analysis.audit.findings import Advice, Audit
from despur.config.method_file import shipped_terms
from despur.config.search_settings import AUTO_SEED_COUNTS
from despur.config.yaml_files import Block, Entry
from despur.models.choosing import BERT_TINY, Starter
from despur.reports.tables.audit import main_finding
from despur.settings import Settings
from despur.tasks.files import Files

_BATCH, _EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 32, 3, 200, 1500
_STEPS_PER_LABEL, _BATCH_TOKENS = 10, 16_384
_RUNS = 9
_HELD: dict[str, object] = {"distillation": {}}
HEADING = "Written by `despur init`. Paths are relative to this file."
SEEN_BEFORE = (
    "If the model has trained on these rows, dev and test will flatter it. Name rows that it "
    "hasn't seen with --dev and --test."
)

Entries = Iterator[Entry | str]


@dataclass(frozen=True)
class FirstJob:
    task: Files
    audit: Audit
    select: str
    headline: str | None
    guesses: Sequence[str]
    train_rows: int
    starter: Starter
    why_this_model: str
    max_length: int | None
    trains: bool = True
    """False if there is time only to refit the head of the user's classifier."""


def job_text(job: FirstJob) -> str:
    document = Block([HEADING])
    document += [Entry("task", Block(_task(job))), "", *_training(job), ""]
    about = "A named method brings its own space. Each further arm makes a claim harder to earn."
    document += [Entry("arms", Block(_arms(job)), about), "", *_search(job)]
    return "\n".join(document.lines()) + "\n"


def rows_trained_on(audit: Audit, train_rows: int) -> int:
    """Over all of the study's runs, roughly."""
    arms = 1 + sum(len(one.methods) if one.each else 1 for one in audit.advice if one.fits)
    return arms * (_RUNS + AUTO_SEED_COUNTS[0] + 1) * _steps(audit, train_rows) * _BATCH


def _steps(audit: Audit, train_rows: int) -> int:
    fewest = max(_FEWEST_STEPS, _STEPS_PER_LABEL * len(audit.labels))
    return min(_MOST_STEPS, max(fewest, 50 * math.ceil(_EPOCHS * train_rows / _BATCH / 50)))


def task_entries(task: Files, guesses: Sequence[str]) -> Entries:
    """All but the shortcut's."""
    keys = {key: value for key, value in _given(task).items() if not key.startswith("shortcut")}
    yield Entry("name", keys.pop("name"))
    yield Entry("text", keys.pop("text"), " ".join(guesses))
    splits = Block(Entry(name, _given(split)) for name, split in keys.pop("splits").items())
    if len(keys.get("attribute", ())) == 1:
        (keys["attribute"],) = keys["attribute"]
    yield from (Entry(key, value) for key, value in keys.items())
    if any(split.share for split in task.splits.values()):
        yield "A `share` is taken from train's rows. Duplicates stay together, as clusters do."
    yield Entry("splits", splits)


def _task(job: FirstJob) -> Entries:
    task = job.task
    yield from task_entries(task, job.guesses)
    shortcut = {key: value for key, value in _given(task).items() if key.startswith("shortcut")}
    if task.attribute or task.attribute_words or not task.has_classes:
        return
    about = main_finding(job.audit)
    if task.shortcut:
        about += (
            " `shifted_accuracy` is accuracy balanced over this shortcut and the label, so that "
            "following it gains nothing."
        )
    if task.shortcut_words and len(task.columns) == 1:
        about += " Delete each word that the model should rely on."
    yield about
    yield from (Entry(key, value) for key, value in shortcut.items())


def _given(settings: Settings) -> dict[str, Any]:
    """Those that aren't at their defaults."""
    values = ((field, getattr(settings, field.name)) for field in fields(settings))
    return {field.name: value for field, value in values if value != field.default}


def _training(job: FirstJob) -> Entries:
    starter, steps = job.starter, _steps(job.audit, job.train_rows)
    model: dict[str, object] = {"name": starter.name}
    if job.max_length:
        model["max_length"] = job.max_length
    if starter.labels:
        model["labels"] = starter.labels
    if starter.lora:
        model["lora"] = {"rank": 8}
    yield Entry("model", model, job.why_this_model)

    rates = [float(rate) for rate in starter.rates]
    batch_size = min(_BATCH, _BATCH_TOKENS // (job.max_length or 1))
    train: dict[str, object] = {"steps": steps, "batch_size": batch_size}
    if batch_size < _BATCH:
        train["accumulation"] = _BATCH // batch_size
    train["lr"] = rates[1]
    if starter.top_layers:
        train["top_layers"] = starter.top_layers
    yield Entry("train", train, f"{steps * _BATCH / job.train_rows:.1f} passes over train.")
    yield "Varied in every arm, so that the baseline is tuned too. With a list, arms share runs."
    yield Entry("space", Block([Entry("train.lr", rates)]))


def _arms(job: FirstJob) -> Entries:
    if job.starter.labels:
        yield from _without_training(job)
        if not job.trains:
            return
        yield "The others train it further. Distillation holds it near its earlier outputs."
        yield Entry("trained", {"method": _HELD})
    else:
        yield Entry("baseline", {})
    for advice in job.audit.advice:
        yield from _advised(advice, job.starter)


def _without_training(job: FirstJob) -> Entries:
    """The arms that begin a job for a user's own classifier."""
    space = {"train.steps": 0, "train.lr": float(job.starter.rates[1])}
    if any(split.share for split in job.task.splits.values()):
        yield SEEN_BEFORE
    yield Entry("untouched", {"space": space}, "The model as it is.")
    if not job.task.has_classes:
        return
    yield "These only refit its last layer, which takes seconds."
    has_groups = job.audit.grouping or job.select.endswith("shifted_accuracy")
    for name in ("threshold", "dfr" if has_groups else "afr"):
        yield Entry(name, {"method": name, "space": space})


def _advised(advice: Advice, starter: Starter) -> Entries:
    if not advice.fits:
        yield f"Left out: {', '.join(advice.methods)}. {advice.reason}"
        return
    # A user's classifier has had its refits already, without training.
    methods = [name for name in advice.methods if not (starter.labels and _only_refits(name))]
    if not methods:
        return
    if advice.each:
        yield advice.reason
        yield from (Entry(name, {"method": _method(name, starter)}) for name in methods)
        return
    first, *alike = methods
    yield f"{advice.reason} Also {', '.join(alike)}." if alike else advice.reason
    bias_model: dict[str, object] = dict(advice.bias_model)
    if _trains_a_weak_encoder(shipped_terms(first)) and starter.name != BERT_TINY:
        bias_model |= {"encoder": starter.name, "layers": 2, "lr": float(starter.rates[2])}
    method = _method(first, starter, {"bias_model": bias_model} if bias_model else {})
    yield Entry("_".join([first, *advice.bias_model.values()]), {"method": method})


def _method(name: str, starter: Starter, terms: Mapping[str, object] | None = None) -> object:
    added = {**(terms or {}), **(_HELD if starter.labels else {})}
    return [name, added] if added else name


def _only_refits(method: str) -> bool:
    return all(
        catalogue.component("terms", name).needs_with(settings) & {"fit_on_train", "fit_on_dev"}
        for name, settings in shipped_terms(method).items()
    )


def _trains_a_weak_encoder(terms: Mapping[str, Settings]) -> bool:
    return getattr(terms.get("bias_model"), "source", None) == "weak"


def _search(job: FirstJob) -> Entries:
    if job.select == "dev/macro_f1":
        yield "The mean of the label columns' F1."
    elif job.select != "dev/accuracy":
        yield "Plain dev accuracy would reward following a shortcut."
    elif job.audit.dev_is_shifted:
        yield "The shortcut fails on dev, so plain accuracy there rewards giving it up."
    else:
        yield (
            "Dev has no rows to tell a model that follows a shortcut from one that doesn't, so "
            "this choice favours no debiasing. Better: add a dev split that defies the shortcut."
        )
    yield Entry("select", job.select)
    if job.audit.dev_is_shifted and job.task.splits["test"].share:
        yield "Test is taken from train, and has its shortcut. Better: test rows like dev's."
    if job.headline:
        yield Entry("headline", job.headline)
    yield "Runs for each arm, and the fewest and the most seeds for a config."
    yield Entry("search", {"runs": _RUNS, "min_seeds": 1, "window": 2})
    yield Entry("seeds", 2)
    yield "Winners get five fresh seeds, and more while their verdict is open."
    yield Entry("confirm_seeds", "auto")
