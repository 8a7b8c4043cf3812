"""What to call a metric in a sentence, and what it means. Tables, gates and jobs use its key."""

from collections.abc import Iterable

from despur.metrics.measures import BY_NAME
from despur.metrics.metric import WORST

_NAMES = {name: measure.phrase for name, measure in BY_NAME.items()} | {
    "accuracy": "accuracy",
    "shifted_accuracy": "accuracy when the shortcut is no help",
    WORST: "accuracy in the worst group",
    "f1": "F1",
    "repair_error": "the sum of flips and spoilt decisions",
    "flip_rate": "the share of decisions that a listed word flips",
    "probability_shift": "the change in probability that a listed word causes",
    "group": "accuracy",
}
_DEFINITIONS = {name: measure.definition for name, measure in BY_NAME.items()} | {
    WORST: "the lowest accuracy among the groups, in each run",
    "flip_rate": "the share of edits with a listed word that change the decision",
    "probability_shift": "the mean change in probability that an edit with a listed word causes",
    "repair_error": "flip_rate, plus the shares of decisions that a repair spoils",
    "shifted_accuracy": "accuracy with every pairing of shortcut and label counted equally",
}


def defined(metrics: Iterable[str]) -> list[str]:
    """What each metric means, for the reader of a table."""
    return [f"{m} is {_DEFINITIONS[m]}." for m in dict.fromkeys(metrics) if m in _DEFINITIONS]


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
        kind = split.removeprefix("test_").replace("_", " ")
        return f"{plain_name(metric)} on the {kind} rows"
    return "accuracy on all rows" if metric == "accuracy" else plain_name(metric)
