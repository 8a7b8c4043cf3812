"""What scores a split: its right answers, its metrics, and each cluster's influence on them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from despur.data.tokens import Integers
from despur.metrics.collapse import Collapse
from despur.metrics.metric import Metric

if TYPE_CHECKING:
    from despur.metrics.classification import Labels

Floats = NDArray[np.float64]

_ROUNDING = 1e-14


class Evaluator(ABC):
    """A split's right answers, and the metrics that are computed from them.

    Every metric is a function of sums over rows. So its value without some rows follows from their
    tallies alone, which is what an interval over the rows' sampling noise needs.
    """

    @abstractmethod
    def declarations(self) -> list[Metric]:
        """Every metric that `from_totals` gives, the main one first."""

    def metrics(self) -> list[str]:
        return [metric.name for metric in self.declarations()]

    @abstractmethod
    def tallies(self, predictions: Any) -> NDArray[Any]:
        """What each row adds to each sum (rows × k)."""

    @abstractmethod
    def from_totals(self, totals: Floats) -> dict[str, Floats]:
        """Each metric, for sums along the last axis. NaN where it has no rows."""

    @abstractmethod
    def right(self, predictions: Any) -> NDArray[np.bool_]:
        """Whether each row is wholly right."""

    @abstractmethod
    def answers(self, labels: Sequence[str]) -> list[str]:
        """Each row's right answer as text, given the task's labels."""

    @abstractmethod
    def written(self, predictions: Any, labels: Sequence[str]) -> list[str]:
        """Each row's prediction as text."""

    @abstractmethod
    def content(self) -> bytes:
        """The answers, for the split's fingerprint."""

    def class_labels(self) -> "Labels | None":
        """Each row's class and groups, which terms go by. None if a row has no class."""
        return None

    def with_untouched(self, predictions: NDArray[Any]) -> Self:
        """With the metrics that compare with the untouched model, given its predictions."""
        return self

    def with_edited(self, predictions: NDArray[Any], *, untouched: bool = False) -> Self:
        """With the metrics of its edited rows, given the run's or the untouched model's logits."""
        return self

    def strata(self) -> Integers | None:
        """Each row's group, if the split's design fixes how many rows each group has."""
        return None

    def fewest_clusters(self, clusters: Integers | None) -> dict[str, int]:
        """For a share of rows, the clusters in the smallest set of rows that it rests on."""
        return {}

    def collapse(self, predictions: Any) -> Collapse | None:
        """How the predictions show that the model learnt nothing. None if this split can't tell."""
        return None

    def score(self, predictions: Any) -> dict[str, float]:
        totals = self.tallies(predictions).sum(0, dtype=np.float64)
        return {name: float(value) for name, value in self.from_totals(totals).items()}

    def score_of(self, predictions: Any, name: str) -> float | None:
        """One metric, for a caller that tries many predictions. None if they don't give it."""
        return self.score(predictions).get(name)

    def checked_score(self, predictions: Any) -> dict[str, float]:
        """A share's interval is cut at 0 and 1, which would be wrong for a value beyond them."""
        scores = self.score(predictions)
        for metric in self.declarations():
            low, high = metric.possible(value := scores.get(metric.name, 0), value)
            if low > high + _ROUNDING:
                raise ValueError(
                    f"the metric {metric.name} is {value:.3g}, outside 0 to 1; declare it with "
                    'unit="number"'
                )
        return scores

    def influence(self, predictions: Any, clusters: Integers | None) -> dict[str, Floats]:
        """For each cluster, in order of number: each metric less its value without that cluster.

        The rest of a stratum makes up for the rows that it loses, since its size is no chance.
        """
        tallies, strata = self.tallies(predictions), self.strata()
        with np.errstate(divide="ignore", invalid="ignore"):
            if strata is None:
                rests = _without_each(tallies, clusters)
            else:
                rests = np.zeros(1)
                for stratum in np.unique(strata):
                    is_in_n1 = strata[:, None] == stratum
                    make_up = is_in_n1.sum() / _without_each(is_in_n1, clusters)
                    rests = rests + _without_each(tallies * is_in_n1, clusters) * make_up
            whole = self.from_totals(tallies.sum(0, dtype=np.float64))
            changes = {name: whole[name] - rest for name, rest in self.from_totals(rests).items()}
        # A metric rests on the clusters that change it, and rounding must not add to those.
        return {name: np.where(abs(c) < _ROUNDING, 0, c) for name, c in changes.items()}


def _without_each(tallies: NDArray[Any], clusters: Integers | None) -> Floats:
    """The sums over the rows, with each cluster left out in turn (clusters × k)."""
    if clusters is not None:
        order = np.argsort(clusters, kind="stable")
        starts = np.unique(clusters[order], return_index=True)[1]
        tallies = np.add.reduceat(tallies[order], starts, dtype=np.float64)
    return np.asarray(tallies.sum(0, dtype=np.float64) - tallies)
