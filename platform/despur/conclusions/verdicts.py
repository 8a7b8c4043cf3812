"""Decides what a study may claim.

Identical arms get `better` or `worse`, in any row of the table, in at most 5% of studies. That 5%
is divided between the headline, a loss on the ordinary metric, and all the other metrics. An arm
that differs on the headline has each of its other rows tested like the headline. Each share is
spread over all arms and conditions, and over the times at which seeds were added.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from despur.metrics.metric import Direction, Metric, Unit, parts
from despur.stats import collapsing, contrasts, intervals, pooling, power
from despur.stats.intervals import LEVEL, Estimate, Inference
from despur.stats.multiplicity import holm, shares_of_level
from despur.stats.scores import Scores

HEADLINE, HARM, OTHERS = 0.04, 0.009, 0.001
NO_CLAIM = "no claim: runs lost"
GROUPS_MISSING = "no claim: groups missing"
WITHIN_NOISE = "within noise"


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
    level: float | None = None
    """The uncorrected p that would be enough for a claim, were this metric the headline."""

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
    """The arms that may be tested."""
    ended: Mapping[str, int] = field(default_factory=dict)
    """How many of each arm's runs have ended, well or badly."""
    declared: Mapping[str, Metric] = field(default_factory=dict)
    """A metric that isn't listed is a share of which more is better."""
    tested_seeds: Sequence[range] = ()
    """The seeds of each test so far. Testing as each seed comes in would raise the error."""
    withheld: Collection[str] = ()
    """The metrics that a missing group could change. They get no test."""

    def lost(self, name: str, arm: str) -> int:
        scores = self.scores[name].get(arm)
        return max(0, self.ended.get(arm, 0) - (len(scores.by_seed) if scores else 0))

    def metric(self, name: str) -> Metric:
        return self.declared.get(name, Metric(name, "higher"))

    def compared(self, name: str, arm: str) -> Scores:
        scores = self.scores[name][arm]
        return scores.sizes() if self.metric(name).direction == "zero" else scores


class _Tested(NamedTuple):
    p: float
    """Corrected for the interim tests, and still to be corrected by Holm's method."""
    own_p: float
    """Wholly corrected. It is 0 unless `p` is from the pooled test."""
    adjusted: tuple[float, float]
    level: float
    """The uncorrected p that a claim on the headline needs at the last look."""


def judge(
    conditions: Sequence[Evidence],
    baseline: str,
    headline: str | None,
    comparisons: int,
    ordinary: str | None = None,
) -> list[list[Row]]:
    """Each condition's rows. `comparisons` is the planned count of other arms × conditions."""
    families: dict[str | None, dict[tuple[int, str], _Tested]] = {}
    for number, evidence in enumerate(conditions):
        for name in evidence.scores:
            for arm, test in _tests(evidence, name, baseline, max(1, comparisons)).items():
                families.setdefault(name, {})[number, arm] = test
    corrected = {
        (name, *key): min(1.0, max(p, family[key].own_p))
        for name, family in families.items()
        for key, p in zip(family, holm([t.p for t in family.values()], comparisons), strict=True)
    }

    def judged(number: int, name: str, arm: str) -> Row:
        row = _row(name, arm, conditions[number], baseline)
        if (p := corrected.get((name, number, arm))) is None or row.difference is None:
            return replace(row, verdict=row.verdict or _verdict(row, proven=False))
        test, passed = families[name][number, arm], corrected.get((headline, number, arm), 1)
        level = HEADLINE if passed < HEADLINE else OTHERS / len(families)
        if name == ordinary and row.gain < 0:
            level = max(level, HARM)
        low, high = test.adjusted
        # Holm's later steps prove a sign, and nothing of the size (Strassburger and Bretz 2008).
        if (verdict := _verdict(row, proven=p < level)) in ("better", "worse"):
            low, high = (max(0, low), high) if row.difference.mean > 0 else (low, min(0, high))
        detectable = power.detectable(row.difference, test.level)
        adjusted = row.declared.possible_difference(low, high)
        return replace(
            row,
            verdict=verdict,
            p_corrected=p,
            adjusted=adjusted,
            detectable=detectable,
            level=test.level,
        )

    return [
        [judged(number, name, arm) for name, by_arm in evidence.scores.items() for arm in by_arm]
        for number, evidence in enumerate(conditions)
    ]


def levels_at(seed_counts: Sequence[int], comparisons: int) -> list[float]:
    """The uncorrected p that is enough for a claim on the headline, at each count of seeds."""
    level = HEADLINE / max(1, comparisons)
    return [level * share for share in shares_of_level(seed_counts)]


def _tests(evidence: Evidence, name: str, baseline: str, comparisons: int) -> dict[str, _Tested]:
    """An arm's p is from its best test (Maurer and Bretz 2013), and its interval from its last."""
    arms = [
        a for a in evidence.scores[name] if a in evidence.settled and not evidence.lost(name, a)
    ]
    if baseline not in arms or name in evidence.withheld:
        return {}
    scores = {arm: evidence.compared(name, arm) for arm in arms}
    tested_seeds: Sequence[Collection[int]] = evidence.tested_seeds or [scores[baseline].by_seed]
    tested_seeds = [seeds for seeds in tested_seeds if len(seeds) > 1]
    found: dict[str, _Tested] = {}
    for seeds, level in zip(
        tested_seeds, levels_at([*map(len, tested_seeds)], comparisons), strict=True
    ):
        having = {a: s.only(seeds) for a, s in scores.items() if s.by_seed.keys() >= set(seeds)}
        for arm, test in _at_one_count(having, baseline, comparisons, level).items():
            before = found.get(arm, test)
            found[arm] = test._replace(p=min(test.p, before.p), own_p=min(test.own_p, before.own_p))
    return found


def _at_one_count(
    scores: Mapping[str, Scores], baseline: str, comparisons: int, level: float
) -> dict[str, _Tested]:
    if baseline not in scores:
        return {}
    seeds, share = list(scores[baseline].by_seed), level * comparisons / HEADLINE
    plain = {a: s for a, s in scores.items() if not (s.groups or collapsing.risk_of(s))}
    values = {arm: [own.by_seed[seed] for seed in seeds] for arm, own in plain.items()}
    spreads = pooling.spreads(values, baseline)
    found = {}
    for arm in (arm for arm in scores if arm != baseline):
        difference, paired = contrasts.contrast(scores[arm], scores[baseline])
        assert difference is not None
        assert paired is not None
        tests: list[tuple[Inference, float]] = [(paired, comparisons)]
        if arm in spreads:
            # A pooled variance may flatter this arm, so its own test must pass too. That test has
            # the milder correction of Tukey, Ciminera and Heyse (1985).
            pooled, own = (intervals.student(difference, spread) for spread in spreads[arm])
            tests = [(pooled, comparisons), (own, math.sqrt(comparisons))]
        # At the headline's level, so that it leaves out zero only beside a claim.
        ends = [paired.bounds(LEVEL), *(t.bounds(HEADLINE * share / count) for t, count in tests)]
        adjusted = min(low for low, _ in ends), max(high for _, high in ends)
        own_p = sum(test.p * count / share for test, count in tests[1:])
        found[arm] = _Tested(tests[0][0].p / share, own_p, adjusted, level)
    return found


def _row(name: str, arm: str, evidence: Evidence, baseline: str) -> Row:
    (split, metric), declared, ours = parts(name), evidence.metric(name), evidence.scores[name][arm]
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


def _verdict(row: Row, *, proven: bool) -> str | None:
    if (difference := row.difference) is None:
        return None
    if row.p is None:
        return "one seed can't tell"
    if row.p == 1 or (row.p >= LEVEL and not difference.flat):
        return WITHIN_NOISE
    return ("" if proven else "looks ") + ("better" if row.gain > 0 else "worse")
