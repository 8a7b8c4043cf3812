"""`despur audit --model` on listed words, which needs no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from despur.analysis.model_audit.findings import Against, ModelAudit
from despur.analysis.model_audit.scorer import Scorer
from despur.analysis.model_audit.word_audit import SAMPLED_ROWS, audit_words, shuffled
from despur.analysis.model_audit.word_findings import WordAudit
from despur.commands.audit import Named
from despur.commands.audited_model import AuditedModel, inputs_of
from despur.commands.audited_rows import audited_rows
from despur.commands.next_command import repair_command
from despur.errors import InputError, NothingToRepairError, Tell, suggest
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Floats
from despur.models.fast_classifier import FastClassifier
from despur.models.files import find_model
from despur.models.trained_head import plain_class
from despur.progress import bar
from despur.stats.intervals import wilson
from despur.targets.boundaries import Boundary, Sigmoids
from despur.tasks.own_files.columns import NO_LABEL, Columns
from despur.text.copies import Texts
from despur.text.edits import Row
from despur.text.labels import positive_class
from despur.text.word_lists import SHIPPED, WordList, load_word_list

_WORDS_NAMED = 8
_TITLE = "Trying words"
_MOST_COMPARED = 5000


def audit_unlabelled(named: Named, model: str, against: str | None = None) -> ModelAudit:
    """It tries the user's list, or else all the shipped ones. `against` is an older model."""
    word_lists = word_lists_of(named) or [load_word_list(name) for name in SHIPPED]
    names = [model] if against is None else [model, against]
    audited = audited_rows(named, [inputs_of(name, named) for name in names], searches=not against)
    table = audited.joined()
    rows = shuffled(list(zip(*named.columns.texts(table), strict=True)))
    classifiers = [FastClassifier(find_model(name), name, named.precision) for name in names]
    scorers = [_scorer(one, _positive(one, named), named) for one in classifiers]
    if len({frozenset(map(plain_class, scorer.labels)) for scorer in scorers}) > 1:
        has = " and ".join(f"{n} has {s.labels[:10]}" for n, s in zip(names, scorers, strict=True))
        raise InputError(f"--against needs the same classes, but {has}")

    # The notes are to count the user's rows, and not their edits.
    scorers[0].probabilities(rows[:SAMPLED_ROWS])
    notes = [*audited.notes, *table.notes, *classifiers[0].notes()]
    audit = ModelAudit(model, len(table), {}, {}, (), notes=notes)
    if against is not None:
        audit = _beside(audit, against, rows[:_MOST_COMPARED], *scorers)
    return with_words(audit, rows, word_lists, scorers, named)


def word_lists_of(named: Named) -> list[WordList]:
    return [] if named.word_list is None else [load_word_list(named.word_list)]


def with_words(
    audit: ModelAudit,
    rows: Sequence[Row],
    word_lists: Sequence[WordList],
    scorers: Sequence[Scorer],
    named: Named,
    labels: Sequence[str] = (),
) -> ModelAudit:
    """`scorers` are the audited model, and any older one. `labels` holds MODEL=FILE pairs."""
    words, *of_older = (audit_words(rows, word_lists, one, scorers[-1]) for one in scorers)
    metrics, intervals = audit.metrics | words.metrics(), audit.intervals | words.intervals()
    notes = [*audit.notes, *(note for word_list in word_lists for note in word_list.notes)]
    audit = replace(audit, words=words, metrics=metrics, intervals=intervals, notes=notes)
    if audit.against is not None:
        return replace(audit, against=replace(audit.against, words=of_older[0]))
    if not words.standing_out:
        return audit
    return replace(audit, command=_command(named, audit.name, words, scorers[0], labels))


def labelled_scorer(model: AuditedModel, gold: Labels | None, named: Named) -> Scorer:
    """Its decisions are those that the audit's metrics score."""
    if model.sigmoids is not None:
        return _scorer(model.classifier, model.sigmoids.positive, named)

    def predict(texts: Texts) -> Floats:
        return model.of_classes(model.logits(texts, _TITLE))

    assert gold is not None
    watched = _watched(gold.positive, len(model.classes))
    return Scorer(model.classes, watched, gold.threshold, predict, model.read)


def _scorer(classifier: FastClassifier, positive: int | None, named: Named) -> Scorer:
    labels, threshold = classifier.labels, named.threshold
    watched: Sequence[int]
    boundary: Boundary
    if classifier.target.has_sigmoids:
        watched = range(len(labels)) if positive is None else [positive]
        threshold = threshold or 0.5
        boundary = Sigmoids(watched, threshold)
    elif threshold is not None and positive is None:
        raise InputError("--threshold: name the class whose probability it is with --positive")
    else:
        watched = _watched(positive, len(labels))
        boundary = classifier.target.boundary(positive, threshold)

    def predict(texts: Texts) -> Floats:
        with bar(_TITLE, len(texts[0])) as advance:
            return classifier.target.probabilities(classifier.outputs(texts, advance, boundary))

    return Scorer(labels, watched, threshold, predict, classifier.read)


def _watched(positive: int | None, classes: int) -> list[int]:
    """Of two classes, either one tells all."""
    if positive is not None:
        return [positive]
    return [1] if classes == 2 else list(range(classes))


def _positive(classifier: FastClassifier, named: Named) -> int | None:
    if named.positive is None:
        if classifier.target.has_sigmoids:
            return None
        return positive_class(None, classifier.labels, "--positive")
    plain = [plain_class(label) for label in classifier.labels]
    if plain_class(named.positive) not in plain:
        hint = suggest(named.positive, classifier.labels[:30])
        raise InputError(f"--positive: the model has no label {named.positive!r}; {hint}")
    return plain.index(plain_class(named.positive))


def _beside(
    audit: ModelAudit, name: str, rows: Sequence[Row], new: Scorer, old: Scorer
) -> ModelAudit:
    """With the share of the rows on which an older model agrees."""
    order = [[*map(plain_class, old.labels)].index(plain_class(label)) for label in new.labels]
    changed = float(
        np.mean(new.flipped(old.probabilities(rows)[:, order], new.probabilities(rows)))
    )
    return replace(
        audit,
        metrics={"agreement": 1 - changed},
        intervals={"agreement": wilson(1 - changed, len(rows))},
        against=Against(name, changed, {}, ()),
    )


def _command(
    named: Named, model: str, words: WordAudit, scorer: Scorer, labels: Sequence[str]
) -> str:
    """A repair is about one list and one output, which the strongest finding decides."""
    strongest = words.standing_out[0]
    named = replace(named, word_list=named.word_list or strongest.word_list)
    if scorer.threshold is not None and len(scorer.watched) > 1:
        named = replace(named, positive=strongest.sway.label)
    return repair_command(named, model, labels)


def with_swaying_words(named: Named, model: str, tell: Tell) -> Named:
    """With the list of the word that sways the model most. It reads no dev or test file."""
    columns, splits = Columns(named.columns.text, NO_LABEL), {"train": named.splits["train"]}
    # With labels, `positive` may be the file's name for a class, which the model doesn't know.
    asked = replace(named, positive=None, threshold=None) if named.columns.labels else named
    asked = replace(asked, columns=columns, splits=splits)
    words = audit_unlabelled(asked, model).words
    assert words is not None
    if not words.standing_out:
        which = "the shipped lists" if named.word_list is None else named.word_list
        raise NothingToRepairError(
            f"No word of {which} sways {model} more than neutral words do, so there is nothing "
            "to repair."
        )
    strongest = words.standing_out[0]
    swaying = [str(one.word) for one in words.standing_out if one.word_list == strongest.word_list]
    listed = ", ".join(swaying[:_WORDS_NAMED])
    if len(swaying) > _WORDS_NAMED:
        listed += f" and {len(swaying) - _WORDS_NAMED} more"
    tell(f"These words of {strongest.word_list} sway the model, the strongest first: {listed}.")
    if others := {one.word_list for one in words.standing_out} - {strongest.word_list}:
        tell(f"So do words of {' and '.join(sorted(others))}. To repair those, give --word-list.")
    return replace(named, word_list=named.word_list or strongest.word_list)
