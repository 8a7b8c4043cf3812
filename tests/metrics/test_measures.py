from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.groups import LEAST_ROWS, Groups
from despur.reports.analyses.thresholds import sweep


def drawn(seed, classes, rows=240):
    generator = np.random.default_rng(seed)
    labels = generator.choice(classes, rows, p=softmax(-0.5 * np.arange(classes)))
    attribute = Attribute.yes_or_no("has", generator.integers(2, size=rows), "it")
    logits = generator.normal(size=(rows, classes)) + np.eye(classes)[labels]
    groups = Groups.of([attribute], labels, "abcd"[:classes], 1)
    return Labels(labels, positive=1, groups=groups), logits


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_each_metric_equals_scikit_learns(seed, classes):
    gold, logits = drawn(seed, classes)
    y, a, said, chances = gold.labels, gold.groups.values_n, logits.argmax(1), softmax(logits, 1)
    fpr, fnr = zip(
        *(
            metrics.confusion_matrix(y[a == v] == 1, said[a == v] == 1, normalize="true")[
                [0, 1], [1, 0]
            ]
            for v in (0, 1)
        ),
        strict=True,
    )
    bpsn = ((a == 1) & (y != 1)) | ((a == 0) & (y == 1))
    groups = {
        f"group/{('no', 'yes')[v]},{'abcd'[c]}": metrics.accuracy_score(y[own], said[own])
        for v in (0, 1)
        for c in range(classes)
        if (own := (a == v) & (y == c)).any()
    }
    ranked = chances[:, 1] if classes == 2 else chances
    pairs = {
        f"auc/{('no', 'yes')[high]},b over {('no', 'yes')[low]},{'abcd'[c]}": metrics.roc_auc_score(
            y[rows] == 1, chances[rows, 1]
        )
        for high, low, c in product((0, 1), (0, 1), set(range(classes)) - {1})
        for rows in [((a == high) & (y == 1)) | ((a == low) & (y == c))]
        if ((a == low) & (y == c)).sum() >= LEAST_ROWS
    }
    assert gold.score(logits) == pytest.approx(
        groups
        | pairs
        | {f"fpr/{value}": rate for value, rate in zip(("no", "yes"), fpr, strict=True)}
        | {f"recall/{value}": 1 - rate for value, rate in zip(("no", "yes"), fnr, strict=True)}
        | {
            "accuracy": metrics.accuracy_score(y, said),
            "worst_group_accuracy": min(groups.values()),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, said),
            "macro_f1": metrics.f1_score(y, said, average="macro"),
            "auroc": metrics.roc_auc_score(y, ranked, multi_class="ovr"),
            "fpr_gap": np.ptp(fpr),
            "fnr_gap": np.ptp(fnr),
            "fpr": np.mean(said[y != 1] == 1),
            "recall": metrics.recall_score(y == 1, said == 1),
            "worst_pair_auc": min(pairs.values()),
            "bpsn/yes": metrics.roc_auc_score(y[bpsn] == 1, chances[bpsn, 1]),
            "bpsn_auc": metrics.roc_auc_score(y[bpsn] == 1, chances[bpsn, 1]),
        }
    )


def test_one_metric_alone_has_the_same_value():
    gold, logits = drawn(0, 4)
    for name, value in gold.score(logits).items():
        assert gold.score_of(logits, name) == value
    assert gold.score_of(logits.argmax(1), "auroc") is None


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 2), (2, 4), (3, 4)])
def test_a_rows_influence_is_what_leaving_it_out_changes(seed, classes):
    gold, logits = drawn(seed, classes, 200)
    logits[9] = np.nan
    whole, found = gold.score(logits), gold.influence(logits, None)
    for row in range(0, 200, 9):
        others = np.delete(np.arange(200), row)
        without = gold.take(others).score(logits[others])
        for name in ("balanced_accuracy", "macro_f1", "auroc", "bpsn_auc"):
            assert found[name][row] == pytest.approx(whole[name] - without[name], abs=1e-9)


def test_merged_classes_rank_rows_by_their_summed_probability():
    gold, logits = drawn(0, 4)
    labels = (gold.labels > 0).astype(int)
    scores = Labels(labels, label_of_class=np.array([0, 1, 1, 1])).score(logits)
    assert scores["accuracy"] == metrics.accuracy_score(labels, logits.argmax(1) > 0)
    expected = metrics.roc_auc_score(labels, softmax(logits, 1)[:, 1:].sum(1))
    assert scores["auroc"] == pytest.approx(expected)


def test_every_point_of_the_threshold_curve_is_the_score_of_some_threshold():
    gold, logits = drawn(0, 2, 120)
    margins = np.append(np.diff(logits).ravel(), -np.inf)
    scores = [gold.score((np.diff(logits).ravel() > t).astype(int)) for t in margins]
    possible = {(round(s["accuracy"], 9), round(s["worst_group_accuracy"], 9)) for s in scores}
    curve = {*map(tuple, sweep(logits, gold.labels, [*gold.groups.members.values()], 1).T.round(9))}
    assert curve <= possible
    assert max(worst for _, worst in curve) == max(worst for _, worst in possible)
