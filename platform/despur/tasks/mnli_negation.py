"""MultiNLI with negation words in `train` and none in `aux`, tested on negated rows.

The training file, less `dev`, is halved. Both halves have as many rows of each label, and `aux` has
no negation word in any hypothesis, so `train` has nearly all of those.

The paper chooses on a tenth of the training file and then trains on all of it. With `refit` that
tenth is trained on, so there is no `dev`. MNLI's mismatched set, which this task never tests on, is
then the split with that role.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.errors import InputError
from despur.metrics.classification import FixedMix, Labels
from despur.settings import setting
from despur.streams import stream
from despur.tasks.public.benchmark import Benchmark, Makers
from despur.tasks.public.nli import LABELS, MATCHED, MISMATCHED, MNLI_TRAIN, OnMnli, carve_mnli
from despur.tasks.public.pairs import FileSplit, Pairs
from despur.tasks.public.sources import SourceReader
from despur.text.words import words as words_of

PAPER_WORDS = ("never", "no", "nothing", "any", "none")
STRESS = " and false is not true"

_CLOSING = re.compile(r"[.!?\s]*\Z")
_CLASSES = len(LABELS)
_REFITTED = (
    "This refit trains on `dev`, so MNLI's mismatched set stands in as dev_mismatched. Whatever is "
    "chosen by it can't be tested on that set, as the task mnli does."
)


@dataclass(frozen=True, kw_only=True)
class MnliNegation(OnMnli, Benchmark):
    words: Literal["paper", "pmi"] | tuple[str, ...] = setting(
        "paper", "The paper's five negation words, the five of highest PMI, or a list."
    )
    smoothing: float = setting(
        100.0, "For `pmi`: rows added to each word's count in a class.", ge=0
    )
    least_count: int = setting(20, "For `pmi`: a word must be in this many rows.", ge=1)
    refit: bool = setting(False, "Halve the whole training file, with no `dev` carved from it.")
    train_rows: int | None = setting(None, "At most this many rows in `train` and in `aux`.", ge=3)
    eval_rows: int | None = setting(None, "At most this many rows in each other split.", ge=3)
    seed: int = setting(0, "Decides `dev`, the halves and the samples, for every run.", ge=0)

    selects = tuple(
        f"{split}/{metric}"
        for split in ("dev", "dev_mismatched")
        for metric in ("shifted_accuracy", "accuracy")
    )
    headline = "negation/accuracy"

    def __post_init__(self) -> None:
        if isinstance(self.words, str):
            return
        if not self.words:
            raise ValueError("`words` is an empty list")
        for word in self.words:
            if words_of(word) != [word.lower()]:
                raise ValueError(f"each of `words` is letters and digits alone, unlike {word!r}")

    def labels(self) -> tuple[str, ...]:
        return LABELS

    def negation_words(self, folder: Path | None) -> tuple[str, ...]:
        return self._words(SourceReader(folder))

    def splits(self, reader: SourceReader) -> Makers:
        carved = cache(lambda: carve_mnli(reader, self.seed))
        words = cache(lambda: self._words(reader))
        dev_name = "dev_mismatched" if self.refit else "dev"

        @cache
        def halves() -> list[Pairs]:
            return self._halves(
                reader.read(MNLI_TRAIN) if self.refit else carved()[0], words(), reader
            )

        def dev() -> FileSplit:
            if self.refit:
                reader.notes.append(_REFITTED)
                pairs = reader.read(MISMATCHED)
            else:
                pairs = self.dev_pairs(reader, carved()[1], MATCHED)
            pairs = pairs.sample(self.eval_rows, self.seed, "dev")
            negations = negated(pairs.hypotheses, words())
            gold = pairs.shifted(negations, _CLASSES)
            # Without the negated rows' cells, the metric would be blind to the shortcut.
            whole = len(gold.balanced.get("shifted_accuracy", ())) == 2 * _CLASSES
            if not whole:
                note = "Too few dev rows are negated for `shifted_accuracy`."
                reader.lack(note, f"{dev_name}/shifted_accuracy")
            return pairs.split("dev", gold if whole else None)

        def test() -> Pairs:
            return reader.read(MATCHED).sample(self.eval_rows, self.seed, "test")

        return {
            "train": lambda: halves()[0].split("train"),
            "aux": lambda: halves()[1].split("aux"),
            dev_name: dev,
            "test": lambda: test().split("test"),
            "negation": lambda: _by_class(self._negation_only(reader, words()), FixedMix),
            "stress": lambda: _by_class(_stress(test()), Labels),
        }

    def _words(self, reader: SourceReader) -> tuple[str, ...]:
        if self.words == "paper":
            return PAPER_WORDS
        if self.words != "pmi":
            return tuple(word.lower() for word in self.words)
        # A refit finds them on the same rows, so that it has the same test splits.
        rows, _ = carve_mnli(reader, self.seed)
        ranked = pmi(
            rows.hypotheses,
            rows.labels,
            LABELS.index("contradiction"),
            smoothing=self.smoothing,
            least_count=self.least_count,
        )
        if not (negations := tuple(ranked)[: len(PAPER_WORDS)]):
            raise InputError(
                f"{rows.origin.name}: no word of a contradiction is in {self.least_count:,} "
                "hypotheses; lower task.least_count"
            )
        reader.notes.append(f"The negation words, by PMI: {', '.join(negations)}.")
        return negations

    def _halves(self, pairs: Pairs, words: tuple[str, ...], reader: SourceReader) -> list[Pairs]:
        negations = negated(pairs.hypotheses, words)
        classes = self._shuffled(pairs, "halves")
        size = min(min(len(rows) // 2, int((~negations[rows]).sum())) for rows in classes)
        if not size:
            raise InputError(
                f"{pairs.origin.name}: too few rows to halve; each label needs two, and one "
                f"without any of: {', '.join(words)}"
            )
        aux = [rows[~negations[rows]][:size] for rows in classes]
        rest = np.setdiff1d(np.arange(len(pairs)), np.concatenate(aux))
        # A new order, since the rest of the old one opens with nothing but negated rows.
        train = [rest[rows][:size] for rows in self._shuffled(pairs.take(rest), "train")]
        if left := len(pairs) - 2 * _CLASSES * size:
            reader.notes.append(
                f"train and aux: {left:,} of {len(pairs):,} rows are left out, to balance the "
                "labels."
            )
        return [_joined(pairs, half, self.train_rows) for half in (train, aux)]

    def _negation_only(self, reader: SourceReader, words: tuple[str, ...]) -> Pairs:
        whole = reader.read(MATCHED)
        pairs = whole.take(np.flatnonzero(negated(whole.hypotheses, words)))
        classes = self._shuffled(pairs, "negation")
        if not (size := min(map(len, classes))):
            raise InputError(
                f"{whole.origin.name}: the split `negation` needs rows of every label with one "
                f"of: {', '.join(words)}"
            )
        if left := len(pairs) - _CLASSES * size:
            reader.notes.append(
                f"negation: {left:,} of {len(pairs):,} negated rows are left out, to balance the "
                "labels."
            )
        return _joined(pairs, [rows[:size] for rows in classes], self.eval_rows)

    def _shuffled(self, pairs: Pairs, name: str) -> list[Integers]:
        """Each class's rows in a random order."""
        order = stream(self.seed, name).permutation(len(pairs))
        return [order[pairs.labels[order] == label] for label in range(_CLASSES)]


def pmi(
    texts: Sequence[str], labels: Integers, toward: int, *, smoothing: float, least_count: int
) -> dict[str, float]:
    """log p(label | word) / p(label) for each word in enough rows, from the highest down.

    Without smoothing, the top is words that were seen a few times, all with that label. So every
    word is credited with `smoothing` more rows in each class.
    """
    every: Counter[str] = Counter()
    with_label: Counter[str] = Counter()
    for text, label in zip(texts, labels.tolist(), strict=True):
        present = set(words_of(text))
        every.update(present)
        if label == toward:
            with_label.update(present)
    prior, classes = float(np.mean(labels == toward)), len(np.unique(labels))
    scores = {
        word: math.log((count + smoothing) / (every[word] + classes * smoothing) / prior)
        for word, count in with_label.items()
        if every[word] >= least_count
    }
    return dict(sorted(scores.items(), key=lambda entry: (-entry[1], entry[0])))


def negated(texts: Sequence[str], negations: Collection[str]) -> NDArray[np.bool_]:
    known = set(negations)
    return np.array([not known.isdisjoint(words_of(text)) for text in texts], dtype=bool)


def stressed(hypothesis: str) -> str:
    """With STRESS's tautology, which its authors put before the full stop."""
    return _CLOSING.sub(lambda closing: STRESS + closing[0].strip(), hypothesis, count=1)


def _joined(pairs: Pairs, classes: list[Integers], most: int | None) -> Pairs:
    kept = [rows[: most and most // _CLASSES] for rows in classes]
    return pairs.take(np.sort(np.concatenate(kept)))


def _stress(pairs: Pairs) -> Pairs:
    return replace(pairs, hypotheses=list(map(stressed, pairs.hypotheses)))


def _by_class(pairs: Pairs, gold: type[Labels]) -> FileSplit:
    return pairs.split("test", gold(pairs.labels, per_class=LABELS))


TASK = MnliNegation
