"""A trained classifier as an audit sees it: in the terms of the user's file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.commands.audit import Named
from despur.conclusions.fixed_models import FixedModel
from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.errors import InputError, how_many
from despur.metrics.evaluator import Floats
from despur.models.fast_classifier import FastClassifier
from despur.models.files import find_model
from despur.models.inputs import Inputs
from despur.models.label_names import in_files_terms, sigmoids_for
from despur.models.trained_head import plain_class
from despur.progress import bar
from despur.targets.boundaries import Boundary, Sigmoids, Softmax
from despur.targets.several_labels import SeveralLabels
from despur.tasks.base import Split
from despur.tasks.own_files import label_columns
from despur.tasks.own_files.splits import as_split, grouped_labels
from despur.text.copies import Texts
from despur.text.labels import positive_class


@dataclass(frozen=True)
class AuditedModel:
    """A classifier whose labels go by the file's names. Several may have one name."""

    name: str
    classifier: FastClassifier
    classes: Sequence[str]
    class_of_output: Integers
    """The class that each of the model's labels counts as."""
    boundary: Boundary
    sigmoids: SeveralLabels | None = None
    """What the outputs of a multi-label or one-logit model mean on this file."""

    def outputs(self, texts: Texts, title: str) -> Floats:
        with bar(title, len(texts[0])) as advance:
            return self.classifier.outputs(texts, advance, self.boundary)

    def log_probabilities(self, outputs_nk: Floats) -> Floats:
        """Of the model's labels, or of no and yes."""
        logits_nm = self.sigmoids.class_logits(outputs_nk) if self.sigmoids else outputs_nk
        return np.asarray(logits_nm - np.logaddexp.reduce(logits_nm, 1, keepdims=True))

    def logits(self, texts: Texts, title: str) -> Floats:
        return self.log_probabilities(self.outputs(texts, title))

    def of_classes(self, logits_nm: Floats) -> Floats:
        return np.asarray(np.exp(logits_nm) @ np.eye(len(self.classes))[self.class_of_output])

    def probabilities(self, texts: Texts) -> Floats:
        return self.of_classes(self.logits(texts, "Removing words"))

    def read(self, texts: Texts) -> Sequence[object]:
        return self.classifier.read(texts)

    def numbered(self, labels: Sequence[str]) -> Integers:
        """-1 for a label that the model lacks."""
        numbers = {plain_class(name): number for number, name in enumerate(self.classes)}
        known = {label: numbers.get(plain_class(label), -1) for label in set(labels)}
        return np.array([known[label] for label in labels])

    def fixed(self, split: Split) -> FixedModel:
        """Its answers on the rows that `split` gave."""
        outputs_nk = self.outputs(split.texts, "Predicting")
        logits_nm = self.log_probabilities(outputs_nk)
        predictions = self.sigmoids.predictions(outputs_nk) if self.sigmoids else logits_nm
        return FixedModel(self.name, split, predictions, logits_nm)

    def split(self, table: Table, train: Table | None, named: Named) -> Split:
        """The rows to score it on. `train` shows which groups exist."""
        label, tables = named.columns.label, {"rows": table}
        if train is not None and (known_n := self.numbered(train.columns[label]) >= 0).any():
            tables["train"] = train.take(np.flatnonzero(known_n).tolist())
        labels = {name: self.numbered(rows.columns[label]) for name, rows in tables.items()}
        if self.sigmoids:
            positive: int | None = self.sigmoids.yes
        else:
            positive = positive_class(named.positive, self.classes, "--positive")
        if named.threshold is not None and positive is None:
            raise InputError("--threshold: name the class whose probability it is with --positive")
        gold = grouped_labels(
            tables, labels, "train", self.classes, positive, named.columns, named.threshold
        )["rows"]
        gold = replace(gold, label_of_class=self.class_of_output, names=self.classes)
        target = _columns_target(named)
        evaluator = label_columns.evaluator(table, target, gold) if target else gold
        return as_split("test", table, named.columns, evaluator)

    def notes(self) -> list[str]:
        notes = list(self.classifier.notes())
        if (sigmoids := self.sigmoids) and sigmoids.positive is not None:
            output, yes = sigmoids.names[sigmoids.positive], self.classes[sigmoids.yes]
            notes.append(f"The model's output {output!r} is scored, as meaning the label {yes!r}.")
        return notes


def inputs_of(model: str, named: Named) -> Inputs:
    inputs = Inputs.read(find_model(model))
    if inputs.texts not in (None, len(named.columns.text)):
        columns = how_many(inputs.texts, "text column")
        raise InputError(f"{model} reads {columns}; use --text to say which")
    return inputs


def audited_model(
    classifier: FastClassifier,
    name: str,
    named: Named,
    tables: Sequence[Table],
    labels: Sequence[str],
) -> AuditedModel:
    """`labels` holds MODEL=FILE pairs, for the labels in `tables`."""
    in_file = list(dict.fromkeys(c for table in tables for c in table.columns[named.columns.label]))
    target, columns, source = classifier.target, _columns_target(named), tables[0].source
    if isinstance(target, SeveralLabels):
        sigmoids, _ = sigmoids_for(target, columns or in_file, labels, named.positive, source)
        classes = sigmoids.classes or label_columns.CLASSES
        scored = sigmoids.columns or (sigmoids.positive or 0,)
        boundary = Sigmoids(scored, named.threshold)
        return AuditedModel(name, classifier, classes, np.arange(2), boundary, sigmoids)
    if columns:
        raise InputError(f"{source}: the model gives each row one label, so name one with --label")
    names = in_files_terms(
        classifier.labels, in_file, labels, source, inputs_of(name, named).labels
    )
    merged = sorted(set(names), key=plain_class)
    class_of_output = [merged.index(name) for name in names]
    positive = positive_class(named.positive, merged, "--positive")
    softmax = Softmax(class_of_output, positive, named.threshold)
    return AuditedModel(name, classifier, merged, np.array(class_of_output), softmax)


def _columns_target(named: Named) -> SeveralLabels | None:
    return label_columns.target(named.columns, has_positive=named.positive is not None)
