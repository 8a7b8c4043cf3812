"""The model audit's statistics, on errors whose cause is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from despur.analysis.model_audit import weak_spots as search
from despur.analysis.model_audit.reliance import Predicted, reliance
from despur.conclusions.fixed_models import FixedModel, judge_fixed
from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.groups import Groups
from despur.tasks.base import Split
from despur.text.edits import removed
from despur.text.words import tokens

CLASSES = ("a", "b")


def model_of(predict):
    return SimpleNamespace(classes=CLASSES, probabilities=predict, read=lambda texts: texts[0])


def texts(rows, generator):
    shares = 1 / np.arange(2, 402)
    lengths = generator.integers(3, 25, rows)
    words = generator.choice(400, lengths.sum(), p=shares / shares.sum())
    return [" ".join(f"w{w}" for w in own) for own in np.split(words, lengths.cumsum()[:-1])]


def test_it_seldom_reports_anything_where_errors_depend_only_on_the_label():
    generator, reported = np.random.default_rng(0), 0
    for _ in range(100):
        labels = (generator.random(600) < 0.3).astype(int)
        wrong = generator.random(600) < np.where(labels, 0.4, 0.1)
        reported += bool(search.weak_spots({"text": texts(600, generator)}, labels, wrong, CLASSES))
    assert reported <= 5


def test_errors_on_long_rows_are_blamed_on_length_and_repeats_are_no_evidence():
    generator = np.random.default_rng(0)
    rows, labels = texts(3000, generator), np.arange(3000) % 2
    wrong = generator.random(3000) < [len(row.split()) / 40 for row in rows]
    rows, labels, wrong = (
        [*rows, *["w399 w398"] * 50],
        np.pad(labels, (0, 50)),
        np.append(wrong, [True] * 50),
    )
    found = search.weak_spots({"text": rows}, labels, wrong, CLASSES)
    assert found and not any(spot.words for spot in found)


@pytest.mark.parametrize(
    ("word", "text", "left"),
    [
        ("black", "Black is blackish, BLACK.", "Is blackish,."),
        ("n't", "I don’t, ca n't", "I do, ca"),
        ("do", "I don't dodge", "I n't dodge"),
        ("new york", "in New  York now", "in now"),
        ("!", "no!! way", "no way"),
        ("猫", "我的猫很好", "我的很好"),
        ("c++", "use C++ (a.*)", "use (a.*)"),
    ],
)
def test_a_word_is_removed_where_the_audit_would_find_it(word, text, left):
    assert removed((text,), [word]) == (left,)
    assert tokens(word)[0] not in tokens(left)


@pytest.mark.parametrize(("weight", "used"), [(3, True), (0, False)])
def test_a_word_is_used_only_if_it_moves_predictions_more_than_its_peers(weight, used):
    """Every word moves this model a little, as a longer row does."""

    def predict(columns):
        odds = np.exp(
            [weight * ("w9" in row.split()) + len(row.split()) / 10 - 2 for row in columns[0]]
        )
        return np.column_stack([np.ones_like(odds), odds]) / (1 + odds[:, None])

    rows = [texts(500, np.random.default_rng(0))]
    [found] = reliance(
        [["w9"]], Predicted(rows, predict(rows), np.zeros(500, int)), model_of(predict)
    )
    assert found.used == used


@pytest.mark.parametrize("seed", range(5))
def test_a_word_that_the_model_ignores_is_not_used_whatever_its_peers_do(seed):
    generator = np.random.default_rng(seed)
    weights = {f"w{number}": generator.normal(1) * (number != 9) for number in range(400)}

    def predict(columns):
        odds = np.exp([sum(map(weights.get, row.split())) / 5 - 3 for row in columns[0]])
        return np.column_stack([np.ones_like(odds), odds]) / (1 + odds[:, None])

    rows = Predicted(own := [texts(500, generator)], predict(own), np.zeros(500, int))
    assert not reliance([["w9"]], rows, model_of(predict))[0].used


@pytest.mark.parametrize("copies", [1, 3])
def test_the_intervals_cover_the_truth_with_clusters_too(copies):
    generator, covered = np.random.default_rng(0), []
    for _ in range(150):
        labels, values = (generator.integers(2, size=160).repeat(copies) for _ in range(2))
        right = generator.random(160).repeat(copies) < np.where(values, 0.7, 0.9)
        groups = Groups.of([Attribute.yes_or_no("has", values, "it")], labels, CLASSES)
        clusters = np.arange(160).repeat(copies) if copies > 1 else None
        split = Split("test", ([""] * len(labels),), Labels(labels, groups=groups), clusters)
        logits = np.eye(2)[labels ^ ~right]
        rows = judge_fixed({"model": FixedModel("model", split, logits, logits)})
        ends = {row.metric: (row.estimate.low, row.estimate.high) for row in rows}
        truth = {"accuracy": 0.8, "worst_group_accuracy": 0.7, "balanced_accuracy": 0.8}
        covered.append([ends[name][0] <= value <= ends[name][1] for name, value in truth.items()])
    assert np.mean(covered, 0).min() > 0.9
