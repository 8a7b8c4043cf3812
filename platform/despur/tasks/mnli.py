"""MultiNLI, tested on its matched and mismatched sets, MNLI-hard and HANS.

`dev` is a tenth of the training file, and the public matched development set is `test`. For a
model that is trained already, `dev` is the mismatched set, which then is no test.

Ordinary dev accuracy tends to choose no debiasing, so `dev` also has `shifted_accuracy`: accuracy
balanced over the cells of word overlap × label.

In `train`, the attribute is whether the overlap is in the highest band. `aux` is made of the rows
of `train` in the other bands, so it owes nothing to HANS.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from despur.data.tables.headers import first_present
from despur.data.tables.reading import TableFile
from despur.data.tokens import Integers
from despur.metrics.attribute import Attribute
from despur.metrics.classification import FixedMix, Labels
from despur.metrics.groups import Groups
from despur.settings import setting
from despur.streams import stream
from despur.tasks.public.benchmark import Benchmark, Makers, Noted
from despur.tasks.public.nli import LABELS, MATCHED, MISMATCHED, OnMnli, carve_mnli
from despur.tasks.public.pairs import FileSplit, Pairs
from despur.tasks.public.sources import Hub, Source, SourceReader
from despur.tasks.public.with_groups import aux_rows
from despur.text.shortcuts import OVERLAP_BANDS
from despur.text.words import words

_HARD = Source(
    folders=("mnli_hard",),
    stems=("dev_matched_hard",),
    origin="the matched development pairs that a hypothesis-only model gets wrong (Karimi "
    "Mahabadi et al. 2020; a copy is in https://github.com/m43/focal-loss-against-heuristics) in "
    "MNLI's own format, or set task.hard to false",
    labels=LABELS,
)
_HANS = Source(
    folders=("hans",),
    stems=("heuristics_evaluation_set",),
    suffix=".txt",
    origin="heuristics_evaluation_set.txt from https://github.com/tommccoy1/hans",
    labels=("entailment", "non-entailment"),
    hub=Hub("jhu-cogsci/hans", "validation", revision="refs/convert/parquet"),
    extra=("heuristic", "subcase"),
    optional=("template",),
)


@dataclass(frozen=True, kw_only=True)
class Mnli(OnMnli, Benchmark):
    train_rows: int | None = setting(None, "At most this many rows in `train`.", ge=2)
    eval_rows: int | None = setting(None, "At most this many rows in each other split.", ge=1)
    hard: bool = setting(True, "Test on MNLI-hard, which only a data folder can supply.")
    aux: bool = setting(False, "Add an `aux` of train's rows without high overlap.", added=True)
    seed: int = setting(0, "Decides `dev` and the samples, for every run.", ge=0)

    selects = ("dev/shifted_accuracy", "dev/accuracy")
    headline = "hans/accuracy"

    def labels(self) -> tuple[str, ...]:
        return LABELS

    def splits(self, reader: SourceReader) -> Makers:
        carved = cache(lambda: carve_mnli(reader, self.seed))

        def sample(pairs: Pairs, name: str) -> Pairs:
            return pairs.sample(self.eval_rows, self.seed, name)

        @cache
        def training() -> tuple[Pairs, Integers]:
            pairs = carved()[0].sample(self.train_rows, self.seed, "train")
            return pairs, (_overlap_bands(pairs) == len(OVERLAP_BANDS)).astype(np.int64)

        def train() -> FileSplit:
            pairs, is_high_n = training()
            overlap = Attribute("overlap", ("low overlap", "high overlap"), is_high_n)
            groups = Groups.of([overlap], pairs.labels, LABELS)
            return pairs.split("train", Labels(pairs.labels, groups=groups))

        def aux() -> FileSplit:
            pairs, is_high_n = training()
            order = stream(self.seed, "aux").permutation(len(pairs))
            chosen = aux_rows(pairs.labels[order], is_high_n[order] == 0, pairs.origin.name)
            return pairs.take(np.sort(order[chosen])).split("aux")

        def dev() -> FileSplit:
            pairs = sample(self.dev_pairs(reader, carved()[1], MATCHED, MISMATCHED), "dev")
            gold = pairs.shifted(_overlap_bands(pairs), len(LABELS))
            if "shifted_accuracy" not in gold.metrics():
                note = "There are too few dev rows for `shifted_accuracy`."
                reader.lack(note, "dev/shifted_accuracy")
            return pairs.split("dev", gold)

        makers = {
            "train": train,
            "dev": dev,
            "test": lambda: sample(reader.read(MATCHED), "test").split("test"),
            "mismatched": lambda: sample(reader.read(MISMATCHED), "mismatched").split("test"),
            "hard": lambda: sample(reader.read(_HARD), "hard").split("test"),
            "hans": lambda: _hans(sample(reader.read(_HANS), "hans"), templates=False),
        }
        if self.aux:
            makers["aux"] = aux
        if self.dev == "mismatched":
            del makers["mismatched"]
        if self.hard and reader.folder is None:
            reader.lack("MNLI-hard is left out: the hub doesn't have it.", "hard")
        if not self.hard or reader.folder is None:
            del makers["hard"]
        return makers

    def load_split(self, folder: Path | None, name: str) -> Noted:
        if name == "hard" and self.hard and folder is not None and MATCHED.find(folder):
            # Predictions are usually made once, for the whole matched set.
            hard, notes = _HARD.read(folder)
            hard = hard.sample(self.eval_rows, self.seed, name)
            return hard.within(MATCHED.read(folder)[0]).split("test"), notes
        if name != "hans":
            return super().load_split(folder, name)
        pairs, notes = _HANS.read(folder)
        return _hans(pairs.sample(self.eval_rows, self.seed, name), templates=True), notes

    def recognise(self, path: Path) -> Noted | None:
        if not path.is_file() or not first_present(
            ["subcase"], TableFile(path).column_names(_HANS.extra)
        ):
            return None
        pairs, notes = _HANS.read_file(path)
        return _hans(pairs, templates=True), notes


def share_in_premise(premise: str, hypothesis: str) -> float:
    """The share of the hypothesis's words that the premise has too."""
    known, hypothesis_words = set(words(premise)), words(hypothesis)
    return sum(word in known for word in hypothesis_words) / max(1, len(hypothesis_words))


def _overlap_bands(pairs: Pairs) -> Integers:
    return np.digitize(list(map(share_in_premise, pairs.premises, pairs.hypotheses)), OVERLAP_BANDS)


def _hans(pairs: Pairs, *, templates: bool) -> FileSplit:
    """As in the official scorer, neutral and contradiction both count as non-entailment.

    That scorer also prints each template, which would swamp a study's tables.
    """
    label = np.array(_HANS.labels)[pairs.labels]
    extra = {name: np.array(column) for name, column in pairs.extra.items()}
    columns = [label, extra["heuristic"] + "/" + label, "subcase/" + extra["subcase"]]
    if templates and "template" in extra:
        columns.append("template/" + extra["template"])
    slices = {
        str(name): np.flatnonzero(names == name) for names in columns for name in np.unique(names)
    }
    # A sample's mix is off by chance, and an arm could gain from that by favouring one label.
    kind = FixedMix if 2 * pairs.labels.sum() == len(pairs) else Labels
    gold = kind(pairs.labels, slices, label_of_class=np.array([0, 1, 1]), names=_HANS.labels)
    return pairs.split("test", gold, pairs.extra["subcase"])


TASK = Mnli
