"""What a model's audit finds. `despur audit --model --format json` prints these under `model`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from despur.analysis.model_audit.word_findings import WordAudit
from despur.metrics.groups import Group


@dataclass(frozen=True)
class ScoredGroup:
    """A group with no rows has no figures."""

    group: Group
    accuracy: float | None
    low: float | None
    high: float | None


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
    """Of those tried, the rows in which the model reads one of the words."""
    label: str | None = None
    """The one whose probability falls most without them. None if the rows are too few to test."""
    fall: float = 0.0
    usual_fall: float = 0.0
    flips: float = 0.0
    """The share of the predictions that change."""
    usual_flips: float = 0.0
    p: float = 1.0
    used: bool = False
    on_shifted: Literal["shortcut", "evidence", "open"] | None = None
    """Whether removing them makes the model more or less right on a second file."""


@dataclass(frozen=True)
class Difference:
    """A model's score less an older one's, on the same rows, with its 95% interval."""

    before: float
    difference: float
    low: float
    high: float


@dataclass(frozen=True)
class WorseGroup:
    name: str
    description: str
    before: float
    after: float
    is_harmed: bool
    """Whether the fall is beyond noise, or too large to pass over."""


@dataclass(frozen=True)
class Against:
    name: str
    changed: float
    """The share of all rows whose decision differs."""
    differences: dict[str, Difference]
    worse: Sequence[WorseGroup]
    """Each group whose accuracy fell, and all rows if theirs did. The furthest first."""
    words: WordAudit | None = None


@dataclass(frozen=True)
class ModelAudit:
    name: str
    rows: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    """95%, over the choice of rows."""
    groups: Sequence[ScoredGroup]
    weak_spots: Sequence[WeakSpot] | None = None
    """None if an attribute was named, so that there was no search."""
    reliance: Sequence[Reliance] = ()
    words: WordAudit | None = None
    against: Against | None = None
    notes: Sequence[str] = ()
    command: str = ""
    """The `despur init` or `despur repair` to run next, if these rows allow one."""

    @property
    def has_labels(self) -> bool:
        return "accuracy" in self.metrics or "macro_f1" in self.metrics

    def document(self) -> dict[str, Any]:
        document = asdict(self)
        document["groups"] = [scored.pop("group") | scored for scored in document["groups"]]
        document |= _of_words(self.words)
        if self.against is not None:
            document["against"] |= _of_words(self.against.words)
        attributes = dict.fromkeys(scored.group.attribute for scored in self.groups)
        return document | {"attribute": " and ".join(attributes) or None}


def _of_words(words: WordAudit | None) -> dict[str, Any]:
    return {"words": [], "neutral_words": []} if words is None else words.document()
