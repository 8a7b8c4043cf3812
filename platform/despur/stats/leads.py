"""Tests of each arm's lead over one rival, at every count of seeds at which they were looked at."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from despur.stats import collapsing, contrasts, intervals, pooling
from despur.stats.intervals import LEVEL, Estimate, Inference
from despur.stats.multiplicity import NOT_PASSED, Test, shares_of_level
from despur.stats.scores import Scores

_UNPOOLED = 0.6
"""The unpooled test's share of the level. With all of it, one wild and skewed arm often errs."""


@dataclass(frozen=True)
class Lead:
    """As of the last look. A test that passed at an earlier one stands (Maurer and Bretz 2013)."""

    difference: Estimate
    test: Test
    """One-sided, on the side of the difference, and corrected for the looks."""
    shares: Sequence[float]
    """Each look's share of the level, those to come included."""
    share: float
    paired: Inference
    pooled: Inference | None = None
    unpooled: Inference | None = None

    def above(self, sign: int) -> Test:
        """The test that `sign` times the difference is positive."""
        return self.test if sign * self.difference.mean > 0 else NOT_PASSED

    def bounds(self, level: float, weight: float) -> tuple[float, float]:
        """They leave out zero just when a test with this weight passes this two-sided level."""
        level *= self.share
        if self.pooled and self.unpooled:
            ends = [self.pooled.bounds(level * weight), self.paired.bounds(LEVEL)]
            ends.append(self.unpooled.bounds(level * weight**0.5 * _UNPOOLED))
        else:
            ends = [self.paired.bounds(min(LEVEL, level * weight))]
        return min(low for low, _ in ends), max(high for _, high in ends)


def leads_over(
    rival: str, scores: Mapping[str, Scores], looks: Sequence[Collection[int]]
) -> dict[str, Lead]:
    """`looks` has the seeds of each, whether they have all run or not."""
    looks = [seeds for seeds in looks if len(seeds) > 1]
    leads: dict[str, Lead] = {}
    for look, seeds in enumerate(looks):
        having = {a: s.only(seeds) for a, s in scores.items() if s.by_seed.keys() >= set(seeds)}
        if rival not in having:
            break
        for arm, lead in _at_one_look(rival, having).items():
            before = leads.get(arm)
            shares = before.shares if before else shares_for(lead.difference, [*map(len, looks)])
            test = Test(lead.test.p / shares[look], lead.test.unpooled_p / shares[look])
            if before and before.difference.mean * lead.difference.mean > 0:
                test = Test(*map(min, test, before.test))
            leads[arm] = replace(lead, test=test, shares=shares, share=shares[look])
    return leads


def shares_for(noise: Estimate, seed_counts: Sequence[int]) -> list[float]:
    """Each look's share of the level, for a difference that is this noisy."""
    of_seeds, of_rows = (noise.sd or 0) ** 2 / seed_counts[0], (noise.rows_se or 0) ** 2
    reducible = of_seeds / (of_seeds + of_rows) if of_rows else 1.0
    return shares_of_level(seed_counts, reducible)


def _at_one_look(rival: str, scores: Mapping[str, Scores]) -> dict[str, Lead]:
    seeds = list(scores[rival].by_seed)
    plain = {a: s for a, s in scores.items() if not (s.groups or collapsing.risk_of(s))}
    spreads = pooling.spreads({a: [s.by_seed[i] for i in seeds] for a, s in plain.items()}, rival)
    leads = {}
    for arm in (arm for arm in scores if arm != rival):
        difference, paired = contrasts.contrast(scores[arm], scores[rival])
        assert difference is not None
        assert paired is not None
        lead = Lead(difference, Test(paired.p / 2), (), math.nan, paired)
        if arm in spreads:
            pooled, unpooled = (intervals.student(difference, spread) for spread in spreads[arm])
            test = Test(pooled.p / 2, unpooled.p / 2 / _UNPOOLED)
            lead = replace(lead, test=test, pooled=pooled, unpooled=unpooled)
        leads[arm] = lead
    return leads
