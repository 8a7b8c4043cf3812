"""Decides what a study may claim.

Each metric's tests are corrected over all arms and conditions. The headline is the gate: an arm
that doesn't differ there is `better` or `worse` elsewhere only on overwhelming evidence. So
identical arms get either word, in any row of the table, in at most 5% of studies. The one row
outside the gate is the cost: an arm that gains nothing can still do harm.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from despur.metrics.metric import Direction, Metric, Unit, parts
from despur.stats import intervals
from despur.stats.intervals import CLAIM, LEVEL, Estimate, Scores

OVERWHELMING = 0.001
"""The chance of a false claim that all the metrics outside the gate share between them."""
HARM = 0.01
"""The corrected p at which a loss on the ordinary metric is claimed, whatever the headline says."""
NO_CLAIM = "no claim: runs lost"


@dataclass(frozen=True)
class Row:
    arm: str
    split: str
    role: str
    metric: str
    by_seed: Mapping[int, float]
    estimate: Estimate
    difference: Estimate | None = None
    """From the baseline, paired by seed. Where nearer zero is better, it is that of the sizes."""
    verdict: str | None = None
    p: float | None = None
    p_corrected: float | None = None
    """By Holm's method, over this metric's arms and conditions."""
    win_chance: float | None = None
    """That one more seed, given to both, puts this arm ahead of the baseline on these rows."""
    detectable: float | None = None
    """The least true difference that a study like this one finds four times in five."""
    direction: Direction = "higher"
    unit: Unit = "share"
    lost: int = 0
    """The arm's runs that ended without a score. Its figures are those of the others."""

    @property
    def name(self) -> str:
        return f"{self.split}/{self.metric}"

    @property
    def declared(self) -> Metric:
        return Metric(self.name, self.direction, self.unit)

    @property
    def gain(self) -> float:
        """The difference, signed so that more is better."""
        return self.declared.sign * self.difference.mean if self.difference else 0.0


@dataclass(frozen=True)
class Evidence:
    """What one condition's winners scored."""

    scores: Mapping[str, Mapping[str, Scores]]
    """By SPLIT/METRIC, then by arm."""
    roles: Mapping[str, str]
    settled: Collection[str]
    """The arms whose confirm seeds have all run. Testing as seeds come in would raise the error."""
    ended: Mapping[str, int] = field(default_factory=dict)
    """How many of each arm's runs have ended, well or badly."""
    declared: Mapping[str, Metric] = field(default_factory=dict)
    """A metric that isn't listed is a share of which more is better."""

    def lost(self, name: str, arm: str) -> int:
        scores = self.scores[name].get(arm)
        return max(0, self.ended.get(arm, 0) - (len(scores.by_seed) if scores else 0))


def judge(
    conditions: Sequence[Evidence],
    baseline: str,
    headline: str | None,
    comparisons: int,
    ordinary: str | None = None,
) -> list[list[Row]]:
    """Each condition's rows. `comparisons` is the planned count of other arms × conditions."""
    rows = {
        (number, name, arm): _row(name, arm, evidence, baseline, comparisons)
        for number, evidence in enumerate(conditions)
        for name, by_arm in evidence.scores.items()
        for arm in by_arm
    }
    families: dict[str, dict[tuple[int, str, str], float]] = {}
    for (number, name, arm), row in rows.items():
        if row.p is not None and {arm, baseline} <= set(conditions[number].settled):
            families.setdefault(name, {})[number, name, arm] = row.p
    corrected: dict[tuple[int, str | None, str], float] = {}
    for family in families.values():
        corrected.update(zip(family, intervals.holm([*family.values()], comparisons), strict=True))

    found: list[list[Row]] = [[] for _ in conditions]
    for (number, name, arm), row in rows.items():
        p = corrected.get((number, name, arm))
        passed = corrected.get((number, headline, arm), 1) < CLAIM
        level = CLAIM if passed else OVERWHELMING / max(1, len(families))
        if name == ordinary and row.gain < 0:
            level = max(level, HARM)
        verdict = row.verdict or _verdict(row, proven=p is not None and p < level)
        found[number].append(replace(row, p_corrected=p, verdict=verdict))
    return found


def _row(name: str, arm: str, evidence: Evidence, baseline: str, comparisons: int) -> Row:
    split, metric = parts(name)
    ours, theirs = evidence.scores[name][arm], evidence.scores[name].get(baseline)
    row = Row(arm, split, evidence.roles[split], metric, ours.by_seed, intervals.summary(ours))
    declared = evidence.declared.get(name, Metric(name, "higher"))
    row = replace(
        row, direction=declared.direction, unit=declared.unit, lost=evidence.lost(name, arm)
    )
    if arm == baseline or theirs is None:
        return row
    if declared.direction == "zero":
        ours, theirs = ours.sizes(), theirs.sizes()
    if (difference := intervals.difference(ours, theirs)) is None:
        return row
    # The runs that diverge are no random few, so the others say nothing of the arm.
    if row.lost or evidence.lost(name, baseline):
        return replace(row, difference=difference, verdict=NO_CLAIM)
    chance = intervals.chance_above_zero(difference)
    return replace(
        row,
        difference=difference,
        p=intervals.p_value(difference),
        win_chance=1 - chance if declared.sign < 0 and chance is not None else chance,
        detectable=intervals.detectable(difference, comparisons),
    )


def _verdict(row: Row, *, proven: bool) -> str | None:
    if (difference := row.difference) is None:
        return None
    if row.p is None:
        return "one seed can't tell"
    if row.p == 1 or (row.p >= LEVEL and not difference.flat):
        return "within seed noise" if difference.noise == "seeds" else "within noise"
    return ("" if proven else "looks ") + ("better" if row.gain > 0 else "worse")
