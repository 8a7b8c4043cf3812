"""The official files of SNLI and MultiNLI, and the `dev` split that MultiNLI's tasks share."""

from dataclasses import dataclass
from typing import Literal

from despur.settings import setting
from despur.tasks.base import Task
from despur.tasks.public.pairs import Pairs, among
from despur.tasks.public.sources import Hub, Source, SourceReader

LABELS = ("entailment", "neutral", "contradiction")


def snli(name: str, hub_split: str) -> Source:
    return Source(
        folders=("snli", "snli_1.0", "snli/snli_1.0"),
        stems=(f"snli_1.0_{name}", name),
        origin="snli_1.0.zip from https://nlp.stanford.edu/projects/snli/",
        labels=LABELS,
        hub=Hub("stanfordnlp/snli", hub_split),
    )


def _mnli(name: str, hub_split: str) -> Source:
    return Source(
        folders=("mnli", "multinli_1.0", "mnli/multinli_1.0"),
        stems=(f"multinli_1.0_{name}", name),
        origin="multinli_1.0.zip from https://cims.nyu.edu/~sbowman/multinli/",
        labels=LABELS,
        hub=Hub("nyu-mll/multi_nli", hub_split, id="pairID"),
    )


MNLI_TRAIN = _mnli("train", "train")
MATCHED = _mnli("dev_matched", "validation_matched")
MISMATCHED = _mnli("dev_mismatched", "validation_mismatched")


@dataclass(frozen=True, kw_only=True)
class OnMnli(Task):
    dev: Literal["auto", "train", "mismatched"] = setting(
        "auto",
        "Where `dev` comes from. `auto` is the training file, unless the model is a trained "
        "classifier, which may have seen that.",
        added=True,
    )

    def dev_pairs(self, reader: SourceReader, carved: Pairs, *tests: Source) -> Pairs:
        """`carved` is the training file's share for `dev`."""
        if self.dev != "mismatched":
            return untested(reader, carved, *tests)
        reader.notes.append(
            "`dev` is MNLI's mismatched set, since a trained model may have seen the training file."
        )
        return reader.read(MISMATCHED)


def carve_mnli(reader: SourceReader, seed: int) -> tuple[Pairs, Pairs]:
    """MNLI's test labels aren't public, so `dev` is a tenth of the training file's premises."""
    whole = reader.read(MNLI_TRAIN)
    return whole.carve(whole.premises, seed)


def untested(reader: SourceReader, dev: Pairs, *tests: Source) -> Pairs:
    """MNLI's training file repeats a pair of its development sets."""
    tested = {key for source in tests for key in reader.read(source).bare_rows()}
    return reader.drop(dev, among(dev.bare_rows(), tested), "dev", "which are also in a test split")
