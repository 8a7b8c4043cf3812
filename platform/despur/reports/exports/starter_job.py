"""The text of the job that `despur init` writes. In it, users' names and paths stay text."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from despur.analysis.audit.findings import Audit
from despur.config.search_settings import AUTO_SEED_COUNTS
from despur.config.yaml_files import quoted
from despur.models.choosing import BERT_TINY, Starter
from despur.reports.tables.audit import main_finding
from despur.reports.tables.formats import printable
from despur.tasks.files import Files
from despur.tasks.own_files.sources import Cell

_BATCH, _EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 32, 3, 200, 1500
_STEPS_PER_LABEL, _BATCH_TOKENS = 10, 16_384
_RUNS = 9
_REFITS = ("threshold", "dfr", "afr")
SEEN_BEFORE = (
    "If the model has trained on these rows, dev and test will flatter it. Name rows that it "
    "hasn't seen with --dev and --test."
)
_SHORTCUT_KEYS = ("shortcut", "shortcut_column")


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
    parts = (_task(job), _training(job), _arms(job), _search(job))
    heading = "# Written by `despur init`. Paths are relative to this file.\n"
    return heading + "\n\n".join("\n".join(lines) for lines in parts) + "\n"


def rows_trained_on(audit: Audit, train_rows: int) -> int:
    """Over all of the study's runs, roughly."""
    arms = 1 + sum(len(one.methods) if one.each else 1 for one in audit.advice if one.fits)
    return arms * (_RUNS + AUTO_SEED_COUNTS[0] + 1) * _steps(audit, train_rows) * _BATCH


def _steps(audit: Audit, train_rows: int) -> int:
    fewest = max(_FEWEST_STEPS, _STEPS_PER_LABEL * len(audit.labels))
    return min(_MOST_STEPS, max(fewest, 50 * math.ceil(_EPOCHS * train_rows / _BATCH / 50)))


def _task(job: FirstJob) -> Iterator[str]:
    task = job.task
    yield from ("task:", "  name: files")
    yield from _comment(" ".join(job.guesses), "  ")
    yield f"  text: {_listed(task.columns)}"
    for key in ("label", "cluster", "group", "positive"):
        if (column := getattr(task, key)) is not None:
            yield f"  {key}: {quoted(column)}"
    if columns := task.attribute:
        yield f"  attribute: {quoted(columns[0]) if len(columns) == 1 else _listed(columns)}"
    if task.attribute_words:
        yield f"  attribute_words: {_listed(task.attribute_words)}"
    if any(split.share for split in task.splits.values()):
        about = "A `share` is taken from train's rows. Duplicates stay together, as clusters do."
        yield from _comment(about, "  ")
    yield "  splits:"
    for name, split in task.splits.items():
        source = f"share: {split.share}" if split.path is None else f"path: {quoted(split.path)}"
        sheet = "" if split.sheet is None else f", sheet: {quoted(split.sheet)}"
        where = "" if split.where is None else f", where: {{{_values(split.where)}}}"
        yield f"    {quoted(name)}: {{role: {split.role}, {source}{sheet}{where}}}"
    if task.attribute or task.attribute_words:
        return
    about = main_finding(job.audit)
    if task.shortcut:
        about += (
            " `shifted_accuracy` is accuracy balanced over this shortcut and the label, so that "
            "following it gains nothing."
        )
    if task.shortcut_words and len(task.columns) == 1:
        about += " Delete each word that the model should rely on."
    yield from _comment(about, "  ")
    for key in _SHORTCUT_KEYS:
        if (value := getattr(task, key)) is not None:
            yield f"  {key}: {quoted(value)}"
    if task.shortcut_words:
        yield f"  shortcut_words: {_listed(task.shortcut_words)}"


def _training(job: FirstJob) -> Iterator[str]:
    steps = _steps(job.audit, job.train_rows)
    (low, first, high), length = job.starter.rates, job.max_length
    yield from _comment(job.why_this_model)
    starter = job.starter
    keys = [f"name: {quoted(starter.name) if starter.labels else starter.name}"]
    keys += [f"max_length: {length}"] if length else []
    keys += [f"labels: {_listed(starter.labels)}"] if starter.labels else []
    yield f"model: {{{', '.join(keys + ['lora: {rank: 8}'] * starter.lora)}}}"
    yield from _comment(f"{steps * _BATCH / job.train_rows:.1f} passes over train.")
    size = min(_BATCH, _BATCH_TOKENS // (length or 1))
    accumulation = f", accumulation: {_BATCH // size}" if size < _BATCH else ""
    frozen = f", top_layers: {starter.top_layers}" if starter.top_layers else ""
    yield f"train: {{steps: {steps}, batch_size: {size}{accumulation}, lr: {first}{frozen}}}"
    yield "# Varied in every arm, so that the baseline is tuned too. With a list, arms share runs."
    yield from ("space:", f"  train.lr: [{low}, {first}, {high}]")


def _refits(job: FirstJob) -> Iterator[str]:
    """The arms that begin a job for a user's own classifier."""
    as_it_is = f"space: {{train.steps: 0, train.lr: {job.starter.rates[1]}}}"
    if any(split.share for split in job.task.splits.values()):
        yield from _comment(SEEN_BEFORE, "  ")
    yield from ("  # The model as it is.", f"  untouched: {{{as_it_is}}}")
    yield "  # These only refit its last layer, which takes seconds."
    has_groups = job.audit.grouping or job.select.endswith("shifted_accuracy")
    for name in ("threshold", "dfr" if has_groups else "afr"):
        yield f"  {name}: {{method: {name}, {as_it_is}}}"
    if job.trains:
        yield from ("  # The others train it further. This one does nothing else.", "  trained: {}")


def _arms(job: FirstJob) -> Iterator[str]:
    audit, starter = job.audit, job.starter
    yield "# A named method brings its own space. Each further arm makes a claim harder to earn."
    yield from ("arms:", *(_refits(job) if starter.labels else ["  baseline: {}"]))
    for advice in audit.advice if job.trains else ():
        if starter.labels and advice.fits:
            if not (methods := tuple(m for m in advice.methods if m not in _REFITS)):
                continue
            advice = replace(advice, methods=methods)
        first, *others = advice.methods
        if not advice.fits:
            yield from _comment(f"Left out: {', '.join(advice.methods)}. {advice.reason}", "  ")
            continue
        if advice.each:
            yield from _comment(advice.reason, "  ")
            yield from (f"  {name}: {{method: {name}}}" for name in advice.methods)
            continue
        alike = f" Also {', '.join(others)}." if others else ""
        yield from _comment(f"{advice.reason}{alike}", "  ")
        name, method = "_".join([first, *advice.bias_model.values()]), first
        settings = dict(advice.bias_model)
        if first == "weak_learner" and starter.name != BERT_TINY:
            settings |= {
                "encoder": quoted(starter.name) if starter.labels else starter.name,
                "layers": "2",
                "lr": starter.rates[2],
            }
        if aim := ", ".join(f"{key}: {value}" for key, value in settings.items()):
            method = f"[{first}, {{bias_model: {{{aim}}}}}]"
        yield f"  {name}: {{method: {method}}}"


def _search(job: FirstJob) -> Iterator[str]:
    if job.select == "dev/accuracy" and not job.audit.dev_is_shifted:
        yield from _comment(
            "Dev has no rows to tell a model that follows a shortcut from one that doesn't, so "
            "this choice favours no debiasing. Better: add a dev split that defies the shortcut."
        )
    elif job.select == "dev/accuracy":
        yield "# The shortcut fails on dev, so plain accuracy there rewards giving it up."
    else:
        yield "# Plain dev accuracy would reward following a shortcut."
    yield f"select: {job.select}"
    if job.audit.dev_is_shifted and job.task.splits["test"].share:
        yield "# Test is taken from train, and has its shortcut. Better: test rows like dev's."
    if job.headline:
        yield f"headline: {job.headline}"
    yield "# Runs for each arm, and seeds for its best configs."
    yield from (f"search: {{runs: {_RUNS}, startup: 3, window: 2}}", "seeds: 2")
    yield "# Winners get five fresh seeds, and more while their verdict is open."
    yield "confirm_seeds: auto"


def _listed(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]"


def _values(where: Mapping[str, Cell | tuple[Cell, ...]]) -> str:
    return ", ".join(
        f"{quoted(column)}: "
        + (_listed([*map(str, value)]) if isinstance(value, tuple) else quoted(str(value)))
        for column, value in where.items()
    )


def _comment(text: str, indent: str = "") -> list[str]:
    prefix = f"{indent}# "
    return textwrap.wrap(printable(text), 100, initial_indent=prefix, subsequent_indent=prefix)
