"""`despur audit --model`: where a trained classifier errs, and which words it relies on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from despur.analysis.audit.auditing import first_text_repeats
from despur.analysis.model_audit.findings import ModelAudit
from despur.analysis.model_audit.reliance import Predicted, judged_on, reliance
from despur.analysis.model_audit.weak_spots import weak_spots
from despur.commands.audit import Named, audit, split_file
from despur.commands.audit_words import audit_unlabelled, labelled_scorer, with_words, word_lists_of
from despur.commands.audited_model import AuditedModel, audited_model, inputs_of
from despur.commands.audited_rows import AuditedRows, audited_rows
from despur.commands.gates import Gate
from despur.commands.next_command import init_command
from despur.conclusions import groups
from despur.conclusions.fixed_models import scored_model
from despur.data.tables.columns import Table, plain_name
from despur.data.tables.reading import TableSource
from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.classification import Labels, labels_of
from despur.metrics.evaluator import Floats
from despur.models.fast_classifier import FastClassifier
from despur.models.files import find_model
from despur.models.trained_head import plain_class
from despur.tasks.base import Split
from despur.tasks.own_files import attributes
from despur.tasks.own_files.columns import NO_LABEL, Columns
from despur.tasks.own_files.sources import read_split

_WORDS_TRIED = 6


def audit_model(
    named: Named,
    model: str,
    labels: Sequence[str] = (),
    shifted: TableSource | None = None,
    gates: Sequence[Gate] = (),
    against: str | None = None,
) -> ModelAudit:
    """`against` is an older model, which is scored on the same rows."""
    notes, label = [], named.columns.label
    if named.columns.labels:
        is_optional = named.label_is_optional and not (labels or shifted)
        is_optional = is_optional and not any(gate.needs_labels for gate in gates)
        # A guessed column may be a topic or a source, unless its name says otherwise.
        doubts = [named.word_list is not None, "label" not in plain_name(label)]
        if not (is_optional and all(doubts)):
            try:
                return _audit_labelled(named, model, labels, shifted, gates, against)
            except InputError:
                if not (is_optional and any(doubts)):
                    raise
        notes.append(f"The column {label!r} isn't used. If it holds labels, name it with --label.")
        named = replace(named, columns=replace(named.columns, label=NO_LABEL, label_cut=None))
    if labels or shifted is not None:
        raise InputError(
            f"{'--labels' if labels else '--shifted'} needs labels; name their column with --label"
        )
    for gate in gates:
        gate.check(None, compares=against is not None, tries_words=True)
    scored = audit_unlabelled(named, model, against)
    return replace(scored, notes=[*notes, *scored.notes])


def with_data_audit(named: Named, scored: ModelAudit) -> dict[str, Any]:
    """For programs. Rows that all have one label can be scored, but hold no shortcut to find."""
    if scored.has_labels:
        with suppress(InputError):
            return asdict(audit(named)) | {"model": scored.document()}
    return {"model": scored.document()}


def _audit_labelled(
    named: Named,
    model: str,
    labels: Sequence[str],
    shifted: TableSource | None,
    gates: Sequence[Gate],
    against: str | None,
) -> ModelAudit:
    word_lists = word_lists_of(named)
    columns, names = named.columns, [model] if against is None else [model, against]
    searches = not (columns.attributes or columns.attribute_words or against)
    rows = audited_rows(named, [inputs_of(name, named) for name in names], searches=searches)
    table, second = rows.joined(), _shifted_rows(shifted, columns)
    if columns.cluster is None and first_text_repeats(rows.train or table, columns):
        named = replace(named, columns=replace(columns, cluster=columns.text[0]))
    models = _models(names, named, [table] if second is None else [table, second], labels)
    splits = [one.split(table, rows.train, named) for one in models]
    audited, split = models[0], splits[0]
    assert split.gold is not None
    for gate in gates:
        gate.check(split.gold, compares=against is not None, tries_words=bool(word_lists))

    fixed = [one.fixed(its_split) for one, its_split in zip(models, splits, strict=True)]
    notes = [*rows.notes, *table.notes, *audited.notes(), *_notes(split, audited.classes)]
    scored = replace(scored_model(*fixed), notes=notes)
    if (gold := labels_of(split.gold)) is not None:
        logits_nm = fixed[0].class_logits
        if searches:
            scored = _with_weak_spots(scored, rows, split, logits_nm, audited, columns)
        predicted = _predicted(split, gold, audited.of_classes(logits_nm))
        scored = _with_reliance(scored, predicted, second, audited, columns)
    if against is None and (gold is None or len(np.unique(gold.labels)) > 1):
        scored = replace(scored, command=init_command(named, scored, labels))
    if not word_lists:
        return scored
    scorers = [labelled_scorer(one, gold, named) for one in models]
    texts = list(zip(*split.texts, strict=True))
    return with_words(scored, texts, word_lists, scorers, named, labels)


def _predicted(split: Split, gold: Labels, probabilities_nc: Floats) -> Predicted:
    of_classes = replace(gold, label_of_class=None)

    def decide(probabilities_mc: Floats) -> Integers:
        return of_classes.decisions(np.log(probabilities_mc + 1e-300))

    return Predicted(split.texts, probabilities_nc, gold.labels, decide)


def _shifted_rows(shifted: TableSource | None, columns: Columns) -> Table | None:
    if shifted is None:
        return None
    # Of several label columns only the scored one is needed, and it is read as 0 or 1 like them.
    scored = (columns.label,) if columns.several_labels else ()
    plain = Columns(columns.text, columns.label, label_cut=columns.label_cut, several_labels=scored)
    return read_split("shifted", split_file("test", shifted), plain, scored=True)


def _models(
    names: Sequence[str], named: Named, tables: Sequence[Table], labels: Sequence[str]
) -> list[AuditedModel]:
    """Two models may name their labels differently, so each takes the pairs that are about it."""
    classifiers = [FastClassifier(find_model(name), name, named.precision) for name in names]
    about = [[pair for pair in labels if _is_about(pair, one)] for one in classifiers]
    strays = [pair for pair in labels if not any(pair in pairs for pairs in about)]
    models = [
        audited_model(classifier, name, named, tables, [*pairs, *strays])
        for classifier, name, pairs in zip(classifiers, names, about, strict=True)
    ]
    if len({tuple(map(plain_class, model.classes)) for model in models}) > 1:
        has = " and ".join(f"{model.name} has {list(model.classes)[:10]}" for model in models)
        raise InputError(f"--against needs the same classes, but {has}; merge some with --labels")
    return models


def _is_about(pair: str, classifier: FastClassifier) -> bool:
    starts = {plain_class(pair[:i]) for i, character in enumerate(pair) if character == "="}
    return any(plain_class(label) in starts for label in classifier.labels)


def _notes(split: Split, classes: Sequence[str]) -> list[str]:
    if (gold := labels_of(split.gold)) is None:
        return ["To find where one label's errors pile up, name it with --positive."]
    notes = []
    if gold.groups is not None:
        notes += [*attributes.notes(gold.groups), *groups.cautions([*gold.groups], "The file")]
    if gold.positive is not None and gold.threshold is not None:
        notes.append(
            f"A row is flagged as {classes[gold.positive]!r} at {gold.threshold:g} or more."
        )
    elif gold.positive is not None:
        notes.append(f"The positive class is {classes[gold.positive]!r}.")
    elif gold.groups is not None:
        notes.append(
            "For the rates of false positives and negatives, name a class with --positive."
        )
    return notes


def _with_weak_spots(
    scored: ModelAudit,
    rows: AuditedRows,
    split: Split,
    logits_nm: Floats,
    audited: AuditedModel,
    columns: Columns,
) -> ModelAudit:
    gold = labels_of(split.gold)
    assert gold is not None
    texts, wrong_n = dict(zip(columns.text, split.texts, strict=True)), ~gold.right(logits_nm)
    others = rows.other_columns(columns)
    spots = weak_spots(texts, gold.labels, wrong_n, audited.classes, split.clusters, others)
    notes = list(scored.notes)
    if spots and any(rows.files[name].role == "test" for name in rows.scored):
        notes.append("These rows chose the attribute, so judge a repair on others (--test).")
    return replace(scored, weak_spots=spots, notes=notes)


def _with_reliance(
    scored: ModelAudit,
    predicted: Predicted,
    shifted: Table | None,
    audited: AuditedModel,
    columns: Columns,
) -> ModelAudit:
    spotted = dict.fromkeys(spot.words for spot in scored.weak_spots or () if spot.words)
    word_sets = [(word,) for word in columns.attribute_words or ()] or [*spotted][:_WORDS_TRIED]
    relied = reliance(word_sets, predicted, audited)
    if shifted is not None and any(one.used for one in relied):
        texts, labels_n = columns.texts(shifted), audited.numbered(shifted.columns[columns.label])
        probabilities_nc = audited.of_classes(audited.logits(texts, "Predicting"))
        relied = judged_on(Predicted(texts, probabilities_nc, labels_n), relied, audited)
    return replace(scored, reliance=relied)
