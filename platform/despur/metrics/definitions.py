"""What each metric means, for the reader of a table."""

from collections.abc import Iterable

from despur.metrics.metric import WORST

ON_REQUEST = {
    "balanced_accuracy": "the mean of the classes' accuracies",
    "macro_f1": "the mean of the classes' F1",
    "auroc": "the chance that a row of a class outscores a row of another, at any threshold",
    "fpr_gap": "the largest difference in false positive rate between values of the attribute",
    "fnr_gap": "the largest difference in false negative rate between values of the attribute",
    "bpsn_auc": "the chance that a positive without the attribute outscores a negative with it",
}
"""A short table shows one of these only if it is the headline."""

_DEFINITIONS = ON_REQUEST | {
    WORST: "the lowest accuracy among the groups, in each run",
    "shifted_accuracy": "accuracy with every pairing of shortcut and label counted equally",
}


def defined(metrics: Iterable[str]) -> list[str]:
    return [f"{m} is {_DEFINITIONS[m]}." for m in dict.fromkeys(metrics) if m in _DEFINITIONS]
