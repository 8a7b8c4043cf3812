"""Metrics for classes of unequal size, and for the harm to groups.

To add one, write a function from `Scored` to `Estimate`, and list it in `MEASURES`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.metrics.groups import Attribute
from despur.metrics.metric import Metric

_WITHOUT = ("no", "n", "false", "0", "none")


@dataclass(frozen=True)
class Scored:
    labels_n: Integers
    classes_n: Integers
    """Those predicted, with -1 for none."""
    log_odds_nc: Floats
    """Of each class against the rest. It has no columns if only the classes are known."""
    positive: int | None
    attribute: Attribute | None


class Estimate(NamedTuple):
    value: float
    influence_n: Floats
    """For each row, the value less what it would be without that row."""


def balanced_accuracy(scored: Scored) -> Estimate:
    labels_n, right_n = scored.labels_n, scored.classes_n == scored.labels_n
    sizes_c = np.bincount(labels_n)
    recall_c = np.bincount(labels_n, right_n) / np.maximum(sizes_c, 1)
    influence_n = (right_n - recall_c[labels_n]) / np.maximum(sizes_c - 1, 1)[labels_n]
    classes = np.count_nonzero(sizes_c)
    return Estimate(recall_c.sum() / classes, influence_n / classes)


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
    classes = np.count_nonzero(counted_c)
    return Estimate(
        f1_c.sum() / classes, np.where(right_n, if_right_c[labels_n], wrong_n) / classes
    )


def auroc(scored: Scored) -> Estimate | None:
    """With more than two classes, the mean of each one's against the rest."""
    if len(present := np.unique(scored.labels_n)) < 2:
        return None
    own = ((scored.log_odds_nc[:, c], scored.labels_n == c) for c in present)
    return _mean(_auc(scores_n, is_n, ~is_n) for scores_n, is_n in own)


def bpsn_auc(scored: Scored) -> Estimate | None:
    """Negatives that have the attribute, against positives that lack it (Borkan et al. 2019).

    If the attribute isn't a yes or a no, the least over its values.
    """
    attribute = scored.attribute
    if scored.positive is None or attribute is None or not attribute.crossed:
        return None
    positive_n, known_n, found = scored.labels_n == scored.positive, attribute.values_n >= 0, []
    for value, has_n in _masks(attribute).items():
        highs_n, lows_n = positive_n & known_n & ~has_n, ~positive_n & has_n
        if value not in _WITHOUT and highs_n.any() and lows_n.any():
            found.append(_auc(scored.log_odds_nc[:, scored.positive], highs_n, lows_n))
    return min(found, key=_value, default=None)


def error_gap(scored: Scored, *, of_positives: bool) -> Estimate | None:
    """The largest difference between two values of the attribute in one kind of error's rate."""
    if scored.positive is None or scored.attribute is None:
        return None
    among_n = (scored.labels_n == scored.positive) == of_positives
    wrong_n = (scored.classes_n == scored.positive) != of_positives
    cells = (has_n & among_n for has_n in _masks(scored.attribute).values())
    rates = sorted((_share(wrong_n, cell_n) for cell_n in cells if cell_n.any()), key=_value)
    if len(rates) < 2:
        return None
    return Estimate(rates[-1].value - rates[0].value, rates[-1].influence_n - rates[0].influence_n)


@dataclass(frozen=True)
class Measure:
    metric: Metric
    estimate: Callable[[Scored], Estimate | None]
    """None if the split's rows can't have the metric, whatever is predicted."""
    ranks: bool = False
    """Whether it reads `log_odds_nc`."""


MEASURES = (
    Measure(Metric("balanced_accuracy", "higher"), balanced_accuracy),
    Measure(Metric("macro_f1", "higher"), macro_f1),
    Measure(Metric("auroc", "higher"), auroc, ranks=True),
    Measure(Metric("fpr_gap", "lower"), partial(error_gap, of_positives=False)),
    Measure(Metric("fnr_gap", "lower"), partial(error_gap, of_positives=True)),
    Measure(Metric("bpsn_auc", "higher"), bpsn_auc, ranks=True),
)


def log_odds(logits_nc: NDArray[np.floating]) -> Floats:
    """These order rows as probabilities do, but never round to a tie at 0 or 1."""
    finite_n1 = np.isfinite(logits_nc).all(1, keepdims=True)
    x_nc = np.where(finite_n1, logits_nc, 0).astype(np.float64)
    nothing_n1 = np.full((len(x_nc), 1), -np.inf)
    before_nc = np.logaddexp.accumulate(np.hstack([nothing_n1, x_nc[:, :-1]]), 1)
    after_nc = np.logaddexp.accumulate(np.hstack([nothing_n1, x_nc[:, :0:-1]]), 1)[:, ::-1]
    return np.asarray(x_nc - np.logaddexp(before_nc, after_nc))


def _auc(scores_n: Floats, highs_n: NDArray[np.bool_], lows_n: NDArray[np.bool_]) -> Estimate:
    """The chance that one of `highs` outscores one of `lows`, by DeLong's placement values."""

    def share_below(rows_n: NDArray[np.bool_]) -> Floats:
        others = np.sort(scores_n[rows_n])
        twice = others.searchsorted(scores_n, "left") + others.searchsorted(scores_n, "right")
        return twice / (2 * len(others))

    high, low = _share(share_below(lows_n), highs_n), _share(1 - share_below(highs_n), lows_n)
    return Estimate(high.value, high.influence_n + low.influence_n)


def _share(values_n: NDArray[np.bool_] | Floats, rows_n: NDArray[np.bool_]) -> Estimate:
    mean = float(values_n[rows_n].mean())
    return Estimate(mean, rows_n * (values_n - mean) / max(1, rows_n.sum() - 1))


def _mean(estimates: Iterable[Estimate]) -> Estimate:
    count, value, influence_n = 0, 0.0, np.zeros(1)
    for one in estimates:
        count, value, influence_n = count + 1, value + one.value, influence_n + one.influence_n
    return Estimate(value / count, influence_n / count)


def _masks(attribute: Attribute) -> dict[str, NDArray[np.bool_]]:
    everyone = np.arange(len(attribute.values_n))
    return {value: np.isin(everyone, rows) for value, rows in attribute.rows_by_value().items()}


def _value(estimate: Estimate) -> float:
    return estimate.value
