"""Your own rows, from CSV, TSV, JSON, JSON Lines, Parquet or Excel files, or from the hub."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from despur.data.paths import beside
from despur.data.tables.columns import Table, cell, plain_name
from despur.data.tokens import Integers
from despur.errors import InputError, how_many
from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Evaluator
from despur.metrics.groups import Groups
from despur.metrics.measures import MEASURES, OF_GROUPS
from despur.metrics.metric import WORST
from despur.metrics.unlabelled import Unlabelled
from despur.settings import required, setting
from despur.tasks.base import Role, Split, Task, TaskData
from despur.tasks.leakage import unseen_rows
from despur.tasks.own_files import attributes, label_columns
from despur.tasks.own_files.classes import Classes
from despur.tasks.own_files.columns import NO_LABEL, Columns
from despur.tasks.own_files.edited import edited_copy, with_edits
from despur.tasks.own_files.sources import Cell, SplitFile, notes_on, read_splits, read_unlabelled
from despur.tasks.own_files.splits import as_split, grouped_labels
from despur.tasks.swapping import with_swaps
from despur.text.bags_of_words import Bag, Vocabulary
from despur.text.copies import plain_rows
from despur.text.labels import class_or_output, plain_label
from despur.text.shortcuts import LEAST_CELL, Kind, Shortcut, cells
from despur.text.word_lists import SHIPPED, WordList, load_word_list
from despur.text.words import tokens

_THRESHOLD_OF_WHAT = "task.threshold: name the class whose probability it is in task.positive"
_NOT_SHIFTED = (
    f"no shifted_accuracy, since no band of the shortcut has {LEAST_CELL} rows each of two "
    "labels. It needs rows that defy the shortcut."
)


@dataclass(frozen=True, kw_only=True)
class Files(Task):
    text: str | tuple[str, ...] = required("The text column, or two columns for a pair.")
    label: str | tuple[str, ...] | None = setting(
        None,
        "The label column, or several that each hold 0 or 1. With `word_list`, there may be none.",
    )
    label_cut: float | None = setting(None, "A label of at least this is 1, and any other is 0.")
    splits: dict[str, SplitFile] = required("Each split's name, `role` and source.")
    cluster: str | None = setting(None, "A column that groups rows which aren't independent.")
    attribute: str | tuple[str, ...] | None = setting(
        None, "A column, or several. Each of their values × each label is a group."
    )
    attribute_words: tuple[str, ...] | None = setting(
        None, "The attribute is whether a row has one of these words or phrases."
    )
    group: str | None = setting(None, "A column that holds the groups themselves.")
    positive: Cell | None = setting(
        None, "The positive class; or one of several label columns, or of a model's outputs."
    )
    threshold: float | None = setting(
        None, "The probability from which a row counts as positive, in every figure.", gt=0, lt=1
    )
    positive_names: tuple[str, ...] | None = setting(
        None, "Without `positive`: of two classes, the one with such a name, or else the rarer."
    )
    shortcut: Kind | None = setting(None, "What `shifted_accuracy` is balanced over.")
    shortcut_column: str | None = setting(None, "Which text of a pair the shortcut is in.")
    shortcut_words: tuple[str, ...] | None = setting(None, "The words, for `shortcut: words`.")
    word_list: str | None = setting(
        None,
        "Words that shouldn't sway the model: a shipped list's name, or a file.",
    )
    swap_gender: bool = setting(
        False, "Add a gender-swapped copy of `train`: for `augmentation`, and as `aux` if none is."
    )
    anonymise: bool = setting(False, "With `swap_gender`: replace names by E1, E2 and so on.")

    def __post_init__(self) -> None:
        if self.label in (NO_LABEL, ()):
            raise ValueError("`label` must name a column, and its name is empty")
        if self.label is None and self.word_list is None:
            raise ValueError("give `label`; or to repair a classifier without labels, `word_list`")
        self._columns()
        if self._shortcut() and not self.has_classes:
            raise ValueError("a `shortcut` is about one label column; name it with `positive`")
        if self.word_list is not None and self.labels and not self.has_classes:
            raise ValueError("a `word_list` is about one label column; name it with `positive`")
        if self.word_list is not None and self.swap_gender:
            raise ValueError("`word_list: gender` swaps genders too, so leave `swap_gender` out")
        if self.anonymise and not self.swap_gender:
            raise ValueError("`anonymise` needs `swap_gender: true`")
        roles = Counter(split.role for split in self.splits.values())
        if roles["train"] != 1 or roles["aux"] > 1:
            raise ValueError("`splits` needs one split with role train, and at most one with aux")
        if not roles["dev"] + roles["test"]:
            raise ValueError("`splits` needs a split with role dev or test")
        if sum(split.share or 0 for split in self.splits.values()) >= 1:
            raise ValueError("the splits' shares add up to 1 or more, which leaves train no rows")
        for name in self.splits:
            if "/" in name or not name.isprintable() or not name:
                raise ValueError(f"the split name {name!r} must be one line without '/'")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label or ()

    @property
    def has_classes(self) -> bool:
        """Several label columns give a row a class only if one of them is the positive."""
        return len(self.labels) == 1 or (bool(self.labels) and self.positive is not None)

    @property
    def _named_positive(self) -> str | None:
        return None if self.positive is None else cell(self.positive)

    @property
    def _roles(self) -> dict[str, Role]:
        return {name: split.role for name, split in self.splits.items()}

    @property
    def _train(self) -> str:
        return next(name for name, split in self.splits.items() if split.role == "train")

    def anchored(self, folder: Path) -> Self:
        splits = {
            name: split
            if split.path is None
            else replace(split, path=str(beside(folder, split.path)))
            for name, split in self.splits.items()
        }
        if self.word_list is None or self.word_list in SHIPPED:
            return replace(self, splits=splits)
        path = beside(folder, self.word_list)
        # A slip in a shipped list's name gets a better message than a missing file would.
        word_list = str(path) if path.suffix or path.exists() else self.word_list
        return replace(self, splits=splits, word_list=word_list)

    def files(self) -> list[Path]:
        paths = [split.path for split in self.splits.values()]
        if self.word_list not in SHIPPED:
            paths.append(self.word_list)
        return [Path(path) for path in paths if path is not None]

    def load(self, folder: Path | None) -> TaskData:
        if self.word_list is not None:
            word_list = load_word_list(self.word_list)
            data = self._labelled(word_list) if self.labels else self._unlabelled(word_list)
            data = replace(data, notes=(*word_list.notes, *data.notes))
            return with_edits(data, word_list, self.threshold)
        if self.swap_gender:
            return with_swaps(self._labelled(load_word_list("gender")), anonymise=self.anonymise)
        return self._labelled(None)

    def _unlabelled(self, word_list: WordList) -> TaskData:
        columns, output = self._columns(), self._named_positive
        if self.threshold is not None and output is None:
            raise InputError(_THRESHOLD_OF_WHAT)
        tables = read_unlabelled(self.splits, columns)
        notes = notes_on(tables)
        copies = self._drop_copies(tables, _all_alike, word_list, notes)
        splits = {}
        for name, table in tables.items():
            # Only the model can number the positive class. Until then, 1 says that there is one.
            gold = Unlabelled(
                _all_alike(table),
                positive=None if output is None else 1,
                threshold=self.threshold,
                covered=f"positive {output}".encode(),
            )
            splits[name] = as_split(self._roles[name], table, columns, gold)
        plain = self._plain_rows(tables)
        return TaskData((), splits, None, (*notes,), output=output, copies=copies, plain_rows=plain)

    def _labelled(self, word_list: WordList | None) -> TaskData:
        columns = self._columns()
        tables, classes = read_splits(self.splits, columns)
        notes = [*notes_on(tables), *classes.notes()]
        copies = self._drop_copies(tables, classes.number, word_list, notes)
        positive, output = self._positive(classes, tables[self._train])
        golds = self._golds(tables, classes, positive)
        notes += self._notes(tables, golds, classes)

        evaluators: dict[str, Evaluator] = dict(golds)
        if target := label_columns.target(columns, has_positive=self.positive is not None):
            for name, gold in golds.items():
                evaluators[name] = label_columns.evaluator(tables[name], target, gold)
        splits = {
            name: as_split(role, tables[name], columns, evaluators.get(name))
            for name, role in self._roles.items()
        }
        return TaskData(
            target.classes if target else classes.names,
            splits,
            self._default_select(splits),
            tuple(dict.fromkeys(notes)),
            special_target=target,
            output=output,
            lacks=dict(self._lacks(golds)),
            copies=copies,
            plain_rows=self._plain_rows(tables),
        )

    def _positive(self, classes: Classes, train: Table) -> tuple[int | None, str | None]:
        """The positive class, and the output of the model that `positive` names, if it does."""
        if len(self.labels) > 1:
            return 1, None
        if self.positive is None and self.positive_names and len(classes.names) == 2:
            first, second = (plain_label(name) in self.positive_names for name in classes.names)
            rarer = np.bincount(classes.number(train), minlength=2).argmin()
            return int(rarer if first == second else second), None
        positive, output = class_or_output(self._named_positive, classes.names, "task.positive")
        if self.threshold is not None and positive is None:
            raise InputError(_THRESHOLD_OF_WHAT)
        return positive, output

    def _golds(
        self, tables: Mapping[str, Table], classes: Classes, positive: int | None
    ) -> dict[str, Labels]:
        """What each labelled split is scored against."""
        roles = self._roles
        labelled = [self._train, *(name for name in roles if roles[name] in ("dev", "test"))]
        labels = {name: classes.number(tables[name]) for name in labelled}
        golds = grouped_labels(
            tables, labels, self._train, classes.names, positive, self._columns(), self.threshold
        )
        has_groups = any(gold.groups for gold in golds.values())
        for name, bands in self._bands(tables, labels, classes).items():
            golds[name] = _banded(golds[name], bands, roles[name], None if has_groups else classes)
        return {name: self._fingerprinted(gold, roles[name]) for name, gold in golds.items()}

    def _notes(
        self, tables: Mapping[str, Table], golds: Mapping[str, Labels], classes: Classes
    ) -> Iterator[str]:
        for name, table in tables.items():
            rows = zip(*self._columns().texts(table), strict=True)
            if empty := sum(not all(row) for row in rows):
                which = how_many(empty, "row has", "rows have")
                yield f"{name}: {which} an empty text. Such rows are kept."
            if name in golds:
                if self._is_unbalanced(name, golds[name]):
                    yield f"{name}: {_NOT_SHIFTED}"
                yield from (f"{name}: {doubt}" for doubt in _doubts(golds[name]))
        positive = golds[self._train].positive
        matters = self.shortcut or any(gold.groups for gold in golds.values())
        if matters and positive is not None and self.positive is None:
            yield f"The positive class is {classes.names[positive]!r} (`task.positive`)."

    def _lacks(self, golds: Mapping[str, Labels]) -> Iterator[tuple[str, str]]:
        for name, gold in golds.items():
            if self._is_unbalanced(name, gold):
                yield f"{name}/shifted_accuracy", f"{name}: {_NOT_SHIFTED}"
            if gold.positive is None:
                why = "It needs to know the positive class: set task.positive."
                needing = (measure.metric.name for measure in MEASURES if measure.needs_positive)
                yield from ((f"{name}/{metric}", why) for metric in needing)
            if gold.groups is None:
                why = "It needs rows with an attribute: set task.attribute or task.attribute_words."
                yield from ((f"{name}/{metric}", why) for metric in OF_GROUPS)

    def _is_unbalanced(self, name: str, gold: Labels) -> bool:
        return self.shortcut is not None and name != self._train and not gold.balanced

    def _drop_copies(
        self,
        tables: dict[str, Table],
        labels_of: Callable[[Table], Integers],
        word_list: WordList | None,
        notes: list[str],
    ) -> dict[str, int]:
        """Takes from `tables` the rows that an earlier split has, and returns how many."""
        roles, plain = self._roles, self._plain_rows(tables)
        labels = {name: labels_of(tables[name]) for name in roles if roles[name] != "aux"}
        if word_list:
            edited = edited_copy(self._columns().texts(tables[self._train]), word_list)
            edit = "gender-swapped" if word_list.opposite else "edited"
            name = f"the {edit} copy of {self._train}"
            roles[name], plain[name] = "train", plain_rows(edited)
        sources, copies = {name: table.source for name, table in tables.items()}, {}
        for name, (rows, note) in unseen_rows(roles, plain, labels, sources).items():
            copies[name] = len(tables[name]) - len(rows)
            tables[name] = tables[name].take(rows.tolist())
            notes.append(note)
        return copies

    def _plain_rows(self, tables: Mapping[str, Table]) -> dict[str, list[str]]:
        return {name: self._columns().plain_rows(table) for name, table in tables.items()}

    def _columns(self) -> Columns:
        listed = (self.attribute,) if isinstance(self.attribute, str) else self.attribute or ()
        columns = Columns(
            self.columns,
            self.labels[0] if self.labels else NO_LABEL,
            self.cluster,
            self.group,
            listed,
            self.attribute_words,
            self.label_cut,
        )
        return columns.with_labels(self.labels, self._named_positive)

    def _shortcut(self) -> Shortcut | None:
        if (self.shortcut == "words") != bool(self.shortcut_words):
            raise ValueError("`shortcut: words` and a list of `shortcut_words` need each other")
        if self.shortcut in ("overlap", "partial_input") and len(self.columns) < 2:
            raise ValueError(f"`shortcut: {self.shortcut}` needs two `text` columns")
        if self.shortcut in (None, "overlap"):
            if self.shortcut_column is not None:
                raise ValueError("`shortcut_column` needs a `shortcut` that reads one column")
            return self.shortcut and Shortcut(self.shortcut)
        names = list(map(plain_name, self.columns))
        name = plain_name(self.shortcut_column or (names[0] if len(names) == 1 else ""))
        if name not in names:
            raise ValueError(f"`shortcut_column` must be one of {list(self.columns)}")
        words = [tokens(word) for word in self.shortcut_words or ()]
        if several := [word_tokens for word_tokens in words if len(word_tokens) != 1]:
            raise ValueError(f"each of `shortcut_words` must be one word or mark, not {several[0]}")
        return Shortcut(self.shortcut, names.index(name), tuple(word for (word,) in words))

    def _bands(
        self, tables: Mapping[str, Table], labels: Mapping[str, Integers], classes: Classes
    ) -> dict[str, Attribute]:
        """For each labelled split, if there is a shortcut."""
        if (shortcut := self._shortcut()) is None:
            return {}
        vocabulary = Vocabulary()
        texts = {name: self._columns().texts(tables[name]) for name in labels}
        bags = {name: [Bag.of(column, vocabulary) for column in texts[name]] for name in labels}
        known, known_labels = bags[self._train], labels[self._train]
        counts = known[shortcut.column].counts()
        for word in shortcut.words:
            if word not in vocabulary or not counts[vocabulary[word]]:
                column = self.columns[shortcut.column]
                raise InputError(f"task.shortcut_words: no training row has {word!r} in {column!r}")
        names = shortcut.band_names(known, classes.names)
        return {
            name: Attribute(shortcut.kind, names, shortcut.bands(known, known_labels, rows))
            for name, rows in bags.items()
        }

    def _fingerprinted(self, gold: Labels, role: Role) -> Labels:
        """So that a study notices if a row changes its cell or its group."""
        covered = gold.covered + _listed(gold.balanced.get("shifted_accuracy", ()))
        if gold.groups and self.group and role != "train":
            covered += _listed(rows for rows in gold.groups.members.values() if len(rows))
        elif gold.groups and (self.attribute or self.attribute_words):
            covered += gold.groups.content()
        if self.positive is not None:
            covered += f"positive {gold.positive}".encode()
        return replace(gold, covered=covered)

    def _default_select(self, splits: Mapping[str, Split]) -> str | None:
        preferred = [
            "shifted_accuracy",
            WORST,
            "macro_f1" if len(self.labels) > 1 else "accuracy",
        ]
        if self.attribute or self.attribute_words:
            preferred.insert(0, WORST)
        for name, split in splits.items():
            if split.role == "dev" and split.gold:
                return f"{name}/{next(m for m in preferred if m in split.gold.metrics())}"
        return None


def _all_alike(table: Table) -> Integers:
    return np.zeros(len(table), np.int64)


def _listed(sets: Iterable[Integers]) -> bytes:
    return b"".join(np.append(rows, -1).astype("<i8").tobytes() for rows in sets)


def _banded(gold: Labels, bands: Attribute, role: Role, classes: Classes | None) -> Labels:
    """With `shifted_accuracy`, if it can have that. Given `classes`, the bands make its groups."""
    if role != "train":
        if not (balanced := cells(bands.values_n, gold.labels)):
            return gold
        gold = replace(gold, balanced={"shifted_accuracy": balanced})
    if classes is None:
        return gold
    return replace(gold, groups=Groups.of([bands], gold.labels, classes.names, gold.positive))


def _doubts(gold: Labels) -> Iterator[str]:
    if gold.groups:
        yield from attributes.notes(gold.groups)
    if gold.labels.min() == gold.labels.max():
        yield "every row has the same label."
    counted = sum(len(rows) for rows in gold.balanced.get("shifted_accuracy", ()))
    if 0 < counted < len(gold.labels):
        yield (
            f"shifted_accuracy counts {counted:,} of {len(gold.labels):,} rows. The others' band "
            f"or label has a cell of under {LEAST_CELL} rows."
        )


TASK = Files
