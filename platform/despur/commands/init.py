"""`despur init`: a commented job for a user's files, which follows their audit."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from despur.analysis.audit import auditing
from despur.analysis.audit.findings import Audit
from despur.commands import word_job
from despur.commands.audit import Named, roles
from despur.commands.audit_words import with_swaying_words
from despur.commands.starter_job import SEEN_BEFORE, FirstJob, job_text, rows_trained_on
from despur.data.readability import read_sample
from despur.data.tables.columns import Table
from despur.data.tables.reading import TableFile
from despur.errors import InputError, Tell
from despur.metrics.classification import decider_of, groups_of
from despur.metrics.metric import WORST
from despur.models.choosing import (
    FAMILIES,
    Fit,
    Starter,
    choose_family,
    choose_size,
    family_of_classifier,
    rough_time,
)
from despur.models.files import find_model
from despur.models.hardware import usable_device
from despur.models.inputs import Inputs
from despur.models.label_names import names_for_repair, sigmoids_for
from despur.models.pretrained import ModelSettings, Pretrained, load_pretrained
from despur.reports.tables.audit import main_finding
from despur.targets.several_labels import SeveralLabels
from despur.tasks.base import TaskData
from despur.tasks.files import Files
from despur.tasks.own_files import label_columns
from despur.tasks.own_files.classes import Classes
from despur.tasks.own_files.sources import SplitFile, read_split, read_splits
from despur.text.labels import class_or_output, positive_class
from despur.text.word_lists import SHIPPED

_SHARE, _ENOUGH_ROWS = 0.15, 5000
_ROLES = ("train", "aux", "dev", "test")
_NAME_A_LABEL = "To find and repair one label's shortcuts, name it with --positive."


def init(
    named: Named,
    out: Path,
    hours: float,
    tell: Tell,
    model: str | None = None,
    labels: Sequence[str] = (),
) -> None:
    """Writes the job to `out`, which must not exist."""
    if os.path.lexists(out):
        raise InputError(f"{out}: already exists; name another file with --out")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    content = first_job(named, out.resolve().parent, hours, tell, model, labels)
    with out.open("xb") as file:
        file.write(content)


def first_job(
    named: Named,
    folder: Path | None,
    hours: float,
    tell: Tell,
    model: str | None = None,
    labels: Sequence[str] = (),
) -> bytes:
    """Its paths are relative to `folder`, or whole without one.

    `model` is a classifier to start from, and `labels` maps its labels to the file's.
    """
    if named.word_list is None and named.columns.labels:
        text = _job_for_labels(named, folder, hours, tell, model, labels)
    elif model is None:
        raise InputError("--word-list, and a file without labels, go with --model")
    else:
        text = _job_for_words(named, folder, tell, model, labels)
    try:
        return text.encode()
    except UnicodeError:
        raise InputError("a file's name isn't valid Unicode, so no job can hold it") from None


def with_word_list(named: Named, model: str, tell: Tell) -> Named:
    """The list whose words sway the model. A wrong `--positive` is refused before that audit."""
    if not named.columns.labels:
        _start_without_labels(model, named.positive)
    return with_swaying_words(named, model, tell)


def _job_for_words(
    named: Named,
    folder: Path | None,
    tell: Tell,
    model: str,
    labels: Sequence[str],
) -> str:
    if named.word_list is None:
        named = with_word_list(named, model, tell)
    columns, word_list = named.columns, str(named.word_list)
    whole = read_split("train", named.splits["train"], columns, scored=False)
    if columns.several_labels and named.positive is None:
        raise InputError("--word-list is about one of the label columns; name it with --positive")
    if columns.labels:
        start = _start(model, labels, named, Classes(whole, columns.label).names, whole.source)
    elif labels:
        raise InputError("--labels renames the model's labels to the file's, so it needs --label")
    else:
        start = _start_without_labels(model, named.positive)
    splits = word_job.sampled_splits(_with_held_out(named, len(whole), word_job.HELD_OUT_ROWS))
    task = _task(named, splits, None, start.positive)
    # Whatever would stop the job's data from loading is found now.
    data = task.load(None)
    if (dev := decider_of(data.splits["dev"].gold)) and not np.any(dev.unlisted):
        raise InputError(
            f"{whole.source}: every dev row has a word of {word_list}, so nothing would show what "
            "a repair costs. Add rows without those words"
        )
    for guess in named.guesses:
        tell(guess)
    if word_list not in SHIPPED:
        word_list = _placed(word_list, folder)
    task = replace(task, splits=_placed_splits(splits, folder), word_list=word_list)
    has_positive = start.positive is not None or data.positive is not None
    model = _model_path(model, folder)
    return word_job.job_text(
        task,
        named.guesses,
        model,
        start.pretrained,
        start.labels,
        train_rows=len(data.splits["train"].texts[0]),
        has_control=has_positive,
    )


def _with_held_out(named: Named, rows: int, enough: int) -> dict[str, SplitFile]:
    """The user's splits, and shares of train's rows for dev and test if they are lacking."""
    splits, share = dict(named.splits), min(_SHARE, max(0.01, round(enough / rows, 2)))
    splits.setdefault("dev", SplitFile(role="dev", share=share))
    splits.setdefault("test", SplitFile(role="test", share=share))
    return dict(sorted(splits.items(), key=lambda item: _ROLES.index(item[1].role)))


def _job_for_labels(
    named: Named,
    folder: Path | None,
    hours: float,
    tell: Tell,
    model: str | None,
    labels: Sequence[str],
) -> str:
    """Only training rows reveal the shortcut."""
    whole = read_splits({"train": named.splits["train"]}, named.columns)[0]["train"]
    named = _with_cluster(named, whole)
    for guess in named.guesses:
        tell(guess)
    splits, columns = _with_held_out(named, len(whole), _ENOUGH_ROWS), named.columns
    tables, classes = read_splits(splits, columns)
    start = None if model is None else _start(model, labels, named, classes.names, whole.source)
    if start is None and not columns.several_labels:
        positive_class(named.positive, classes.names, "--positive")

    audit, guesses = auditing.audit(tables, roles(splits), classes, columns), named.guesses
    if columns.several_labels and named.positive is None:
        # The audit was of the first column, which is no more the task than any other.
        audit = replace(audit, shortcut=None, advice=[], dev_is_shifted=False)
        guesses = (*guesses, _NAME_A_LABEL)
        tell(_NAME_A_LABEL)
    task = _task(named, splits, audit, start.positive if start else named.positive)
    # Whatever would stop the job's data from loading is found now.
    data = task.load(None)
    select, judged_by = _metrics(task, data, audit)
    for note in data.notes:
        tell(note)
    if task.has_classes and (task.shortcut or not audit.grouping):
        tell(main_finding(audit))
    tell(f"Winners will be chosen by {select}.")

    fit = _fit(data, tell) if start is None else _fit_of(start, data, folder)
    if start and (splits["dev"].share or splits["test"].share):
        tell(SEEN_BEFORE)
    rows = len(tables["train"])
    tokens = fit.tokens * rows_trained_on(audit, rows)
    starter, reason, trains = _sized(fit, tokens, hours, tell, is_given=start is not None)
    task = replace(task, splits=_placed_splits(splits, folder))
    return job_text(
        FirstJob(
            task, audit, select, judged_by, guesses, rows, starter, reason, fit.max_length, trains
        )
    )


def _with_cluster(named: Named, train: Table) -> Named:
    """Rows that share their first text, such as a premise, aren't independent."""
    columns = named.columns
    if columns.cluster is not None or not auditing.first_text_repeats(train, columns):
        return named
    guess = f"Rows often share their {columns.text[0]!r}, so it is the `cluster`."
    columns = replace(columns, cluster=columns.text[0])
    return replace(named, columns=columns, guesses=(*named.guesses, guess))


def _sized(
    fit: Fit, tokens: float, hours: float, tell: Tell, *, is_given: bool
) -> tuple[Starter, str, bool]:
    """The model that fits the hours, why, and whether there is time to train more than its head."""
    gpu = usable_device().type == "cuda"
    starter, reason = choose_size(fit.family, tokens, hours, gpu=gpu)
    if not is_given or gpu or starter.hours(tokens) <= hours:
        tell(f"The model is {starter.about}. {reason}")
        return starter, reason, True
    took = rough_time(starter.hours(tokens))
    reason = f"Only its head is refitted. To train it too, allow {took} with --hours."
    tell(reason)
    return starter, reason, False


def _task(
    named: Named, splits: dict[str, SplitFile], audit: Audit | None, positive: str | None
) -> Files:
    columns = named.columns
    has_attribute = columns.attributes or columns.attribute_words
    shortcut = audit.shortcut if audit and not has_attribute else None
    return Files(
        name="files",
        text=columns.text,
        label=columns.several_labels or columns.label or None,
        label_cut=columns.label_cut,
        splits=splits,
        cluster=columns.cluster,
        group=columns.group,
        attribute=columns.attributes or None,
        positive=positive,
        threshold=named.threshold,
        word_list=named.word_list,
        attribute_words=columns.attribute_words,
        shortcut=shortcut.kind if shortcut else None,
        shortcut_column=shortcut.column if shortcut and len(columns.text) == 2 else None,
        shortcut_words=shortcut.words if shortcut and shortcut.words else None,
    )


def _metrics(task: Files, data: TaskData, audit: Audit) -> tuple[str, str | None]:
    """The job's `select`, and its `headline` unless that is the same metric on test."""
    if audit.grouping:
        for name in ("dev", "test"):
            if not groups_of(data.splits[name].gold):
                column = audit.grouping.attribute
                source = task.splits[name].path or task.splits["train"].path
                raise InputError(f"{source}: no row of {name} has a value in {column!r}")
        return f"dev/{WORST}", None
    if not audit.dev_is_shifted:
        return str(data.select), None
    # A test split that is carved from train has train's shortcut, however shifted dev is.
    gold = data.splits["test"].gold
    balanced = task.splits["test"].share and gold and "shifted_accuracy" in gold.metrics()
    return "dev/accuracy", "test/shifted_accuracy" if balanced else None


def _placed_splits(splits: Mapping[str, SplitFile], folder: Path | None) -> dict[str, SplitFile]:
    placed = dict(splits)
    for name, split in splits.items():
        if split.path:
            # In the job, a detected encoding can be seen and corrected.
            encoding = split.encoding or TableFile(Path(split.path), split.sheet).guessed_encoding()
            placed[name] = replace(split, path=_placed(split.path, folder), encoding=encoding)
    return placed


def _placed(given: str, folder: Path | None) -> str:
    """A path that was given whole stays so. A file's own name stays too, even if it is a link."""
    if (path := Path(given)).is_absolute():
        return given
    if folder is None:
        return str(path.parent.resolve() / path.name)
    relative = os.path.relpath(path.parent.resolve() / path.name, folder)
    return f"./{relative}" if relative.startswith("~") or relative in SHIPPED else relative


def _fit(data: TaskData, tell: Tell) -> Fit:
    try:
        fit = choose_family([split.texts for split in data.splits.values()])
    except InputError as error:
        tell(f"No tokenizer could be tried on the texts; `despur run` will do that. {error}")
        return Fit(FAMILIES[0], None)
    if fit.cut > 0.1:
        tell(
            f"The model reads at most {fit.max_length:,} tokens, which cuts {fit.cut:.0%} of rows."
        )
    return fit


@dataclass(frozen=True)
class _Start:
    """The classifier that a job starts from."""

    name: str
    pretrained: Pretrained
    tokenizer: Any
    labels: Sequence[str]
    """The file's name for each of its outputs."""
    positive: str | None
    """For the job's task."""


def _start(
    model: str, given: Sequence[str], named: Named, classes: Sequence[str], source: str
) -> _Start:
    folder = find_model(model).resolve()
    pretrained, tokenizer = _load(model)
    head, columns, positive = pretrained.head, named.columns, named.positive
    wanted = label_columns.target(columns, has_positive=positive is not None)
    if isinstance(head.target, SeveralLabels) and wanted:
        _, names = sigmoids_for(head.target, wanted, given, positive, source)
    elif isinstance(head.target, SeveralLabels):
        target, names = sigmoids_for(head.target, classes, given, positive, source)
        if class_or_output(positive, classes, "--positive")[0] != target.yes:
            positive = classes[target.yes]
    elif columns.several_labels:
        raise InputError(f"{source}: the model gives each row one label, so name one with --label")
    else:
        positive_class(positive, classes, "--positive")
        names = names_for_repair(head.labels, classes, given, source, Inputs.read(folder).labels)
    return _Start(model, pretrained, tokenizer, names, positive)


def _start_without_labels(model: str, positive: str | None) -> _Start:
    pretrained, tokenizer = _load(model)
    try:
        target = pretrained.head.target_without_labels(positive)
    except InputError as error:
        raise InputError(f"--positive: {error}") from None
    if isinstance(target, SeveralLabels):
        positive = target.classes[target.yes]
    elif (number := positive_class(positive, target.classes, "--positive")) is not None:
        positive = target.classes[number]
    return _Start(model, pretrained, tokenizer, (), positive)


def _load(model: str) -> tuple[Pretrained, Any]:
    pretrained, tokenizer = load_pretrained(ModelSettings(name=str(find_model(model).resolve())))
    if pretrained.head.target is None:
        raise InputError(
            f"{model}: not a trained classifier, since {pretrained.head.flaw}. To fine-tune it, "
            "leave --model out and name it in the job"
        )
    return pretrained, tokenizer


def _model_path(model: str, folder: Path | None) -> str:
    """A hub's name stays as it is."""
    if not Path(model).expanduser().exists():
        return model
    path = find_model(model).resolve()
    if folder is None or Path(model).is_absolute():
        return str(path)
    relative = os.path.relpath(path, folder)
    return relative if relative.startswith(".") else f"./{relative}"


def _fit_of(start: _Start, data: TaskData, folder: Path | None) -> Fit:
    """`folder` is the job's. The model's own length is left for `run` to fit."""
    model = _model_path(start.name, folder)
    tokens = float(read_sample(start.tokenizer, data.splits["train"].texts).lengths.mean())
    return Fit(family_of_classifier(model, start.pretrained, start.labels), None, tokens=tokens)
