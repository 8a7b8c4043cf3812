"""Audits a user's splits. Shortcuts are found on train alone, and a test split's labels only
serve to find its conflicting duplicates.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from despur.analysis.audit.advice import advise
from despur.analysis.audit.findings import (
    Audit,
    Band,
    Difference,
    Duplicates,
    Grouping,
    Leak,
    Signal,
    Word,
)
from despur.analysis.audit.sample import Folds, Sample
from despur.analysis.audit.shift import difference
from despur.analysis.audit.signals import SignalRows
from despur.analysis.audit.telling_words import LEAST_ROWS, strongest, telling_words
from despur.data.tables.columns import Table
from despur.data.tokens import Integers
from despur.errors import InputError, how_many
from despur.metrics.attribute import NO_VALUE
from despur.tasks.base import Role
from despur.tasks.leakage import copies
from despur.tasks.own_files import attributes
from despur.tasks.own_files.classes import Classes
from despur.tasks.own_files.columns import Columns
from despur.tasks.own_files.sources import notes_on
from despur.text.bags_of_words import Bag, Vocabulary
from despur.text.copies import codes
from despur.text.shortcuts import Shortcut

MAX_LABELS = 200


def audit(
    tables: Mapping[str, Table], roles: Mapping[str, Role], classes: Classes, columns: Columns
) -> Audit:
    """Of `tables`, the first with each role is named for it."""
    labels = {name: classes.number(t) for name, t in tables.items() if roles[name] != "aux"}
    sizes = np.bincount(labels["train"], minlength=len(classes.names))
    notes = [*notes_on(tables), *classes.notes()]
    if np.median(sizes) < 2:
        raise InputError(
            f"{tables['train'].source}: most values of {columns.label!r} are in only one row, so "
            "they are no classes; name the label column with --label"
        )
    plain = {name: columns.plain_rows(table) for name, table in tables.items()}
    common = _common_labels(sizes, notes)
    if columns.cluster is None and first_text_repeats(tables["train"], columns):
        columns = replace(columns, cluster=columns.text[0])
        notes.append(f"Rows often share their {columns.cluster!r}, and those stay in one fold.")
    audited = _signal_rows(tables, labels, np.flatnonzero(common), classes, columns)
    words, signals = _search(audited)
    chance = 1 / int(common.sum())
    shortcut = _choose(signals, chance)
    differences = []
    if audited.aux is not None:
        kept = tables["train"].take(np.flatnonzero(common[labels["train"]]).tolist())
        differences = _differences(kept, tables["aux"], audited, columns)
    grouping = _grouping(tables, roles, labels, classes, columns)
    return Audit(
        text=columns.text,
        labels=dict(zip(classes.names, sizes.tolist(), strict=True)),
        majority_accuracy=float(sizes.max() / sizes[common].sum()),
        chance_balanced_accuracy=chance,
        words=words,
        signals=signals,
        shortcut=shortcut,
        dev_is_shifted=_fails_on_dev(shortcut, chance),
        duplicates=[_duplicates(role, tables[role], columns, labels.get(role)) for role in tables],
        leaks=[
            Leak(name, earlier, int(rows.sum())) for name, earlier, rows in copies(roles, plain)
        ],
        differences=differences,
        advice=advise(columns.text, signals, shortcut, grouping, has_aux="aux" in tables),
        notes=list(dict.fromkeys(notes)),
        grouping=grouping,
    )


def _grouping(
    tables: Mapping[str, Table],
    roles: Mapping[str, Role],
    labels: Mapping[str, Integers],
    classes: Classes,
    columns: Columns,
) -> Grouping | None:
    """How the attributes that the user named go with the label. Train may lack them."""
    stated = attributes.stated({name: tables[name] for name in labels}, columns)
    if not (groups := attributes.grouped(stated, labels, classes.names, None, "train")):
        return None
    bands, unknown = [], len(labels["train"])
    if train := groups.get("train"):
        unknown = max(len(a.rows_by_value().get(NO_VALUE, ())) for a in train.attributes)
        for attribute in train.attributes:
            for value, rows in attribute.rows_by_value().items():
                name = f"{attribute.name} = {value}" if len(train.attributes) > 1 else value
                if len(rows):
                    bands.append(Band.of(name, labels["train"][rows], classes.names))
    smallest = {
        name: min(group.rows for group in groups[name] if group.counts or group.is_missing)
        for name in roles
        if roles[name] == "dev" and name in groups
    }
    names = " and ".join(attribute.name for attribute in next(iter(groups.values())).attributes)
    return Grouping(names, bands, unknown, smallest)


def _differences(
    train: Table, aux: Table, audited: SignalRows, columns: Columns
) -> list[Difference]:
    """For each text column, how the unlabelled rows differ from the training rows."""
    assert audited.aux is not None
    both = {name: train.columns[name] + aux.columns[name] for name in columns.text}
    clusters = codes(both[columns.cluster]) if columns.cluster in both else None
    bags = zip(columns.text, audited.train.bags, audited.aux, strict=True)
    return [difference(name, ours, theirs, both[name], clusters) for name, ours, theirs in bags]


def _common_labels(sizes: Integers, notes: list[str]) -> NDArray[np.bool_]:
    """Which labels the search for shortcuts reads. It adds to `notes` if some are left out."""
    # A label with a few rows would claim every band that holds one of them.
    least = LEAST_ROWS if (sizes >= LEAST_ROWS).sum() >= 2 else 1
    commonest = np.argsort(-sizes, kind="stable")[:MAX_LABELS]
    common = (sizes >= least) & np.isin(np.arange(len(sizes)), commonest)
    if least < LEAST_ROWS:
        notes.append(f"With under {LEAST_ROWS} rows to a label, a shortcut can hardly show.")
    if not common.all():
        notes.append(
            f"The search for shortcuts reads the {common.sum():,} commonest of the {len(sizes):,} "
            f"labels, and so leaves out {how_many(sizes[~common].sum(), 'row')}."
        )
    return np.asarray(common)


def first_text_repeats(table: Table, columns: Columns) -> bool:
    """As premises do. A few prompts that all rows share are no clusters to hold out."""
    counts = Counter(table.columns[columns.text[0]])
    many = len(counts) >= 100 and max(counts.values()) <= len(table) / 20
    return len(columns.text) == 2 and many and len(counts) <= 0.9 * len(table)


def _signal_rows(
    tables: Mapping[str, Table],
    labels: Mapping[str, Integers],
    common: Integers,
    classes: Classes,
    columns: Columns,
) -> SignalRows:
    vocabulary = Vocabulary()

    def bags(table: Table) -> list[Bag]:
        return [Bag.of(texts, vocabulary) for texts in columns.texts(table)]

    def sample(role: str) -> tuple[Table, Sample]:
        rows = np.flatnonzero(np.isin(labels[role], common))
        table = tables[role].take(rows.tolist())
        return table, Sample(bags(table), np.searchsorted(common, labels[role][rows]))

    table, train = sample("train")
    clusters, whole = columns.clusters(table), columns.plain_rows(table)
    rows = [f"{label} {row}" for label, row in zip(train.labels.tolist(), whole, strict=True)]
    folds = [Folds.of(texts, rows, clusters) for texts in columns.texts(table)]
    # Without every label, a dev split's balanced accuracy has another level of chance.
    dev = sample("dev")[1] if "dev" in tables and np.isin(common, labels["dev"]).all() else None
    aux = bags(tables["aux"]) if "aux" in tables else None
    return SignalRows(columns.text, [classes.names[i] for i in common], train, folds, dev, aux)


def _search(audited: SignalRows) -> tuple[list[Word], list[Signal]]:
    words, shortcuts, count = [], [], len(audited.columns)
    for i, column in enumerate(audited.columns):
        rows = audited.train.take(audited.folds[i].distinct)
        telling = telling_words(rows.bags[i], rows.labels, audited.names, column, count)
        words += telling
        if telling:
            shortcuts.append(Shortcut("words", i, strongest(telling)))
        # With one column, that column alone is the task itself.
        if count == 2:
            shortcuts.append(Shortcut("partial_input", i))
        shortcuts.append(Shortcut("length", i))
    if count == 2:
        shortcuts.append(Shortcut("overlap"))
    signals = map(audited.measure, shortcuts)
    return words, sorted(signals, key=lambda signal: (not signal.found, -signal.balanced_accuracy))


def _choose(signals: list[Signal], chance: float) -> Signal | None:
    """Words say more than "this column", so they win if they explain most of what it does."""
    if not signals or not (best := signals[0]).found:
        return None
    if best.kind != "partial_input":
        return best
    for other in signals[1:]:
        nearly = other.balanced_accuracy - chance >= 0.8 * (best.balanced_accuracy - chance)
        if other.found and other.column == best.column and nearly:
            return other
    return best


def _fails_on_dev(shortcut: Signal | None, chance: float) -> bool:
    """Whether a strong shortcut keeps under a quarter of its gain there."""
    if shortcut is None or shortcut.dev_balanced_accuracy is None:
        return False
    gain = shortcut.balanced_accuracy - chance
    return gain >= 0.1 and shortcut.dev_balanced_accuracy - chance < gain / 4


def _duplicates(role: str, table: Table, columns: Columns, labels: Integers | None) -> Duplicates:
    same = codes(columns.plain_rows(table))
    conflicts, example = 0, []
    if labels is not None:
        first = np.unique(same, return_index=True)[1][same]
        others = np.flatnonzero(labels != labels[first])
        if conflicts := len(np.unique(same[others])):
            example = [f"{table.unit} {table.places[row]}" for row in (first[others[0]], others[0])]
    return Duplicates(role, len(table), len(table) - int(same.max()) - 1, conflicts, example)
