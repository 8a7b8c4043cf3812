"""What a study's answer is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from despur.conclusions.rows import Row
from despur.metrics.groups import Group


@dataclass(frozen=True)
class Question:
    baseline: str
    headline: str | None
    ordinary: str | None = None
    """The SPLIT/METRIC that the cost is read from."""
    confirmed: bool = True
    on_dev: bool = False
    """Whether the headline also chose the configs."""


@dataclass(frozen=True)
class Remarks:
    """What went wrong on the way, as clauses."""

    grave: Sequence[str] = ()
    """These come before all else that qualifies an answer."""
    minor: Sequence[str] = ()
    may_be_seen: bool = False
    complete: bool = True


@dataclass(frozen=True)
class Findings:
    """Those of one condition."""

    name: str
    rows: Sequence[Row]
    against_control: Sequence[Row] = ()
    groups: Sequence[Group] = ()
    """Those of the headline's split."""
    split_rows: int = 0
    """How many rows that split has."""
    classes: int = 0
    fitted_on_dev: Mapping[str, int] = field(default_factory=dict)
    """The arms whose last layer is fitted on dev, with its count of rows."""

    def of(self, arm: str, split: str) -> list[Row]:
        return [row for row in self.rows if (row.arm, row.split) == (arm, split)]

    def row(self, arm: str, name: str | None) -> Row | None:
        return next((row for row in self.rows if (row.arm, row.name) == (arm, name)), None)

    def lead_over_controls(self, row: Row) -> Row | None:
        """The same arm and metric, against the controls."""
        leads = (r for r in self.against_control if (r.arm, r.name) == (row.arm, row.name))
        return next(leads, None)

    def beats_controls_on(self, arm: str) -> list[str]:
        return [r.name for r in self.against_control if r.arm == arm and r.verdict == "better"]
