"""What a model's audit finds. `despur audit --model --format json` prints these under `model`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Group:
    name: str
    rows: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class WeakSpot:
    """Rows of one label on which the model errs more. The figures are of held-out rows."""

    name: str
    words: tuple[str, ...]
    label: str
    rows: int
    error_rate: float
    usual_rate: float
    """On that label's other rows."""
    p: float
    """Corrected for all that were tested."""
    column: str | None = None
    """The file's own column, if the rows are those with one of its values."""


@dataclass(frozen=True)
class Reliance:
    """What removing some words does, against removing others of like frequency from those rows."""

    words: tuple[str, ...]
    rows: int
    label: str
    """The one whose probability falls most without them."""
    fall: float
    usual_fall: float
    flips: float
    """The share of the predictions that change."""
    usual_flips: float
    p: float
    used: bool
    on_shifted: Literal["shortcut", "evidence", "open"] | None = None
    """Whether removing them makes the model more or less right on a second file."""


@dataclass(frozen=True)
class ModelAudit:
    name: str
    rows: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    """95%, over the choice of rows."""
    attribute: str | None
    groups: list[Group]
    weak_spots: list[WeakSpot] | None
    """None if an attribute was named, so that there was no search."""
    reliance: list[Reliance]
    notes: list[str]
    command: str = ""
    """The `despur init` that would start a repair."""
