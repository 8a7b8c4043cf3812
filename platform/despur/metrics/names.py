"""What to call a metric in a sentence. Tables, gates and job files use its key instead."""

from despur.metrics.metric import WORST

_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "mean accuracy over the classes",
    "shifted_accuracy": "accuracy when the shortcut is no help",
    WORST: "accuracy in the worst group",
    "f1": "F1",
    "macro_f1": "mean F1 over the classes",
    "auroc": "the ranking score (AUROC)",
    "bpsn_auc": "the ranking score against false alarms (BPSN AUC)",
    "worst_pair_auc": "the ranking score of the worst pair of groups",
    "fpr": "the rate of false alarms",
    "recall": "the share of positive rows caught",
    "fpr_at_recall": "the rate of false alarms at the old recall",
    "fpr_gap": "the gap between groups in false alarms",
    "fnr_gap": "the gap between groups in missed rows",
    "agreement": "the share of unchanged decisions",
    "flags_kept": "the share of flagged rows that stay flagged",
    "repair_error": "the sum of flips and spoilt decisions",
    "flip_rate": "the share of decisions that an edit flips",
    "probability_shift": "the change in probability that an edit causes",
    "group": "accuracy",
}


def plain_name(metric: str) -> str:
    """A noun phrase that can follow "raises". A task's own metric keeps the words of its key."""
    kind, _, detail = metric.partition("/")
    if not detail:
        return _NAMES.get(kind, kind.replace("_", " "))
    if kind not in _NAMES and detail in _NAMES:
        kind, detail = detail, kind
    return f"{plain_name(kind)} for {detail!r}"


def plain_name_on(split: str, metric: str) -> str:
    """The same, with its split unless that is the ordinary test split."""
    if split != "test":
        return f"{plain_name(metric)} on the {split.replace('_', ' ')} rows"
    return "accuracy on all rows" if metric == "accuracy" else plain_name(metric)
