"""Measures how well each kind of shortcut predicts the label, on rows that it didn't learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from despur.analysis.audit.findings import Band, Rate, Signal
from despur.analysis.audit.sample import Folds, Sample, balanced_accuracy
from despur.analysis.audit.shift import rate
from despur.analysis.audit.telling_words import strongest, telling_words
from despur.data.tokens import Integers
from despur.text.bags_of_words import Bag, naive_bayes
from despur.text.shortcuts import OVERLAP_BANDS, Shortcut, length_bands

# Folds share training rows, which can double the variance. So this is about 3 true errors.
_STANDARD_ERRORS = 4.5
_LEAST_GAIN = 0.02


@dataclass(frozen=True)
class SignalRows:
    """The rows on which signals are measured. No test split is among them."""

    columns: Sequence[str]
    names: Sequence[str]
    """The labels'."""
    train: Sample
    folds: Sequence[Folds]
    """For each column."""
    dev: Sample | None
    aux: Sequence[Bag] | None

    def measure(self, shortcut: Shortcut) -> Signal:
        train, folds = self.train, self.folds[shortcut.column]
        usual, balanced = self._cross_validate(shortcut, folds)
        # Naive Bayes knows the rows that it trained on.
        if shortcut.kind == "partial_input":
            bands = balanced
        else:
            bands = shortcut.bands(train.bags, train.labels, train.bags)
        on_dev = None
        if self.dev is not None:
            predictions = self._predict(shortcut, train, self.dev.bags)[1]
            on_dev = balanced_accuracy(predictions, self.dev.labels)
        names = self._band_names(shortcut)
        by_band = {band: train.labels[bands == band] for band in np.unique(bands)}
        # Telling words have passed a test of their own, but may be too rare to matter.
        errors = 0 if shortcut.words else _STANDARD_ERRORS
        return Signal(
            name=self._name(shortcut),
            kind=shortcut.kind,
            column=None if shortcut.kind == "overlap" else self.columns[shortcut.column],
            words=shortcut.words,
            accuracy=float(np.mean(usual == train.labels)),
            balanced_accuracy=balanced_accuracy(balanced, train.labels),
            found=_beats_chance(balanced[folds.distinct], train.labels[folds.distinct], errors),
            bands=[Band.of(names[b], labels, self.names) for b, labels in by_band.items()],
            dev_balanced_accuracy=on_dev,
            aux=self._in_aux(shortcut, bands, names),
        )

    def _cross_validate(self, shortcut: Shortcut, folds: Folds) -> Integers:
        predictions = np.full((2, len(folds.fold)), np.bincount(self.train.labels).argmax())
        for known, held in folds:
            if shortcut.kind == "words":
                # The words are chosen anew, or the held-out rows would have had a say.
                distinct = self.train.take(np.intersect1d(known, folds.distinct))
                telling = telling_words(
                    distinct.bags[shortcut.column], distinct.labels, self.names, ""
                )
                shortcut = replace(shortcut, words=strongest(telling))
            rows = self.train.take(held).bags
            predictions[:, held] = self._predict(shortcut, self.train.take(known), rows)
        return predictions

    def _predict(
        self, shortcut: Shortcut, known: Sample, rows: Sequence[Bag]
    ) -> tuple[Integers, Integers]:
        """The likeliest labels: with each as common as it is, and with all equally common."""
        if shortcut.kind == "partial_input":
            return naive_bayes(known.bags[shortcut.column], known.labels, rows[shortcut.column])
        seen, bands = (shortcut.bands(known.bags, known.labels, b) for b in (known.bags, rows))
        sizes = np.bincount(known.labels)
        # A band without rows goes to the commonest label.
        counts = np.tile(1e-3 * sizes / sizes.sum(), (max(seen.max(), bands.max()) + 1, 1))
        np.add.at(counts, (seen, known.labels), 1)
        return counts.argmax(1)[bands], (counts / np.maximum(sizes, 1)).argmax(1)[bands]

    def _in_aux(self, shortcut: Shortcut, bands: Integers, names: Sequence[str]) -> list[Rate]:
        if self.aux is None:
            return []
        train, aux = self.train.bags[shortcut.column], self.aux[shortcut.column]
        theirs = shortcut.bands(self.train.bags, self.train.labels, self.aux)
        counts = [
            (names[b], (bands == b).sum(), (theirs == b).sum()) for b in np.union1d(bands, theirs)
        ]
        for word in shortcut.words:
            number = train.vocabulary[word]
            counts.append((repr(word), (train.ids == number).sum(), (aux.ids == number).sum()))
        return [rate(name, a, len(train), b, len(aux)) for name, a, b in counts]

    def _name(self, shortcut: Shortcut) -> str:
        column = self.columns[shortcut.column]
        return {
            "words": f"telling words in {column}",
            "partial_input": f"{column} alone",
            "overlap": "word overlap",
            "length": f"length of {column}",
        }[shortcut.kind]

    def _band_names(self, shortcut: Shortcut) -> list[str]:
        if shortcut.kind == "overlap":
            return [f"{a:.0%} to {b:.0%} shared" for a, b in pairwise((0, *OVERLAP_BANDS, 1))]
        if shortcut.kind == "length":
            ends = length_bands(self.train.bags[shortcut.column]).tolist()
            inner = [f"{a + 1} to {b} words" for a, b in pairwise(ends)]
            return [f"up to {ends[0]} words", *inner, f"over {ends[-1]} words"]
        if shortcut.kind == "words":
            return ["none of the words", *(f"a word for {name}" for name in self.names)]
        return [f"looks like {name}" for name in self.names]


def _beats_chance(predictions: Integers, labels: Integers, errors: float) -> bool:
    """Predictions that ignore the label have a balanced accuracy of 1 over the number of labels."""
    present, sizes = np.unique(labels, return_counts=True)
    rates = np.array([np.mean(predictions == label) for label in present])
    error = np.sqrt(np.sum(rates * (1 - rates) / sizes)) / len(present)
    gain = balanced_accuracy(predictions, labels) - 1 / len(present)
    return bool(gain > max(_LEAST_GAIN, errors * error))
