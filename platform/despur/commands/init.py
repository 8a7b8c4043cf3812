"""`despur init`: a commented job for a user's files, which follows their audit."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from despur.analysis.audit import auditing
from despur.analysis.audit.findings import Audit
from despur.commands.audit import Named, roles
from despur.data.readability import read_sample
from despur.errors import InputError
from despur.metrics.classification import groups_of
from despur.metrics.metric import WORST
from despur.models.choosing import FAMILIES, Fit, choose_family, choose_size, own_family, rough_time
from despur.models.files import find_model
from despur.models.hardware import best_device
from despur.models.label_names import in_files_terms
from despur.models.pretrained import ModelSettings, load_pretrained
from despur.reports.exports.starter_job import SEEN_BEFORE, FirstJob, job_text, rows_trained_on
from despur.reports.tables.audit import main_finding
from despur.targets.one_class import OneClass
from despur.tasks.base import TaskData
from despur.tasks.files import Files
from despur.tasks.own_files.polarity import positive_class
from despur.tasks.own_files.sources import Columns, SplitFile, read_splits

_SHARE, _ENOUGH_ROWS = 0.15, 5000
_ROLES = ("train", "aux", "dev", "test")


def init(
    named: Named,
    out: Path,
    hours: float,
    tell: Callable[[str], None],
    model: str | None = None,
    labels: Sequence[str] = (),
) -> None:
    """Writes the job to `out`, which must not exist. Only training rows reveal the shortcut.

    `model` is a classifier to start from, and `labels` maps its labels to the file's.
    """
    if os.path.lexists(out):
        raise InputError(f"{out}: already exists; name another file with --out")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    splits, columns, guesses = dict(named.splits), named.columns, list(named.guesses)
    whole = read_splits({"train": splits["train"]}, columns)[0]["train"]
    if columns.cluster is None and auditing.first_text_repeats(whole, columns):
        columns = replace(columns, cluster=columns.text[0])
        guesses.append(f"Rows often share their {columns.cluster!r}, so it is the `cluster`.")
    for guess in guesses:
        tell(guess)
    share = min(_SHARE, max(0.01, round(_ENOUGH_ROWS / len(whole), 2)))
    splits.setdefault("dev", SplitFile(role="dev", share=share))
    splits.setdefault("test", SplitFile(role="test", share=share))
    splits = dict(sorted(splits.items(), key=lambda item: _ROLES.index(item[1].role)))

    tables, classes = read_splits(splits, columns)
    positive_class(named.positive, classes.names, "--positive")
    audit = auditing.audit(tables, roles(splits), classes, columns)
    task = _task(splits, columns, audit, named.positive)
    # Whatever would stop the job's data from loading is found now.
    data = task.load(None)
    select, judged_by = _metrics(task, data, audit)
    finding = [] if audit.grouping and not task.shortcut else [main_finding(audit)]
    for line in (*data.notes, *finding, f"Winners will be chosen by {select}."):
        tell(line)
    rows = len(tables["train"])
    if model is None:
        fit = _fit(data, tell)
    else:
        fit = _own_fit(model, labels, data, out.resolve().parent, whole.source)
        if splits["dev"].share or splits["test"].share:
            tell(SEEN_BEFORE)
    tokens = fit.tokens * rows_trained_on(audit, rows)
    gpu = best_device().type == "cuda"
    starter, reason = choose_size(fit.family, tokens, hours, gpu=gpu)
    if trains := model is None or gpu or starter.hours(tokens) <= hours:
        tell(f"The model is {starter.about}. {reason}")
    else:
        took = rough_time(starter.hours(tokens))
        tell(reason := f"Only its head is refitted. To train it too, allow {took} with --hours.")

    placed = {name: _relative(split, out.resolve().parent) for name, split in splits.items()}
    job = FirstJob(
        replace(task, splits=placed),
        audit,
        select,
        judged_by,
        guesses,
        rows,
        starter,
        reason,
        fit.max_length,
        trains,
    )
    try:
        content = job_text(job).encode()
    except UnicodeError:
        raise InputError("a file's name isn't valid Unicode, so no job can hold it") from None
    with out.open("xb") as file:
        file.write(content)


def _task(
    splits: dict[str, SplitFile], columns: Columns, audit: Audit, positive: str | None
) -> Files:
    shortcut = None if columns.attributes or columns.attribute_words else audit.shortcut
    return Files(
        name="files",
        text=columns.text,
        label=columns.label,
        splits=splits,
        cluster=columns.cluster,
        group=columns.group,
        attribute=columns.attributes or None,
        positive=positive,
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


def _relative(split: SplitFile, folder: Path) -> SplitFile:
    """A path that was given whole stays so. A file's own name stays too, even if it is a link."""
    if split.path is None or (path := Path(split.path)).is_absolute():
        return split
    relative = os.path.relpath(path.parent.resolve() / path.name, folder)
    return replace(split, path=f"./{relative}" if relative.startswith("~") else relative)


def _fit(data: TaskData, tell: Callable[[str], None]) -> Fit:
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


def _own_fit(model: str, labels: Sequence[str], data: TaskData, folder: Path, source: str) -> Fit:
    """`folder` is the job's. The model's own length is left for `run` to fit."""
    path = find_model(model).resolve()
    pretrained, tokenizer = load_pretrained(ModelSettings(name=str(path)))
    if not pretrained.head.labels:
        raise InputError(
            f"{model}: not a trained classifier. To fine-tune it, leave --model out and name it "
            "in the job"
        )
    if not isinstance(pretrained.head.target, OneClass):
        raise InputError(f"{model}: not a classifier that gives each row one of several labels")
    names = in_files_terms(pretrained.head.labels, data.labels, labels, source)
    if sorted(names) != sorted(data.labels):
        raise InputError(
            f"{source}: a repair needs one label for each of the model's {len(names)}, and the "
            f"file has {len(data.labels)}"
        )
    if Path(model).expanduser().exists():
        relative = os.path.relpath(path, folder)
        model = str(path) if Path(model).is_absolute() else "./" * (relative[0] != ".") + relative
    tokens = float(read_sample(tokenizer, data.splits["train"].texts).lengths.mean())
    return Fit(own_family(model, pretrained, names), None, tokens=tokens)
