"""What the winners scored, and a row of figures for each arm and metric."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from despur.metrics.metric import Direction, Metric, Unit, parts
from despur.stats import collapsing, contrasts, power
from despur.stats.intervals import Estimate
from despur.stats.leads import Lead, leads_over
from despur.stats.scores import Scores

NO_CLAIM = "no claim: runs lost"
GROUPS_MISSING = "no claim: groups missing"
RANKS_NO_BETTER = "no claim: ranks no better"
NEAR_CHANCE = "no claim: near chance"
WITHIN_NOISE = "within noise"

_FAVOUR, _FAVOUR_WITH_A_WITNESS = 0.8, 0.9
"""The share of the level that dev's best arm has to itself. The rest guards against a wrong order,
which is rarer if a ranking metric has a say in it."""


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
    """For this metric's arms and conditions, and for every time that seeds were added."""
    win_chance: float | None = None
    """That one more seed, given to both, puts this arm ahead of the baseline on these rows."""
    detectable: float | None = None
    """The least true difference that a study like this one finds four times in five."""
    direction: Direction = "higher"
    unit: Unit = "share"
    lost: int = 0
    """The arm's runs that ended without a score. Its figures are those of the others."""
    adjusted: tuple[float, float] | None = None
    """The difference's interval at the verdict's own level, so it holds for the best arm too."""
    sound_mean: float | None = None
    """Of the runs that didn't collapse, if the arm is known to."""
    levels: Sequence[float] = ()
    """For each look, the two-sided p that is enough for a claim on the headline."""

    @property
    def name(self) -> str:
        return f"{self.split}/{self.metric}"

    @property
    def declared(self) -> Metric:
        return Metric(self.name, self.direction, self.unit)

    @property
    def is_undecided(self) -> bool:
        """Whether it lacks a claim only for want of evidence."""
        return self.verdict in (WITHIN_NOISE, "looks better", "looks worse")

    @property
    def is_ahead(self) -> bool:
        return self.verdict in ("better", "looks better")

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
    """The arms that may be tested."""
    ended: Mapping[str, int] = field(default_factory=dict)
    """How many of each arm's runs have ended, well or badly."""
    declared: Mapping[str, Metric] = field(default_factory=dict)
    """A metric that isn't listed is a share of which more is better."""
    tested_seeds: Sequence[range] = ()
    """The seeds of each test so far. Testing as each seed comes in would raise the error."""
    withheld: Collection[str] = ()
    """The metrics that a missing group could change. They get no test."""
    dev_scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By a test SPLIT/METRIC, then by arm: what the winner's search runs say of its dev twin."""
    classes: int = 0

    def lost(self, name: str, arm: str) -> int:
        scores = self.scores[name].get(arm)
        return max(0, self.ended.get(arm, 0) - (len(scores.by_seed) if scores else 0))

    def metric(self, name: str) -> Metric:
        return self.declared.get(name, Metric(name, "higher"))

    def compared(self, name: str, arm: str) -> Scores:
        scores = self.scores[name][arm]
        return scores.sizes() if self.metric(name).direction == "zero" else scores

    def leads(self, name: str, rival: str) -> dict[str, Lead]:
        """Of the arms that may be tested against this one."""
        by_arm = self.scores.get(name, {})
        arms = [arm for arm in by_arm if arm in self.settled and not self.lost(name, arm)]
        if rival not in arms or name in self.withheld:
            return {}
        scores = {arm: self.compared(name, arm) for arm in arms}
        return leads_over(rival, scores, self.tested_seeds or [scores[rival].by_seed])

    def order(self, name: str, witness: str, arms: Sequence[str]) -> tuple[list[str], float]:
        """The order in which to test these arms, and the first one's favour.

        Search runs share neither rows nor seeds with the test, so their scores may decide it. If
        no arm was ahead of the others on dev, dev is no guide.
        """
        known = [twin for twin in {name, witness} if twin in self.dev_scores]
        promise = {
            arm: math.fsum(self.metric(twin).sign * self.dev_scores[twin][arm] for twin in known)
            for arm in self.scores[name]
            if all(arm in self.dev_scores[twin] for twin in known)
        }
        order = sorted(arms, key=lambda arm: -promise.get(arm, -math.inf))
        rivals = [score for arm, score in promise.items() if arm not in arms]
        if not order or promise.get(order[0], -math.inf) <= max(rivals, default=math.inf):
            return list(arms), 0.0
        return order, _FAVOUR_WITH_A_WITNESS if len(known) > 1 else _FAVOUR


def row_of(evidence: Evidence, name: str, arm: str, baseline: str) -> Row:
    """Its figures, and a verdict only if it can have no test."""
    split, metric = parts(name)
    declared, ours = evidence.metric(name), evidence.scores[name][arm]
    sound_mean = None
    if ours.collapses and collapsing.risk_of(ours):
        sound_mean = fmean(v for s, v in ours.by_seed.items() if s not in ours.collapses.seeds)
    row = Row(
        arm,
        split,
        evidence.roles[split],
        metric,
        ours.by_seed,
        _within(contrasts.level(ours), declared.possible),
        direction=declared.direction,
        unit=declared.unit,
        lost=evidence.lost(name, arm),
        sound_mean=sound_mean,
    )
    if arm == baseline or baseline not in evidence.scores[name]:
        return row
    pair = evidence.compared(name, arm), evidence.compared(name, baseline)
    difference, inference = contrasts.contrast(*pair)
    if difference is None:
        return row
    difference = _within(difference, declared.possible_difference)
    if name in evidence.withheld:
        return replace(row, difference=difference, verdict=GROUPS_MISSING)
    # The runs that diverge are no random few, so the others say nothing of the arm.
    if row.lost or evidence.lost(name, baseline):
        return replace(row, difference=difference, verdict=NO_CLAIM)
    chance = power.chance_above_zero(difference)
    return replace(
        row,
        difference=difference,
        p=inference.p if inference else None,
        win_chance=1 - chance if declared.sign < 0 and chance is not None else chance,
    )


def _within(estimate: Estimate, cut: Callable[[float, float], tuple[float, float]]) -> Estimate:
    """With its intervals cut to the values that are possible."""
    if estimate.low is not None and estimate.high is not None:
        low, high = cut(estimate.low, estimate.high)
        estimate = replace(estimate, low=low, high=high)
    if estimate.seed_low is not None and estimate.seed_high is not None:
        low, high = cut(estimate.seed_low, estimate.seed_high)
        estimate = replace(estimate, seed_low=low, seed_high=high)
    return estimate
