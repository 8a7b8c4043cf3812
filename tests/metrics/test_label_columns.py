"""Multi-label metrics, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from despur.metrics.classification import Labels
from despur.metrics.label_columns import LabelColumns

NAMES = ("a", "b", "c")
GENERATOR = np.random.default_rng(0)
TRUE = GENERATOR.random((80, 3)) < [0.5, 0.3, 0.2]
LOGITS = GENERATOR.normal(size=TRUE.shape) + 1.5 * TRUE - [0.5, 1, 9]


def test_each_metric_equals_scikit_learns():
    said, gold = LOGITS > 0, LabelColumns(NAMES, TRUE)
    expected = {
        "macro_f1": metrics.f1_score(TRUE, said, average="macro", zero_division=0),
        "micro_f1": metrics.f1_score(TRUE, said, average="micro"),
        "exact_match": metrics.accuracy_score(TRUE, said),
        "macro_auroc": metrics.roc_auc_score(TRUE, LOGITS),
    }
    *figures, _ = metrics.precision_recall_fscore_support(TRUE, said, zero_division=0)
    figures.append(metrics.roc_auc_score(TRUE, LOGITS, average=None))
    for metric, values in zip(("precision", "recall", "f1", "auroc"), figures, strict=True):
        expected |= {f"label/{n}/{metric}": v for n, v in zip(NAMES, values, strict=True)}
    assert gold.score(LOGITS) == pytest.approx(expected)
    assert sorted(gold.metrics()) == sorted(expected)


def test_a_rows_influence_is_the_change_without_it():
    gold = LabelColumns(NAMES, TRUE)
    whole, influence = gold.score(LOGITS), gold.influence(LOGITS, None)
    for row in (0, 7, 41):
        rest = LabelColumns(NAMES, np.delete(TRUE, row, 0)).score(np.delete(LOGITS, row, 0))
        for name, value in rest.items():
            assert influence[name][row] == pytest.approx(whole[name] - value, abs=1e-9), name


def test_the_positive_column_adds_its_own_metrics():
    gold = LabelColumns(NAMES, TRUE, 1, Labels(TRUE[:, 1].astype(int), positive=1))
    scores = gold.score(LOGITS)
    assert scores["accuracy"] == metrics.accuracy_score(TRUE[:, 1], LOGITS[:, 1] > 0)
    assert scores["auroc"] == pytest.approx(metrics.roc_auc_score(TRUE[:, 1], LOGITS[:, 1]))
    assert scores["macro_f1"] == LabelColumns(NAMES, TRUE).score(LOGITS)["macro_f1"]
    assert sorted(gold.metrics()) == sorted(scores) == sorted(gold.influence(LOGITS, None))
