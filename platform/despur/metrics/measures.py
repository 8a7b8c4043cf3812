"""The metrics of a classification split, beyond its accuracy on sets of rows.

To add one:
1. Write a function from `Scored` to `Estimate`. It is also called on all-zero logits, to learn
   whether a split has the metric. So return None only because of the split's rows, never because of
   what is predicted.
2. List it in `MEASURES`, from which gates, verdicts and tables take all that they know of it. If
   the value can leave 0 to 1, give its `Metric` `unit="number"`.
3. Describe it in docs/groups.md, and add its reference value to tests/metrics/test_measures.py.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.attribute import NO_VALUE, Attribute
from despur.metrics.evaluator import Floats
from despur.metrics.groups import WORST_PAIR, Group, Groups, pairs, per_attribute, value_metric
from despur.metrics.metric import WORST, Metric

Mask = NDArray[np.bool_]

_MOST_PAIRS = 150
"""Each pair of groups is scored and stored, so with more there is no `worst_pair_auc`."""


@dataclass(frozen=True)
class Scored:
    labels_n: Integers
    classes_n: Integers
    """Those predicted, with -1 for none."""
    log_odds_nc: Floats
    """Of each class against the rest. It has no columns if only the classes are known."""
    positive: int | None
    groups: Groups | None
    untouched_n: Integers | None = None
    """The classes that the untouched model predicts."""
    unlisted_n: Mask | None = None
    """The rows on which a repair should change nothing, if that isn't all of them."""

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.groups.attributes if self.groups else ()


class Estimate(NamedTuple):
    value: float
    influence_n: Floats
    """For each row, the value less what it would be without that row."""
    fewest_n: Mask
    """The smallest set of rows that it rests on. If they all happen to agree, the influence is
    zero, and only their number says how far off the value may be."""


def balanced_accuracy(scored: Scored) -> Estimate:
    labels_n, right_n = scored.labels_n, scored.classes_n == scored.labels_n
    sizes_c = np.bincount(labels_n)
    recall_c = np.bincount(labels_n, right_n) / np.maximum(sizes_c, 1)
    influence_n = (right_n - recall_c[labels_n]) / np.maximum(sizes_c - 1, 1)[labels_n]
    classes = np.count_nonzero(sizes_c)
    return Estimate(recall_c.sum() / classes, influence_n / classes, _as_many_of_each(labels_n))


def macro_f1(scored: Scored) -> Estimate:
    """Over the classes that some row has or is given."""
    labels_n, said_n = scored.labels_n, scored.classes_n
    right_n = said_n == labels_n
    counted_c = np.bincount(np.concatenate([labels_n, said_n[said_n >= 0]]))
    hits_c = 2 * np.bincount(labels_n, right_n, len(counted_c))
    f1_c = hits_c / np.maximum(counted_c, 1)
    # A right row counts twice in its class. A wrong one counts once there, and once in another.
    if_right_c = f1_c - (hits_c - 2) / np.maximum(counted_c - 2, 1)
    if_wrong_c = f1_c - hits_c / np.maximum(counted_c - 1, 1)
    wrong_n = if_wrong_c[labels_n] + if_wrong_c[said_n] * (said_n >= 0)
    influence_n = np.where(right_n, if_right_c[labels_n], wrong_n)
    classes = np.count_nonzero(counted_c)
    return Estimate(f1_c.sum() / classes, influence_n / classes, _as_many_of_each(labels_n))


def _as_many_of_each(labels_n: Integers) -> Mask:
    """In a mean over classes, a row of the rarest weighs as one of this many rows would."""
    classes, sizes = np.unique(labels_n, return_counts=True)
    kept_n = np.zeros(len(labels_n), bool)
    for label in classes:
        kept_n[np.flatnonzero(labels_n == label)[: sizes.min()]] = True
    return kept_n


def auroc(scored: Scored) -> Estimate | None:
    """With more than two classes, the mean of each one's against the rest."""
    if len(present := np.unique(scored.labels_n)) < 2:
        return None
    value, influence_n = 0.0, np.zeros(len(scored.labels_n))
    for label in present:
        is_n = scored.labels_n == label
        one = _auc(scored.log_odds_nc[:, label], is_n, ~is_n)
        value, influence_n = value + one.value, influence_n + one.influence_n
    fewest_n = one.fewest_n if len(present) == 2 else _everyone(scored)
    return Estimate(value / len(present), influence_n / len(present), fewest_n)


def fpr_at_recall(scored: Scored) -> Estimate | None:
    """The false positive rate at the highest threshold that gives the untouched model's recall.

    The positive rows set that threshold. Their influence is that on the two models' difference in
    recall, times the slope of the ROC curve there.
    """
    positive_n = scored.labels_n == scored.positive
    if scored.untouched_n is None or positive_n.all() or not positive_n.any():
        return None
    scores_n = scored.log_odds_nc[:, scored.positive]
    caught_n = scored.untouched_n == scored.positive
    thresholds = np.append(np.inf, np.sort(scores_n[positive_n])[::-1])

    def rate(caught: int) -> Estimate:
        return share(scores_n >= thresholds[caught], ~positive_n)

    caught, positives = int((caught_n & positive_n).sum()), len(thresholds) - 1
    reach = math.ceil(math.sqrt(positives))
    fewer, more = max(0, caught - reach), min(positives, caught + reach)
    slope = (rate(more).value - rate(fewer).value) * positives / (more - fewer)
    lag = share(caught_n.astype(float) - (scores_n >= thresholds[caught]), positive_n)
    return rate(caught)._replace(influence_n=rate(caught).influence_n + slope * lag.influence_n)


def agreement(scored: Scored) -> Estimate | None:
    among_n = _everyone(scored) if scored.unlisted_n is None else scored.unlisted_n
    if scored.untouched_n is None or not among_n.any():
        return None
    return share(scored.classes_n == scored.untouched_n, among_n)


def flags_kept(scored: Scored) -> Estimate | None:
    """If the untouched model flags nothing, nothing is lost."""
    if scored.untouched_n is None:
        return None
    if not (flagged_n := scored.untouched_n == scored.positive).any():
        return share(_everyone(scored), _everyone(scored))
    return share(scored.classes_n == scored.positive, flagged_n)


def error_gap(scored: Scored, attribute: Attribute, *, of_positives: bool) -> Estimate | None:
    """The largest difference between two values of the attribute in one kind of error's rate."""
    wrong_n = (scored.classes_n == scored.positive) != of_positives
    cells = _cells(scored, attribute, of_positives=of_positives).values()
    rates = sorted((share(wrong_n, cell_n) for cell_n in cells), key=_value)
    if len(rates) < 2:
        return None
    low, high = rates[0], rates[-1]
    fewest_n = min(cells, key=np.count_nonzero)
    return Estimate(high.value - low.value, high.influence_n - low.influence_n, fewest_n)


def bpsn_by_value(scored: Scored, attribute: Attribute) -> dict[str, Estimate]:
    """Negatives that have the value, against positives that lack it (Borkan et al. 2019)."""
    if not attribute.crossed:
        return {}
    rows_by_value, estimates = attribute.rows_by_value(), {}
    for value, negatives_n in _cells(scored, attribute, of_positives=False).items():
        others_n = scored.labels_n == scored.positive
        others_n[rows_by_value[value]] = False
        if value not in (attribute.reference, NO_VALUE) and others_n.any():
            estimates[value] = _auc(scored.log_odds_nc[:, scored.positive], others_n, negatives_n)
    return estimates


def bpsn_auc(scored: Scored, attribute: Attribute) -> Estimate | None:
    """If the attribute isn't a yes or a no, the least over its values."""
    by_value = bpsn_by_value(scored, attribute)
    return _least(by_value.values()) if by_value else None


@dataclass(frozen=True)
class Measure(ABC):
    """All that the rest of despur knows of a metric."""

    metric: Metric
    phrase: str
    """What a sentence calls it. It must be able to follow "raises"."""
    definition: str
    _: KW_ONLY
    reads: Literal["every label", "positives", "negatives", "no label"] = "every label"
    """Which groups it reads. While one of those is missing, no gate on it passes."""
    ranks: bool = False
    """Whether it reads `log_odds_nc`."""
    compares: bool = False
    """Whether it reads `untouched_n`."""
    needs_positive: bool = False

    of_groups: ClassVar[bool] = False
    """Whether it sets groups against each other. A missing one then withholds a verdict too."""

    @abstractmethod
    def estimates(self, scored: Scored) -> Iterator[tuple[Metric, Estimate]]:
        """Nothing if the split's rows can't have the metric, whatever is predicted."""

    def reads_group(self, group: Group) -> bool:
        if self.reads in ("positives", "negatives"):
            return group.is_positive in (None, self.reads == "positives")
        return self.reads == "every label"


@dataclass(frozen=True)
class SplitMeasure(Measure):
    """One figure for all the rows."""

    estimate: Callable[[Scored], Estimate | None]

    def estimates(self, scored: Scored) -> Iterator[tuple[Metric, Estimate]]:
        if estimate := self.estimate(scored):
            yield self.metric, estimate


class FlagRate(Measure):
    """The share of the rows it reads that are predicted positive, in all and for each value."""

    def estimates(self, scored: Scored) -> Iterator[tuple[Metric, Estimate]]:
        of_positives, flagged_n = self.reads == "positives", scored.classes_n == scored.positive
        among_n = (scored.labels_n == scored.positive) == of_positives
        if among_n.any():
            yield self.metric, share(flagged_n, among_n)
        several = len(scored.attributes) > 1
        for attribute in scored.attributes:
            for value, cell_n in _cells(scored, attribute, of_positives=of_positives).items():
                name = value_metric(self.metric.name, attribute.name, value, several)
                yield replace(self.metric, name=name), share(flagged_n, cell_n)


@dataclass(frozen=True)
class AttributeMeasure(Measure):
    """It stays within one attribute. Of several, the worst counts, and each has its own too."""

    estimate: Callable[[Scored, Attribute], Estimate | None]

    of_groups = True

    def estimates(self, scored: Scored) -> Iterator[tuple[Metric, Estimate]]:
        by_name = {a.name: one for a in scored.attributes if (one := self.estimate(scored, a))}
        if by_name:
            yield self.metric, min(by_name.values(), key=lambda one: self.metric.sign * one.value)
        if len(scored.attributes) > 1:
            for name, estimate in by_name.items():
                yield replace(self.metric, name=f"{self.metric.name}/{name}"), estimate


class Bpsn(AttributeMeasure):
    """Each value's is a metric too, since the interval of their least needs them."""

    def estimates(self, scored: Scored) -> Iterator[tuple[Metric, Estimate]]:
        yield from super().estimates(scored)
        for attribute in scored.attributes:
            for value, estimate in bpsn_by_value(scored, attribute).items():
                name = value_metric("bpsn", attribute.name, value, len(scored.attributes) > 1)
                yield replace(self.metric, name=name), estimate


class WorstPair(Measure):
    """The least AUROC between a positive group and a negative one, and each pair's own."""

    of_groups = True

    def estimates(self, scored: Scored) -> Iterator[tuple[Metric, Estimate]]:
        if scored.groups is None or not 0 < len(by_name := pairs([*scored.groups])) <= _MOST_PAIRS:
            return
        members, rows = scored.groups.members, len(scored.labels_n)
        estimates = {}
        for name, (high, low) in by_name.items():
            scores_n = scored.log_odds_nc[:, scored.labels_n[members[high][0]]]
            estimates[name] = _auc(scores_n, _mask(members[high], rows), _mask(members[low], rows))
        for name, among in per_attribute(self.metric.name, [*scored.groups]).items():
            if of_metric := [estimates[pair] for pair in pairs(among)]:
                yield replace(self.metric, name=name), _least(of_metric)
        for name, estimate in estimates.items():
            yield replace(self.metric, name=name), estimate


MEASURES = (
    SplitMeasure(
        Metric("balanced_accuracy", "higher"),
        "mean accuracy over the classes",
        "the mean of the classes' accuracies",
        balanced_accuracy,
    ),
    SplitMeasure(
        Metric("macro_f1", "higher"),
        "mean F1 over the classes",
        "the mean of the classes' F1",
        macro_f1,
    ),
    SplitMeasure(
        Metric("auroc", "higher"),
        "the ranking score (AUROC)",
        "the chance that a row of a class outscores a row of another, at any threshold",
        auroc,
        ranks=True,
    ),
    FlagRate(
        Metric("fpr", "lower"),
        "the rate of false alarms",
        "the share of the negative rows that are flagged as positive",
        reads="negatives",
        needs_positive=True,
    ),
    FlagRate(
        Metric("recall", "higher"),
        "the share of positive rows caught",
        "the share of the positive rows that are flagged",
        reads="positives",
        needs_positive=True,
    ),
    SplitMeasure(
        Metric("fpr_at_recall", "lower"),
        "the rate of false alarms at the old recall",
        "the false positive rate at whatever threshold gives the untouched model's recall",
        fpr_at_recall,
        ranks=True,
        compares=True,
        needs_positive=True,
    ),
    SplitMeasure(
        Metric("agreement", "higher"),
        "the share of unchanged decisions",
        "the share of the decisions that equal the untouched model's",
        agreement,
        reads="no label",
        compares=True,
    ),
    SplitMeasure(
        Metric("flags_kept", "higher"),
        "the share of flagged rows that stay flagged",
        "the share of the rows that the untouched model flags which are still flagged",
        flags_kept,
        reads="no label",
        compares=True,
        needs_positive=True,
    ),
    AttributeMeasure(
        Metric("fpr_gap", "lower"),
        "the gap between groups in false alarms",
        "the largest difference in false positive rate between values of the attribute",
        partial(error_gap, of_positives=False),
        reads="negatives",
        needs_positive=True,
    ),
    AttributeMeasure(
        Metric("fnr_gap", "lower"),
        "the gap between groups in missed rows",
        "the largest difference in false negative rate between values of the attribute",
        partial(error_gap, of_positives=True),
        reads="positives",
        needs_positive=True,
    ),
    Bpsn(
        Metric("bpsn_auc", "higher"),
        "the ranking score against false alarms (BPSN AUC)",
        "the chance that a positive without the attribute outscores a negative with it",
        bpsn_auc,
        ranks=True,
        needs_positive=True,
    ),
    WorstPair(
        Metric(WORST_PAIR, "higher"),
        "the ranking score of the worst pair of groups",
        "the lowest chance that a row of a positive group outscores a row of a negative group",
        ranks=True,
    ),
)

BY_NAME = {measure.metric.name: measure for measure in MEASURES}

ON_REQUEST = {name for name, measure in BY_NAME.items() if measure.reads != "no label"}
"""A study's short table shows one of these only if it is the headline."""

OF_GROUPS = (WORST, *(name for name, measure in BY_NAME.items() if measure.of_groups))
"""The metrics that need an attribute."""


def measures_for(name: str | None) -> list[Measure]:
    """The one that gives this metric, or all of them."""
    kind = (name or "").partition("/")[0]
    kind = {"bpsn": "bpsn_auc", "auc": WORST_PAIR}.get(kind, kind)
    return [measure for measure in MEASURES if name is None or measure.metric.name == kind]


def withheld(groups: Sequence[Group]) -> dict[str, list[Group]]:
    """The metrics of groups that a missing group could change, each with those groups."""
    missing: dict[str, list[Group]] = {}
    for kind in OF_GROUPS:
        for metric, among in per_attribute(kind, groups).items():
            for group in among:
                if group.is_missing and (kind == WORST or BY_NAME[kind].reads_group(group)):
                    missing.setdefault(metric, []).append(group)
    return missing


def totals_of(group: Group, several: bool) -> Iterator[str]:
    """The metrics that add up this group's rows. `several` is whether there are more attributes."""
    yield from (group.metric, "accuracy")
    for name, measure in BY_NAME.items():
        if measure.reads_group(group) and not measure.of_groups:
            yield name
            if isinstance(measure, FlagRate):
                yield value_metric(name, group.attribute, group.value, several)


def log_odds(logits_nc: NDArray[np.floating]) -> Floats:
    """These order rows as probabilities do, but never round to a tie at 0 or 1."""
    finite_n1 = np.isfinite(logits_nc).all(1, keepdims=True)
    x_nc = np.where(finite_n1, logits_nc, 0).astype(np.float64)
    nothing_n1 = np.full((len(x_nc), 1), -np.inf)
    before_nc = np.logaddexp.accumulate(np.hstack([nothing_n1, x_nc[:, :-1]]), 1)
    after_nc = np.logaddexp.accumulate(np.hstack([nothing_n1, x_nc[:, :0:-1]]), 1)[:, ::-1]
    return np.asarray(x_nc - np.logaddexp(before_nc, after_nc))


def _cells(scored: Scored, attribute: Attribute, *, of_positives: bool) -> dict[str, Mask]:
    """Each value's positive rows, or its negative ones, unless their groups are set aside."""
    assert scored.groups is not None
    among_n = (scored.labels_n == scored.positive) == of_positives
    counted = {
        group.value
        for group, rows in scored.groups.members.items()
        if group.attribute == attribute.name and group.counts and among_n[rows].any()
    }
    return {
        value: among_n & _mask(rows, len(among_n))
        for value, rows in attribute.rows_by_value().items()
        if value in counted
    }


def _auc(scores_n: Floats, highs_n: Mask, lows_n: Mask) -> Estimate:
    """The chance that one of `highs` outscores one of `lows`, by DeLong's placement values."""
    highs, lows = scores_n[highs_n], scores_n[lows_n]
    high_places, low_places = _share_below(highs, lows), 1 - _share_below(lows, highs)
    value, influence_n = float(high_places.mean()), np.zeros(len(scores_n))
    influence_n[highs_n] = (high_places - value) / max(1, len(highs) - 1)
    influence_n[lows_n] = (low_places - value) / max(1, len(lows) - 1)
    return Estimate(value, influence_n, highs_n if len(highs) <= len(lows) else lows_n)


def _share_below(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of the others that are under it. A tie counts half."""
    others = np.sort(others)
    twice = others.searchsorted(scores, "left") + others.searchsorted(scores, "right")
    return twice / (2 * len(others))


def _least(estimates: Collection[Estimate]) -> Estimate:
    fewest_n = min((one.fewest_n for one in estimates), key=np.count_nonzero)
    return min(estimates, key=_value)._replace(fewest_n=fewest_n)


def _mask(rows: Integers, size: int) -> Mask:
    mask_n = np.zeros(size, dtype=bool)
    mask_n[rows] = True
    return mask_n


def share(values_n: Mask | Floats, rows_n: Mask) -> Estimate:
    mean = float(values_n[rows_n].mean())
    return Estimate(mean, rows_n * (values_n - mean) / max(1, rows_n.sum() - 1), rows_n)


def _everyone(scored: Scored) -> Mask:
    return np.ones(len(scored.labels_n), dtype=bool)


def _value(estimate: Estimate) -> float:
    return estimate.value
