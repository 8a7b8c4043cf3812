"""What a study's answer is made from, and which metrics it speaks of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from despur.conclusions.rows import Row
from despur.metrics.groups import Group
from despur.metrics.metric import parts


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
    controls: Sequence[str] = ()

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


def ordinary_metric(names: Sequence[str], roles: Mapping[str, str], role: str) -> str | None:
    """The first metric of the split that is named for its role, or else of the first such split."""
    candidates = [name for name in names if roles[parts(name)[0]] == role]
    named_so = [name for name in candidates if parts(name)[0] == role]
    return next(iter(named_so or candidates), None)


def headline_metric(
    named: str | None, select: str, names: Sequence[str], roles: Mapping[str, str]
) -> str | None:
    """The one that the job or its task names; or else the test metric that answers to `select`.

    The choice reads names, and never a score.
    """
    if named or not names:
        return named
    tests = [name for name in names if roles[parts(name)[0]] == "test"]
    if not tests:
        return select
    split, metric = parts(select)
    if (twin := f"{split.replace('dev', 'test')}/{metric}") in tests:
        return twin
    if select == ordinary_metric(names, roles, "dev"):
        return ordinary_metric(names, roles, "test")
    # Tasks list their ordinary splits first, and their challenge sets after them.
    last = parts(tests[-1])[0]
    if (same := f"{last}/{metric}") in tests:
        return same
    return next(name for name in tests if parts(name)[0] == last)
