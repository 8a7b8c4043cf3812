"""A metric as its task declares it. A study names one SPLIT/METRIC."""

from dataclasses import dataclass
from typing import Literal

Direction = Literal["higher", "lower", "zero"]
Unit = Literal["share", "number"]

WORST = "worst_group_accuracy"


@dataclass(frozen=True)
class Metric:
    name: str
    direction: Direction
    """Which values are better: the higher, the lower, or those nearer zero."""
    unit: Unit = "share"
    """A share is shown in percent. It lies from 0 to 1, or from -1 if it is best at zero."""

    @property
    def is_share(self) -> bool:
        return self.unit == "share"

    @property
    def sign(self) -> int:
        """Times a value, or times its size if zero is best, this gives a score: more is better."""
        return 1 if self.direction == "higher" else -1

    def size(self, value: float) -> float:
        """The value as runs are compared. Errors on opposite sides of zero mustn't cancel."""
        return abs(value) if self.direction == "zero" else value

    def possible(self, low: float, high: float) -> tuple[float, float]:
        """The ends of an interval, cut to what the metric can be."""
        bounded = self.is_share and self.direction != "zero"
        return (max(0.0, low), min(1.0, high)) if bounded else (low, high)

    def possible_difference(self, low: float, high: float) -> tuple[float, float]:
        return (max(-1.0, low), min(1.0, high)) if self.is_share else (low, high)

    def shown(self, value: float, sign: str = "") -> str:
        """`sign` is "+" for a difference."""
        # A score that rounds to zero loses its minus. A difference keeps it, to show its side.
        sign = sign or "z"
        return f"{100 * value:{sign}.1f}" if self.is_share else f"{value:{sign}.3f}"

    def score(self, value: float) -> str:
        return self.shown(value) + ("%" if self.is_share else "")

    def amount(self, difference: float, sign: str = "") -> str:
        return self.shown(difference, sign) + (" points" if self.is_share else "")


def is_detail(metric: str) -> bool:
    """A name with a slash, such as `group/women`, is shown only on request."""
    return "/" in metric


def label(split: str, metric: str) -> str:
    return split if metric == "accuracy" else f"{split}/{metric}"


def parts(name: str) -> tuple[str, str]:
    """The split and the metric of a SPLIT/METRIC."""
    split, _, metric = name.partition("/")
    return split, metric
