import math
import random
from collections import Counter

import numpy as np
import pytest

from despur.metrics.classification import Labels
from despur.text.bags_of_words import Bag, Vocabulary, naive_bayes, overlap
from despur.text.shortcuts import LEAST_CELL, Shortcut, cells
from despur.text.words import tokens


def bags(*columns):
    vocabulary = Vocabulary()
    return [Bag.of(texts, vocabulary) for texts in columns]


def test_tokens():
    assert tokens("It ISN’T\xa0bad!") == ["it", "is", "n't", "bad", "!"]
    assert tokens("不好 नहीं") == ["不", "好", "नहीं"]


def test_overlap_counts_the_second_texts_words_and_no_marks():
    first, second = bags(["a b c.", "a", "x"], ["A d.", "b a b c d", "?"])
    assert overlap(first, second).tolist() == [0.5, 0.25, 0]


def test_naive_bayes_equals_its_plain_twin():
    generator = random.Random(0)
    labels = generator.choices(range(3), [6, 3, 1], k=300)
    rows = [{f"w{int(generator.expovariate(0.05)) + 2 * y}" for _ in range(6)} for y in labels]
    train, held = bags(*([" ".join(row) for row in part] for part in (rows[:200], rows[200:])))
    pooled = {w: n for w, n in Counter(w for row in rows[:200] for w in row).items() if n >= 2}

    def evidence(row, label):
        own = Counter(w for r, y in zip(rows[:200], labels, strict=False) if y == label for w in r)
        counts = {w: own[w] + len(pooled) * n / sum(pooled.values()) for w, n in pooled.items()}
        return sum(math.log(counts[w] / sum(counts.values())) for w in row if w in pooled)

    scores = np.array([[evidence(row, label) for label in range(3)] for row in rows[200:]])
    usual, balanced = naive_bayes(train, np.array(labels[:200]), held)
    assert balanced.tolist() == scores.argmax(1).tolist()
    assert usual.tolist() == (scores + np.log(np.bincount(labels[:200]))).argmax(1).tolist()
    assert (usual != balanced).any()


def test_a_rows_band_is_the_label_that_its_first_listed_word_favours_in_train():
    train, rows = bags(["no a", "no b", "yes", "c", "d"], ["yes no", "yes", "maybe"])
    bands = Shortcut("words", 0, ("no", "yes")).bands([train], np.array([1, 1, 0, 0, 0]), [rows])
    assert bands.tolist() == [2, 1, 0]


@pytest.mark.parametrize("seed", range(30))
def test_no_rule_that_reads_only_the_band_beats_chance(seed):
    generator = np.random.default_rng(seed)
    table = generator.dirichlet(np.ones(12))
    bands, labels = np.divmod(generator.choice(12, 400, p=table), 3)
    found = cells(bands, labels)
    assert min(map(len, found)) >= LEAST_CELL
    counted = {labels[rows[0]] for rows in found}
    rule = generator.choice(list(counted), 4)
    scores = Labels(labels, balanced={"shifted": found}).score(rule[bands])
    assert scores["shifted"] == pytest.approx(1 / len(counted))


@pytest.mark.parametrize(
    ("counts", "sizes"),
    [
        ([[50, 10], [11, 60]], [50, 10, 11, 60]),
        ([[50, 40], [0, 60]], [50, 40]),
        ([[50, 10, 1], [11, 60, 12], [20, 30, 0]], [50, 10, 11, 60, 20, 30]),
        ([[50, 9], [0, 60]], []),
    ],
)
def test_thin_cells_take_their_band_or_label_with_them(counts, sizes):
    bands, labels = np.divmod(
        np.repeat(np.arange(np.size(counts)), np.ravel(counts)), len(counts[0])
    )
    assert list(map(len, cells(bands, labels))) == sizes
