"""`despur audit --model`: where a trained classifier errs, and which words it relies on."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from despur.analysis.model_audit.findings import ModelAudit
from despur.analysis.model_audit.reliance import Predicted, judged_on, reliance
from despur.analysis.model_audit.scores import scored
from despur.analysis.model_audit.weak_spots import weak_spots
from despur.commands.audit import Named, audit, split_file
from despur.data.tables.columns import Table, cell, plain_name
from despur.data.tables.reading import stream_table
from despur.data.tokens import Integers
from despur.errors import InputError, suggest
from despur.metrics.evaluator import Floats
from despur.metrics.grouped import Grouped
from despur.models.classifier import Classifier, Inputs
from despur.models.files import find_model
from despur.models.label_names import in_files_terms
from despur.models.pretrained import plain_class
from despur.progress import Bar, no_bar
from despur.tasks.base import codes
from despur.tasks.own_files import attributes
from despur.tasks.own_files.copies import Texts, plain_rows
from despur.tasks.own_files.sources import Columns, SplitFile, read_split

_WORDS_TRIED, _MOST_VALUES = 6, 50


@dataclass(frozen=True)
class Limit:
    """A value that a metric mustn't pass."""

    metric: str
    value: float
    is_floor: bool

    @classmethod
    def parse(cls, text: str, *, is_floor: bool) -> "Limit":
        metric, _, value = text.rpartition("=")
        with suppress(ValueError):
            if metric and 0 <= float(value) <= 1:
                return cls(metric.strip(), float(value), is_floor)
        flag = "--fail-under" if is_floor else "--fail-over"
        raise InputError(f"{flag} {text}: expected METRIC=VALUE, with a value from 0 to 1")

    def breach(self, metrics: Mapping[str, float]) -> str | None:
        found, side = metrics[self.metric], "under" if self.is_floor else "over"
        passes = found >= self.value if self.is_floor else found <= self.value
        return None if passes else f"{self.metric} is {found:.4f}, which is {side} {self.value:g}."


def audit_model(
    named: Named,
    model: str,
    labels: Sequence[str] = (),
    shifted: Path | None = None,
    limits: Sequence[Limit] = (),
    bar: Bar = no_bar,
) -> ModelAudit:
    """Of the dev and test splits, if there are any, since the model may know the rest."""
    columns, folder = named.columns, find_model(model)
    splits = {n: s for n, s in named.splits.items() if s.role in ("dev", "test")}
    searches = not (columns.attribute or columns.attribute_words)
    # What a search finds becomes a repair's attribute, which test must have no part in choosing.
    on_dev = {name: split for name, split in splits.items() if split.role == "dev"}
    splits = on_dev if searches and on_dev else splits
    notes = [f"Only the rows of {' and '.join(splits)} are scored."] if splits else []
    splits = splits or {"rows": replace(named.splits["train"], role="test")}
    tables = [read_split(name, split, columns, scored=True) for name, split in splits.items()]
    table, second = _joined(tables), None
    if shifted is not None:
        plain = Columns(columns.text, columns.label)
        second = read_split("shifted", split_file("test", shifted), plain, scored=True)
    if (count := Inputs.read(folder).texts) and count != len(columns.text):
        raise InputError(f"{model} reads {count} text column(s); name them with --text")
    attribute = attributes.stated({"rows": table}, columns, "rows").get("rows")

    classifier = Classifier(folder, model)
    given = [name for own in (table, second) if own for name in own.columns[columns.label]]
    names = in_files_terms(classifier.labels, [*dict.fromkeys(given)], labels, table.source)
    classes = sorted(set(names), key=plain_class)
    merging_mc = np.equal.outer(names, classes).astype(float)

    def predict(texts: Texts, title: str = "Removing words") -> Floats:
        with bar(title, len(texts[0])) as advance:
            return np.asarray(classifier.probabilities(texts, advance) @ merging_mc)

    def predicted(own: Table) -> Predicted:
        texts = columns.texts(own)
        return Predicted(texts, predict(texts, "Predicting"), _numbered(own, columns, classes))

    labels_n = _numbered(table, columns, classes)
    positive = attributes.positive_class(None, classes, labels_n)
    gold = Grouped(labels_n, classes=classes, positive=positive, attribute=attribute)
    _check_limits(limits, gold := gold.with_group_metrics())
    rows = predicted(table)
    notes += [*table.notes, *classifier.notes()]
    if attribute and positive is not None:
        notes.append(f"The positive class is {classes[positive]!r}.")

    clusters = codes(table.columns[columns.cluster]) if columns.cluster else None
    logits_nc = np.log(rows.probabilities_nc.clip(np.finfo(float).tiny))
    repeats = codes(plain_rows(rows.texts))
    has_repeats = repeats.max() + 1 < len(repeats)
    metrics, intervals, groups = scored(
        gold, logits_nc, repeats if clusters is None and has_repeats else clusters
    )
    spots = None
    word_sets: Sequence[Sequence[str]] = (
        [columns.attribute_words] if columns.attribute_words else []
    )
    if attribute is None:
        texts = dict(zip(columns.text, rows.texts, strict=True))
        others = _other_columns(splits.values(), tables, columns)
        spots = weak_spots(texts, labels_n, ~gold.right(logits_nc), classes, clusters, others)
        word_sets = [*dict.fromkeys(spot.words for spot in spots if spot.words)][:_WORDS_TRIED]
        if spots and not on_dev:
            notes.append("These rows chose the attribute, so judge a repair on others (--test).")
    relied = reliance(word_sets, rows, predict, classes)
    if second is not None and any(one.used for one in relied):
        relied = judged_on(predicted(second), relied, predict)
    grouped_by = attribute.name if attribute else None
    found = ModelAudit(
        model, len(table), metrics, intervals, grouped_by, groups, spots, relied, notes
    )
    return replace(found, command=_init_command(named, found, labels))


def with_data_audit(named: Named, found: ModelAudit) -> dict[str, Any]:
    """For programs. Rows that all have one label can be scored, but hold no shortcut to find."""
    with suppress(InputError):
        return asdict(audit(named)) | {"model": asdict(found)}
    return {"model": asdict(found)}


def _joined(tables: Sequence[Table]) -> Table:
    columns = {name: [c for own in tables for c in own.columns[name]] for name in tables[0].columns}
    places = [place for own in tables for place in own.places]
    notes = [*dict.fromkeys(note for own in tables for note in own.notes)]
    return replace(tables[0], columns=columns, places=places, notes=notes)


def _numbered(table: Table, columns: Columns, classes: Sequence[str]) -> Integers:
    cells, plain = table.columns[columns.label], [*map(plain_class, classes)]
    numbers = {name: plain.index(plain_class(name)) for name in set(cells)}
    return np.array([numbers[name] for name in cells])


def _check_limits(limits: Sequence[Limit], gold: Grouped) -> None:
    known = {metric.name: metric for metric in gold.declarations()}
    for limit in limits:
        flag = "--fail-under" if limit.is_floor else "--fail-over"
        if limit.metric not in known:
            needs = "" if gold.attribute else ". A metric of groups needs --attribute or --words"
            hint = suggest(limit.metric, known)
            raise InputError(f"{flag} {limit.metric}: no such metric; {hint}{needs}")
        if limit.is_floor != (known[limit.metric].direction == "higher"):
            other = "--fail-over" if limit.is_floor else "--fail-under"
            raise InputError(f"{flag} {limit.metric}: that would fail a good model; use {other}")


def _other_columns(
    splits: Iterable[SplitFile], tables: Sequence[Table], columns: Columns
) -> dict[str, list[str]]:
    """Those with few values, which every file has."""
    found: dict[str, list[str]] = {}
    for split, table in zip(splits, tables, strict=True):
        stream = stream_table(Path(str(split.path)), [columns.label], split.sheet, whole=True)
        used, places = {*map(plain_name, table.columns)}, set(table.places)
        free = {i: name for i, name in enumerate(stream.header) if plain_name(name) not in used}
        for values in (values for place, values in stream.rows if place in places):
            for i, name in free.items():
                found.setdefault(name, []).append(_as_text(values[i]))
    rows = sum(map(len, tables))
    return {n: own for n, own in found.items() if len(own) == rows and len({*own}) <= _MOST_VALUES}


def _as_text(value: object) -> str:
    try:
        return cell(value)[:60]
    except UnicodeError:
        return ""


def _init_command(named: Named, found: ModelAudit, labels: Sequence[str]) -> str:
    columns, given = named.columns, [("--model", [found.name]), ("--labels", labels)]
    given += [("--text", columns.text), ("--label", [columns.label])]
    used = [one for one in found.reliance if one.used and one.on_shifted != "evidence"]
    words = columns.attribute_words or [word for one in used for word in one.words if word != ","]
    # The user's own column is a surer attribute than words that may be real evidence.
    column = columns.attribute or next((s.column for s in found.weak_spots or () if s.column), None)
    given += [("--attribute", [column]) if column else ("--words", words)]
    given += [("--cluster", [columns.cluster])] if columns.cluster else []
    files: dict[str, list[str]] = {role: [] for role in ("train", "dev", "test")}
    for split in named.splits.values():
        path = f"{split.path}#{split.sheet}" if split.sheet else str(split.path)
        if split.role == "train" or (split.role != "aux" and split.where is None):
            files[split.role].append(f"./{path}" if path.startswith("-") else path)
    given += [(f"--{role}", [path]) for role in ("dev", "test") for path in files[role]]
    parts = ["despur", "init", *files["train"]]
    for flag, values in given:
        awkward = any(value.startswith("-") for value in values)
        parts += [f"{flag}={v}" for v in values] if awkward else [flag, *values] * bool(values)
    return shlex.join(parts)
