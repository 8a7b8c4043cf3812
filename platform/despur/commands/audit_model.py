"""`despur audit --model`: where a trained classifier errs, and which words it relies on."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from despur.analysis.audit.auditing import first_text_repeats
from despur.analysis.model_audit.findings import ModelAudit, Reliance, ScoredGroup, WeakSpot
from despur.analysis.model_audit.reliance import Predicted, judged_on, reliance
from despur.analysis.model_audit.weak_spots import weak_spots
from despur.commands.audit import Named, audit, split_file
from despur.commands.audited_rows import AuditedRows, audited_rows
from despur.commands.gates import Gate
from despur.conclusions import groups
from despur.conclusions.fixed_models import judge_fixed
from despur.data.tables.columns import Table
from despur.data.tables.reading import TableSource
from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.classification import Labels, groups_of, labels_of
from despur.metrics.evaluator import Floats
from despur.models.classifier import Classifier
from despur.models.files import find_model
from despur.models.inputs import Inputs
from despur.models.label_names import in_files_terms, sigmoids_for
from despur.models.trained_head import plain_class
from despur.progress import Bar, no_bar
from despur.targets.several_labels import SeveralLabels
from despur.tasks.base import Role, Split
from despur.tasks.own_files import attributes, label_columns
from despur.tasks.own_files.columns import Columns
from despur.tasks.own_files.labelled import labelled_splits
from despur.tasks.own_files.sources import SplitInMemory, read_split
from despur.text.copies import Texts
from despur.text.labels import positive_class

_WORDS_TRIED = 6


@dataclass(frozen=True)
class _Audited:
    """A classifier whose labels go by the file's names. Several may have one name."""

    classifier: Classifier
    classes: Sequence[str]
    merge: Integers
    """The class that each of the model's labels counts as."""
    bar: Bar
    sigmoids: SeveralLabels | None = None
    """What the outputs of a multi-label or one-logit model mean on this file."""

    def outputs(self, texts: Texts, title: str) -> Floats:
        with self.bar(title, len(texts[0])) as advance:
            return self.classifier.outputs(texts, advance)

    def log_probabilities(self, outputs_nk: Floats) -> Floats:
        """Of the model's labels, or of no and yes."""
        logits_nm = self.sigmoids.class_logits(outputs_nk) if self.sigmoids else outputs_nk
        return np.asarray(logits_nm - np.logaddexp.reduce(logits_nm, 1, keepdims=True))

    def logits(self, texts: Texts, title: str) -> Floats:
        return self.log_probabilities(self.outputs(texts, title))

    def of_classes(self, logits_nm: Floats) -> Floats:
        return np.asarray(np.exp(logits_nm) @ np.eye(len(self.classes))[self.merge])

    def probabilities(self, texts: Texts) -> Floats:
        return self.of_classes(self.logits(texts, "Removing words"))

    def read(self, texts: Texts) -> Sequence[object]:
        return self.classifier.read(texts)

    def numbered(self, labels: Sequence[str]) -> Integers:
        """-1 for a label that the model lacks."""
        numbers = {plain_class(name): number for number, name in enumerate(self.classes)}
        known = {label: numbers.get(plain_class(label), -1) for label in set(labels)}
        return np.array([known[label] for label in labels])


def audit_model(
    named: Named,
    model: str,
    labels: Sequence[str] = (),
    shifted: TableSource | None = None,
    gates: Sequence[Gate] = (),
    bar: Bar = no_bar,
) -> ModelAudit:
    columns, folder = named.columns, find_model(model)
    if (inputs := Inputs.read(folder)).texts not in (None, len(columns.text)):
        raise InputError(f"{model} reads {inputs.texts} text column(s); name them with --text")
    searches = not (columns.attributes or columns.attribute_words)
    rows = audited_rows(named, [inputs], searches=searches)
    table, second = rows.joined(), None
    if columns.cluster is None and first_text_repeats(rows.train or table, columns):
        named = replace(named, columns=replace(columns, cluster=columns.text[0]))
    if shifted is not None:
        plain = Columns(columns.text, columns.label, label_cut=columns.label_cut)
        second = read_split("shifted", split_file("test", shifted), plain, scored=True)

    in_file = dict.fromkeys(c for t in (table, second) if t for c in t.columns[columns.label])
    audited = _audited(
        Classifier(folder, model), [*in_file], labels, named, inputs, table.source, bar
    )
    if columns.several_labels and named.positive is None:
        return _of_columns(model, rows, audited, named, gates, labels)
    classifier, classes = audited.classifier, audited.classes
    split = _split(table, rows.train, audited, named)
    gold = labels_of(split.gold)
    assert split.gold is not None
    assert gold is not None
    for gate in gates:
        gate.check(split.gold)

    outputs_nk = audited.outputs(split.texts, "Predicting")
    logits_nm = audited.log_probabilities(outputs_nk)
    notes = [*rows.notes, *table.notes, *classifier.notes(), *_group_notes(gold, classes)]
    if sigmoids := audited.sigmoids:
        output, yes = sigmoids.names[sigmoids.positive or 0], classes[sigmoids.yes]
        notes.append(f"The model's output {output!r} is scored, as meaning the label {yes!r}.")
    spots = None
    word_sets: list[tuple[str, ...]] = [(word,) for word in columns.attribute_words or ()]
    if searches:
        spots = _weak_spots(rows, split, ~gold.right(logits_nm), classes, columns)
        word_sets = [*dict.fromkeys(spot.words for spot in spots if spot.words)][:_WORDS_TRIED]
        if spots and any(rows.files[name].role == "test" for name in rows.scored):
            notes.append("These rows chose the attribute, so judge a repair on others (--test).")
    predicted = Predicted(split.texts, audited.of_classes(logits_nm), gold.labels)
    relied = reliance(word_sets, predicted, audited)
    if second is not None:
        relied = _judged_on(second, relied, audited, columns)
    scored = _scored(model, split, sigmoids.predictions(outputs_nk) if sigmoids else logits_nm)
    scored = replace(scored, weak_spots=spots, reliance=relied, notes=notes)
    if len(np.unique(gold.labels)) < 2:
        return scored
    return replace(scored, command=_init_command(named, scored, labels))


def with_data_audit(named: Named, scored: ModelAudit) -> dict[str, Any]:
    """For programs. Rows that all have one label can be scored, but hold no shortcut to find."""
    with suppress(InputError):
        return asdict(audit(named)) | {"model": scored.document()}
    return {"model": scored.document()}


def _audited(
    classifier: Classifier,
    in_file: Sequence[str],
    labels: Sequence[str],
    named: Named,
    inputs: Inputs,
    source: str,
    bar: Bar,
) -> _Audited:
    target, columns = classifier.target, _columns_target(named)
    if isinstance(target, SeveralLabels):
        sigmoids, _ = sigmoids_for(target, columns or in_file, labels, named.positive, source)
        classes = sigmoids.classes or label_columns.CLASSES
        return _Audited(classifier, classes, np.arange(2), bar, sigmoids)
    if columns:
        raise InputError(f"{source}: the model gives each row one label, so name one with --label")
    names = in_files_terms(classifier.labels, in_file, labels, source, inputs.labels)
    merged = sorted(set(names), key=plain_class)
    return _Audited(classifier, merged, np.array([*map(merged.index, names)]), bar)


def _columns_target(named: Named) -> SeveralLabels | None:
    if not (several := named.columns.several_labels):
        return None
    return label_columns.target(several, named.positive and named.columns.label)


def _of_columns(
    model: str,
    rows: AuditedRows,
    audited: _Audited,
    named: Named,
    gates: Sequence[Gate],
    labels: Sequence[str],
) -> ModelAudit:
    """The metrics alone, since weak spots and words are about one column."""
    table = rows.joined()
    split = _split(table, None, audited, named)
    assert split.gold is not None
    assert audited.sigmoids is not None
    for gate in gates:
        gate.check(split.gold)
    predictions = audited.sigmoids.predictions(audited.outputs(split.texts, "Predicting"))
    notes = [*rows.notes, *table.notes, *audited.classifier.notes()]
    notes.append("To find where one label's errors pile up, name it with --positive.")
    scored = replace(_scored(model, split, predictions), notes=notes)
    return replace(scored, command=_init_command(named, scored, labels))


def _split(table: Table, train: Table | None, audited: _Audited, named: Named) -> Split:
    tables = {"rows": table}
    if train is not None:
        known_n = audited.numbered(train.columns[named.columns.label]) >= 0
        if known_n.any():
            tables["train"] = train.take(np.flatnonzero(known_n).tolist())
    roles: dict[str, Role] = {"rows": "test", "train": "train"}
    labels = {name: audited.numbered(t.columns[named.columns.label]) for name, t in tables.items()}
    if audited.sigmoids:
        positive: int | None = audited.sigmoids.yes
    else:
        positive = positive_class(named.positive, audited.classes, "--positive")
    splits = labelled_splits(tables, roles, labels, audited.classes, positive, named.columns)
    gold = labels_of(splits["rows"].gold)
    assert gold is not None
    gold = replace(gold, merge=audited.merge, names=audited.classes)
    if columns := _columns_target(named):
        return replace(splits["rows"], gold=label_columns.evaluator(table, columns, gold))
    return replace(splits["rows"], gold=gold)


def _scored(model: str, split: Split, logits_nm: Floats) -> ModelAudit:
    assert split.gold is not None
    estimates = {row.metric: row.estimate for row in judge_fixed(split, {model: logits_nm})}
    metrics = split.gold.score(logits_nm)
    # Rows that are all of one cluster say nothing of any others.
    intervals = {
        name: (0.0, 1.0) if one.noise == "seeds" else (one.low or 0.0, one.high or 0.0)
        for name, one in estimates.items()
    }
    scored = [
        ScoredGroup(group, metrics.get(group.metric), *intervals.get(group.metric, (None, None)))
        for group in groups_of(split.gold) or ()
    ]
    return ModelAudit(model, len(split), metrics, intervals, scored)


def _group_notes(gold: Labels, classes: Sequence[str]) -> list[str]:
    if gold.groups is None:
        return []
    positive = "For the rates of false positives and negatives, name a class with --positive."
    if gold.positive is not None:
        positive = f"The positive class is {classes[gold.positive]!r}."
    return [*attributes.notes(gold.groups), *groups.cautions([*gold.groups], "The file"), positive]


def _weak_spots(
    rows: AuditedRows, split: Split, wrong_n: Any, classes: Sequence[str], columns: Columns
) -> list[WeakSpot]:
    gold = labels_of(split.gold)
    assert gold is not None
    texts = dict(zip(columns.text, split.texts, strict=True))
    others = rows.other_columns(columns)
    return weak_spots(texts, gold.labels, wrong_n, classes, split.clusters, others)


def _judged_on(
    shifted: Table, relied: list[Reliance], audited: _Audited, columns: Columns
) -> list[Reliance]:
    if not any(one.used for one in relied):
        return relied
    texts, labels_n = columns.texts(shifted), audited.numbered(shifted.columns[columns.label])
    probabilities_nc = audited.of_classes(audited.logits(texts, "Predicting"))
    return judged_on(Predicted(texts, probabilities_nc, labels_n), relied, audited)


def _init_command(named: Named, scored: ModelAudit, labels: Sequence[str]) -> str:
    columns = named.columns
    several = {"--text": columns.text, "--labels": labels}
    options = [("--model", scored.name), *(("--label", label) for label in columns.labels)]
    options += [("--positive", named.positive or ""), ("--cluster", columns.cluster or "")]
    options.append(("--encoding", named.splits["train"].encoding or ""))
    if columns.label_cut is not None:
        options.append(("--label-cut", str(columns.label_cut)))
    # The user's own column is a surer attribute than words that may be real evidence.
    spotted = [spot.column for spot in scored.weak_spots or () if spot.column][:1]
    if chosen := columns.attributes or spotted:
        options += [("--attribute", column) for column in chosen]
    else:
        used = [one for one in scored.reliance if one.used and one.on_shifted != "evidence"]
        words = [word for one in used for word in one.words if "," not in word]
        several["--words"] = columns.attribute_words or words
    parts = ["despur", "init"]
    for split in named.splits.values():
        path = f"{split.path}#{split.sheet}" if split.sheet else str(split.path)
        path = f"./{path}" if path.startswith("-") else path
        if split.role == "train":
            parts.append("FILE" if isinstance(split, SplitInMemory) else path)
        elif split.role != "aux" and split.where is None:
            options.append((f"--{split.role}", path))
    for flag, values in [*((flag, [value]) for flag, value in options if value), *several.items()]:
        if any(value.startswith("-") for value in values):
            parts += [f"{flag}={value}" for value in values]
        elif values:
            parts += [flag, *values]
    return shlex.join(parts)
