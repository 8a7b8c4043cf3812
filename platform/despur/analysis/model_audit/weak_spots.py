"""Finds the words and slices on which a model's errors pile up.

The rows are halved. Each half nominates its `_NOMINEES` worst slices, and only the other half tests
them, with Holm's correction over all nominees. A slice holds rows of one label. It is compared with
that label's other rows of like length, by an exact test, since long rows have more of every word.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr
from scipy.stats import hypergeom

from despur.analysis.audit.sample import Folds
from despur.analysis.model_audit.findings import WeakSpot
from despur.data.tokens import Integers
from despur.stats.intervals import LEVEL
from despur.stats.multiplicity import holm
from despur.text.bags_of_words import Bag, Vocabulary, overlap
from despur.text.copies import Texts, codes, plain_rows

Mask = NDArray[np.bool_]

_NOMINEES, _LEAST_ROWS, _BANDS = 12, 5, 4


@dataclass(frozen=True)
class _Family:
    """Slices of one kind, as pairs of a row and the number of a slice that holds it."""

    rows: Integers
    slices: Integers
    names: Sequence[str]
    strata_n: Integers
    """Rows are compared only within one of these."""
    words: Sequence[tuple[str, ...]] | None = None
    column: str | None = None


def weak_spots(
    texts: Mapping[str, Sequence[str]],
    labels_n: Integers,
    wrong_n: Mask,
    classes: Sequence[str],
    clusters: Integers | None = None,
    columns: Mapping[str, Sequence[str]] = {},
) -> list[WeakSpot]:
    """The worst first. `columns` are others of the file, whose values make slices too."""
    families = list(_families(texts, labels_n, columns))
    halves = _halves(list(texts.values()), labels_n, clusters)
    tested = [
        _tested(family, number, label, held_out, labels_n, wrong_n, classes)
        for searched, held_out in (halves, halves[::-1])
        for family, number, label in _nominees(families, searched, labels_n, wrong_n)
    ]
    corrected = holm([spot.p for spot in tested], 0)
    spots: dict[tuple[str, str], WeakSpot] = {}
    for spot, p in sorted(zip(tested, corrected, strict=True), key=lambda pair: pair[0].p):
        if p < LEVEL:
            spots.setdefault((spot.name, spot.label), replace(spot, p=p))
    return sorted(spots.values(), key=lambda spot: spot.usual_rate - spot.error_rate)


def _families(
    texts: Mapping[str, Sequence[str]], labels_n: Integers, columns: Mapping[str, Sequence[str]]
) -> Iterator[_Family]:
    vocabulary, everyone = Vocabulary(), np.arange(len(labels_n))
    bags = [Bag.of(column, vocabulary) for column in texts.values()]
    words, numbers_v = _with_plurals(list(vocabulary))
    for name, bag in zip(texts, bags, strict=True):
        bands_n, ends = _bands(bag.lengths)
        place = f" in {name}" if len(texts) > 1 else ""
        strata_n = labels_n * _BANDS + bands_n
        # Asked for counts, NumPy sorts, which is many times faster here than its hashing.
        pairs, _ = np.unique(bag.rows * len(words) + numbers_v[bag.ids], return_counts=True)
        rows, numbers = np.divmod(pairs, len(words))
        names = [" or ".join(map(repr, forms)) + place for forms in words]
        yield _Family(rows, numbers, names, strata_n, words)
        names = [f"{low:.0f} to {high:.0f} words{place}" for low, high in ends]
        yield _Family(everyone, bands_n, names, labels_n)
    if len(bags) == 2:
        bands_n, ends = _bands(overlap(*bags))
        names = [f"word overlap of {low:.0%} to {high:.0%}" for low, high in ends]
        yield _Family(everyone, bands_n, names, labels_n)
    for name, values in columns.items():
        names = [f"{name} = {value!r}" for value in dict.fromkeys(values)]
        yield _Family(everyone, codes(values), names, labels_n, column=name)


def _with_plurals(vocabulary: Sequence[str]) -> tuple[list[tuple[str, ...]], Integers]:
    """A word and its plural count as one, since each alone may have too few rows to test."""
    known = set(vocabulary)
    stems = [w[:-1] if len(w) > 3 and w[-1] == "s" and w[:-1] in known else w for w in vocabulary]
    forms: dict[str, tuple[str, ...]] = {}
    for stem, word in zip(stems, vocabulary, strict=True):
        forms[stem] = tuple(sorted([*forms.get(stem, ()), word]))
    return list(forms.values()), codes(stems)


def _bands(values_n: NDArray[np.number]) -> tuple[Integers, list[tuple[float, float]]]:
    edges = np.quantile(values_n, np.arange(1, _BANDS) / _BANDS)
    bands_n = np.unique(edges.searchsorted(values_n), return_inverse=True)[1]
    by_band = (values_n[bands_n == band] for band in range(bands_n.max() + 1))
    return bands_n, [(float(values.min()), float(values.max())) for values in by_band]


def _halves(texts: Texts, labels_n: Integers, clusters: Integers | None) -> list[Mask]:
    """Of independent rows: one for each text, and for each label in a cluster."""
    whole = plain_rows(texts)
    rows = [f"{label} {row}" for label, row in zip(labels_n.tolist(), whole, strict=True)]
    folds = Folds.of(whole, rows, clusters, count=2)
    kept = folds.distinct
    if clusters is not None:
        kept = np.array(sorted(kept.tolist(), key=rows.__getitem__))
        pairs = np.column_stack([clusters[kept], labels_n[kept]])
        kept = kept[np.unique(pairs, axis=0, return_index=True)[1]]
    counted_n = np.isin(np.arange(len(rows)), kept)
    return [counted_n & (folds.fold == half) for half in (0, 1)]


def _nominees(
    families: Sequence[_Family], rows_n: Mask, labels_n: Integers, wrong_n: Mask
) -> list[tuple[_Family, int, int]]:
    """By how much better a slice's own error rate explains its errors than its strata's does."""
    ranked, classes = [], int(labels_n.max()) + 1
    for family in families:
        strata_n = family.strata_n
        rates_s = np.bincount(strata_n, wrong_n & rows_n) / np.bincount(strata_n, rows_n).clip(1)
        rows, slices = (part[rows_n[family.rows]] for part in (family.rows, family.slices))
        cells, cell_of, sizes = np.unique(
            slices * classes + labels_n[rows], return_inverse=True, return_counts=True
        )
        seen, usual = (
            np.bincount(cell_of, values, len(cells)) / sizes
            for values in (wrong_n[rows], rates_s[strata_n[rows]])
        )
        evidence = sizes * (rel_entr(seen, usual) + rel_entr(1 - seen, 1 - usual))
        for i in np.flatnonzero((sizes >= _LEAST_ROWS) & (seen > usual + 1e-9)):
            number, label = divmod(int(cells[i]), classes)
            ranked.append((-round(evidence[i], 9), family.names[number], family, number, label))
    return [nominee[2:] for nominee in sorted(ranked, key=lambda nominee: nominee[:2])[:_NOMINEES]]


def _tested(
    family: _Family,
    number: int,
    label: int,
    rows_n: Mask,
    labels_n: Integers,
    wrong_n: Mask,
    classes: Sequence[str],
) -> WeakSpot:
    among_n = rows_n & (labels_n == label)
    inside_n = among_n & np.isin(np.arange(len(rows_n)), family.rows[family.slices == number])
    chances = np.ones(1)
    for stratum in np.unique(family.strata_n[inside_n]):
        in_stratum_n = among_n & (family.strata_n == stratum)
        errors, drawn = (in_stratum_n & wrong_n).sum(), (in_stratum_n & inside_n).sum()
        logs = hypergeom.logpmf(range(min(errors, drawn) + 1), in_stratum_n.sum(), errors, drawn)
        chances = np.convolve(chances, np.exp(logs))
    rate, usual = (
        wrong_n[side_n].sum() / max(1, side_n.sum()) for side_n in (inside_n, among_n ^ inside_n)
    )
    return WeakSpot(
        family.names[number],
        family.words[number] if family.words else (),
        classes[label],
        int(inside_n.sum()),
        float(rate),
        float(usual),
        float(chances[wrong_n[inside_n].sum() :].sum()),
        column=family.column,
    )
