"""FEVER's claims with their evidence, tested on Symmetric versions 1 and 2.

A row is (evidence, claim), so that the claim stands where NLI's hypothesis does. `dev` is a tenth
of the training file's claims, and the public development file is `test`.

`dev_shifted` is Symmetric v2's development set. Two thirds of that are in v1's test set, so it
loses every group with a claim in either Symmetric test set. What remains is so small that its
claims leave the other splits instead.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from despur.errors import InputError
from despur.settings import setting
from despur.tasks.base import Role
from despur.tasks.public.benchmark import Benchmark, Makers
from despur.tasks.public.pairs import FileSplit, Pairs, among, bare
from despur.tasks.public.sources import Hub, Source, SourceReader

LABELS = ("SUPPORTS", "REFUTES", "NOT ENOUGH INFO")

_REPOSITORY = "https://github.com/TalSchuster/FeverSymmetric"
_COLUMNS = (("evidence", "evidence_sentence"), ("claim",), ("label", "gold_label"))
# A pair that was written for Symmetric has its original's id, with this after it.
_WRITTEN = re.compile(r"000000[234]$")


def _sentences(evidence: Any) -> str:
    """The hub lists a claim's evidence as [page, line, sentence]."""
    return " ".join(dict.fromkeys(entry[2] for entry in evidence or () if entry[2:] and entry[2]))


def _fever(hub_split: str, *stems: str) -> Source:
    columns = ("evidence", "claim", "label")
    return Source(
        folders=("fever",),
        stems=stems,
        origin=f"{stems[0]}.jsonl by the link in train_baseline.sh of {_REPOSITORY}",
        labels=LABELS,
        hub=Hub("copenlu/fever_gold_evidence", hub_split, columns=columns, flatten=_sentences),
        columns=_COLUMNS,
    )


def _symmetric(version: str, stem: str) -> Source:
    folder = f"symmetric_{version}"
    return Source(
        folders=(f"fever_symmetric/{folder}", f"FeverSymmetric/{folder}", folder, "fever"),
        stems=(stem,),
        origin=f"{folder}/{stem}.jsonl from {_REPOSITORY}",
        labels=LABELS,
        columns=_COLUMNS,
        extra=("id",),
    )


_TRAIN = _fever("train", "fever.train", "fever.train_sample")
_TEST = _fever("validation", "fever.dev")
_SHIFTED = _symmetric("v0.2", "fever_symmetric_dev")
_V1 = _symmetric("v0.1", "fever_symmetric_generated")
_V2 = _symmetric("v0.2", "fever_symmetric_test")


@dataclass(frozen=True, kw_only=True)
class Fever(Benchmark):
    classes: Literal[2, 3] = setting(3, "With 2, the rows labelled NOT ENOUGH INFO are left out.")
    train_rows: int | None = setting(None, "At most this many rows in `train`.", ge=2)
    eval_rows: int | None = setting(None, "At most this many rows in each other split.", ge=1)
    seed: int = setting(0, "Decides `dev` and the samples, for every run.", ge=0)

    selects = ("dev_shifted/accuracy", "dev/accuracy")
    headline = "symmetric_v2/accuracy"

    def labels(self) -> tuple[str, ...]:
        return LABELS[: self.classes]

    def splits(self, reader: SourceReader) -> Makers:
        shifted = cache(lambda: _shifted(reader))

        def ordinary(source: Source, name: str) -> Pairs:
            pairs = reader.read(source)
            pairs = reader.drop(pairs, pairs.labels >= self.classes, name, f"labelled {LABELS[2]}")
            if reader.folder is None:
                return pairs
            chosen_on = among(_claims(pairs), set(_claims(shifted())))
            return reader.drop(pairs, chosen_on, name, "whose claim is in dev_shifted")

        @cache
        def carved() -> tuple[Pairs, Pairs]:
            whole = ordinary(_TRAIN, "FEVER's training file")
            if whole.labels.max() < self.classes - 1:
                reader.notes.append(
                    f"FEVER's training file has no {LABELS[self.classes - 1]} rows, so that class "
                    "is never learnt. The published setting has three."
                )
            return whole.carve(_claims(whole), self.seed)

        def dev() -> Pairs:
            tests = [_TEST] if reader.folder is None else [_TEST, _V1, _V2]
            tested = {claim for source in tests for claim in _claims(reader.read(source))}
            pairs = carved()[1]
            return reader.drop(
                pairs, among(_claims(pairs), tested), "dev", "whose claim is in a test split"
            )

        makers = {
            "train": lambda: self._split(carved()[0], "train", "train"),
            "dev": lambda: self._split(dev(), "dev", "dev"),
            "dev_shifted": lambda: self._split(shifted(), "dev", "dev_shifted"),
            "test": lambda: self._split(ordinary(_TEST, "test"), "test", "test"),
            "symmetric_v1": lambda: self._split(reader.read(_V1), "test", "symmetric_v1"),
            "symmetric_v2": lambda: self._split(reader.read(_V2), "test", "symmetric_v2"),
        }
        if reader.folder is not None:
            return makers
        without = ("dev_shifted", "symmetric_v1", "symmetric_v2")
        reader.lack(
            "Symmetric and dev_shifted are left out: the hub doesn't have them. Get them, and "
            f"FEVER's files, from {_REPOSITORY}, and name their folder with --data.",
            *without,
        )
        return {name: make for name, make in makers.items() if name not in without}

    def _split(self, pairs: Pairs, role: Role, name: str) -> FileSplit:
        if pairs.labels.max() >= self.classes:
            raise InputError(f"{pairs.origin.name}: Symmetric has no rows labelled {LABELS[2]}")
        pairs = pairs.sample(
            self.train_rows if role == "train" else self.eval_rows, self.seed, name
        )
        return pairs.split(role, clusters=_groups(pairs) if "id" in pairs.extra else _claims(pairs))


def _shifted(reader: SourceReader) -> Pairs:
    pairs = reader.read(_SHIFTED)
    tested = {claim for source in (_V1, _V2) for claim in _claims(reader.read(source))}
    groups = _groups(pairs)
    spoilt = {group for group, c in zip(groups, _claims(pairs), strict=True) if c in tested}
    which = "whose group has a claim in a Symmetric test split"
    return reader.drop(pairs, among(groups, spoilt), "dev_shifted", which)


def _claims(pairs: Pairs) -> list[str]:
    return list(map(bare, pairs.hypotheses))


def _groups(pairs: Pairs) -> list[str]:
    """The id of the original pair that each row of Symmetric was made from."""
    return [_WRITTEN.sub("", name) for name in pairs.extra["id"]]


TASK = Fever
