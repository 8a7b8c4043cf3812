"""What a section reads, and what it may be made of. All text is plain: the template escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from despur.conclusions.comparison import Comparison, ConditionResult, compare
from despur.conclusions.status import StudyStatus, study_status
from despur.reports.analyses.training_curves import Curves, training_curves
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import Pen, pens
from despur.reports.sharing import Redaction
from despur.reports.tables.formats import TextTable
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class Study:
    store: Store
    comparison: Comparison
    study_status: StudyStatus
    logged: Mapping[SearchKey, Curves]
    pens: Mapping[str, Pen]
    redaction: Redaction | None
    """None if the user has asked for a page with rows and paths."""

    @classmethod
    def read(cls, store: Store, *, examples: bool = False) -> "Study":
        logged = {key: runs for key in store.search_keys() if (runs := training_curves(store, key))}
        comparison = compare(store, detail=True)
        redaction = None if examples else Redaction.of_study(store)
        arms = pens(store.manifest.budgets)
        return cls(store, comparison, study_status(store), logged, arms, redaction)

    @property
    def shows_examples(self) -> bool:
        return self.redaction is None


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Heading:
    text: str
    pen: Pen | None = None


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str
    download: str | None = None
    """The name under which a reader may save it."""


@dataclass(frozen=True)
class Figures:
    """Panels side by side, under one key."""

    panels: Mapping[tuple[str, ...], Panel]
    """By the words of each one's file name."""
    caption: str = ""
    large: bool = False
    wide: bool = False
    """One panel, across the page."""


def opening_chart(panel: Panel, caption: str) -> Figures:
    return Figures({("before-and-after",): panel}, caption, wide=True)


@dataclass(frozen=True)
class Picture:
    """A figure that was drawn earlier."""

    title: str
    svg: bytes
    caption: str


@dataclass(frozen=True)
class Example:
    texts: Sequence[str]
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Examples:
    title: str
    rows: Sequence[Example]


@dataclass(frozen=True)
class Folded:
    title: str
    parts: Sequence["Part"]
    open: bool = False


Part = Text | Heading | Notes | Code | Figures | Picture | Examples | TextTable | Folded


@dataclass(frozen=True)
class Section:
    name: str
    """For the list of contents, the anchor and the figures' file names."""
    title: str
    parts: Sequence[Part] = field(default_factory=list)


def by_condition(study: Study, parts: Callable[[ConditionResult], list[Part]]) -> list[Part]:
    """Several conditions are folded. Of more than two, only the last starts open."""
    conditions = study.comparison.conditions
    sections = [
        (condition.name, section) for condition in conditions if (section := parts(condition))
    ]
    if len(conditions) == 1:
        return [part for _, section in sections for part in section]
    return [
        Folded(name, section, len(sections) < 3 or name == sections[-1][0])
        for name, section in sections
    ]
