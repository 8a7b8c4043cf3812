"""Intervals and tests for a metric that is the worst of several parts, such as groups' accuracies.

The plain minimum is biased low, since of tied parts it reports the unluckiest. So its bounds come
from those of the parts (Chernozhukov, Lee and Rosen 2013):

- The minimum is above a value only if every part is. That takes no correction (Berger 1982).
- It is below a value if any part is. That takes Bonferroni's correction, over the parts that could
  be so low (Andrews and Soares 2010).

One arm's minimum is above another's if each of its parts is above some part of the other. A gap is
the same with its sign turned: its parts are the differences between two groups.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from despur.stats.intervals import NOTHING, Estimate, Inference
from despur.stats.scores import Scores

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

_SLACK = 2.5
"""A part that lies this many standard errors too high doesn't count in the correction."""
_PAIRED = 3
"""An arm's lead on the same part is the least noisy, so it gets this many shares of the level."""
_MOST_PARTS = 32
"""Only the likeliest worst parts are tested. The others still count in the correction."""


def level(scores: Scores, plain: Estimate) -> Inference:
    parts = _Parts.of(scores, unseen=2)
    low_p = np.argsort(parts.mean_p - _SLACK * parts.se_p)[:_MOST_PARTS]
    high_p = np.argsort(parts.mean_p + _SLACK * parts.se_p)[:_MOST_PARTS]
    lows, highs = parts.errors(low_p), parts.errors(high_p)
    ceiling = (parts.mean_p + _SLACK * parts.se_p).min()
    contenders = np.count_nonzero(parts.mean_p - _SLACK * parts.se_p <= ceiling)

    def bounds(chance: float) -> tuple[float, float]:
        low = (parts.mean_p[low_p] - lows.margin(chance / 2)).min() - parts.sway
        high = (parts.mean_p[high_p] + highs.margin(chance / 2 / contenders)).min()
        ends = (parts.sign * float(low), parts.sign * float(high), plain.mean)
        return min(ends), max(ends)

    return Inference(bounds, 1.0)


def difference(arm: Scores, baseline: Scores, plain: Estimate) -> Inference:
    ours, theirs = _Parts.of(arm), _Parts.of(baseline)
    ahead, behind = _Leads(ours, theirs), _Leads(theirs, ours)

    def bounds(chance: float) -> tuple[float, float]:
        least, most = ahead.least(chance / 2), -behind.least(chance / 2)
        ends = (ours.sign * least, ours.sign * most, plain.mean)
        return min(ends), max(ends)

    if abs(plain.mean) < NOTHING:
        return Inference(bounds, 1.0)
    leads = ahead if ours.sign * plain.mean > 0 else behind
    return Inference(bounds, min(1.0, 2 * leads.p()))


class _Errors(NamedTuple):
    """Standard errors, as `intervals.standard_errors` gives them, for many estimates at once."""

    of_seeds: Floats
    seeds: int
    of_both: Floats
    df: Floats

    @classmethod
    def of(cls, variances: Floats, unseen: Floats, rows_df: Floats, seeds: int) -> "_Errors":
        """`variances` stacks the seeds', the jackknife's and the interaction's."""
        of_seeds, whole, interaction = np.maximum(variances, 0)
        of_rows = np.maximum(whole - interaction, whole / 2 - of_seeds).clip(0) + unseen
        both = np.maximum(of_seeds + of_rows, NOTHING**2)
        doubt = (of_seeds / both) ** 2 / (seeds - 1) + (of_rows / both) ** 2 / rows_df
        df = 1 / np.maximum(doubt, NOTHING)
        return cls(np.sqrt(of_seeds.clip(NOTHING**2)), seeds, np.sqrt(both), df)

    def margin(self, tail: float | Floats) -> Floats:
        quantile = scipy.special.stdtrit
        of_seeds = -quantile(self.seeds - 1, tail) * self.of_seeds
        return np.asarray(np.maximum(of_seeds, -quantile(self.df, tail) * self.of_both))

    def tail(self, lead: Floats) -> Floats:
        """One-sided. Of a lead that never varied, only the sign is evidence, once for each seed."""
        below = scipy.special.stdtr
        of_seeds = below(self.seeds - 1, -lead / self.of_seeds)
        tail = np.maximum(of_seeds, below(self.df, -lead / self.of_both))
        varied = self.of_both > 2 * NOTHING
        return np.asarray(np.where(varied, tail, np.maximum(tail, 2.0**-self.seeds)))


@dataclass(frozen=True)
class _Parts:
    """One arm's. Each is one group less another. The last group is nothing, for a plain minimum."""

    groups: list[Scores]
    values_sg: Floats
    sizes_g: Floats
    """Infinite if the rows' noise isn't known."""
    scales_g: Floats
    unseen_g: Floats
    plus_p: Places
    minus_p: Places
    sign: int
    """Times the least part, this gives the metric."""
    mean_p: Floats
    se_p: Floats
    """A rough one, which takes the groups as independent."""
    sway: float
    """How far the seeds' mean minimum lies under the least mean, as seeds differ in their worst."""
    seeds: list[int]

    @classmethod
    def of(cls, scores: Scores, unseen: float | None = None) -> "_Parts":
        """Each group gains one right row and one wrong one (Agresti and Caffo 2000).

        With `unseen`, the scores stay as they are, and only their variance allows for more rows.
        """
        groups, seeds = list(scores.groups.values()), sorted(scores.by_seed)
        places = {name: place for place, name in enumerate(scores.groups)}
        pairs = [(places[a], places[b]) for span in scores.spans for a, b in permutations(span, 2)]
        plus_p, minus_p = np.array(pairs or [(place, len(groups)) for place in places.values()]).T

        values_sg = np.array([[*(g.by_seed[seed] for g in groups), 0] for seed in seeds], float)
        sizes_g, squares_g = np.full(len(groups) + 1, np.inf), np.zeros(len(groups) + 1)
        for place, group in enumerate(groups):
            if (influence_sc := group.stacked(seeds)) is not None:
                sizes_g[place] = max(2, group.clusters or group.fewest or influence_sc.shape[1])
                squares_g[place] = np.nansum(influence_sc.mean(0) ** 2)
        scales_g, added_g = np.sqrt(1 - 1 / sizes_g), 1 / (sizes_g + 2)
        if unseen is None:
            values_sg += added_g * (1 - 2 * values_sg)
            scales_g *= 1 - 2 * added_g
            mean_g = values_sg.mean(0)
            unseen_g = (mean_g**2 + (1 - mean_g) ** 2) * added_g**2
        else:
            unseen_g = unseen * added_g**2

        variance_g = values_sg.var(0, ddof=1) / len(seeds) + squares_g * scales_g**2 + unseen_g
        values_sp = values_sg[:, plus_p] - values_sg[:, minus_p]
        return cls(
            groups,
            values_sg,
            sizes_g,
            scales_g,
            unseen_g,
            plus_p,
            minus_p,
            sign=-1 if pairs else 1,
            mean_p=values_sp.mean(0),
            se_p=np.sqrt(variance_g[plus_p] + variance_g[minus_p]),
            sway=float(values_sp.mean(0).min() - values_sp.min(1).mean()),
            seeds=seeds,
        )

    def errors(self, chosen_p: Places) -> _Errors:
        variances_kp = np.array([(d_px**2).sum(1) for d_px in self.deviations(chosen_p)])
        rows_df = self.rows_df(chosen_p)
        return _Errors.of(variances_kp, self.unseen(chosen_p), rows_df, len(self.seeds))

    def deviations(self, chosen_p: Places) -> tuple[Floats, Floats, Floats]:
        """For the seeds, the jackknife and the interaction: rows whose products are covariances."""
        count, plus_p, minus_p = len(self.seeds), self.plus_p[chosen_p], self.minus_p[chosen_p]
        values_ps = (self.values_sg[:, plus_p] - self.values_sg[:, minus_p]).T
        influence = {}
        for place in {*plus_p, *minus_p}:
            if np.isfinite(self.sizes_g[place]):
                influence_sc = self.groups[place].stacked(self.seeds)
                assert influence_sc is not None
                influence[place] = np.nan_to_num(influence_sc) * self.scales_g[place]
        nothing_sc = np.zeros_like(next(iter(influence.values()), np.zeros((count, 0))))
        influence_psc = np.array(
            [
                influence.get(plus, nothing_sc) - influence.get(minus, nothing_sc)
                for plus, minus in zip(plus_p, minus_p, strict=True)
            ]
        )
        mean_pc, scale = influence_psc.mean(1), np.sqrt(count * (count - 1))
        interaction_px = (influence_psc - mean_pc[:, None]).reshape(len(chosen_p), -1)
        return (
            (values_ps - values_ps.mean(1, keepdims=True)) / scale,
            mean_pc,
            interaction_px / scale,
        )

    def unseen(self, chosen_p: Places) -> Floats:
        return self.unseen_g[self.plus_p[chosen_p]] + self.unseen_g[self.minus_p[chosen_p]]

    def rows_df(self, chosen_p: Places) -> Floats:
        sizes_p = self.sizes_g[self.plus_p[chosen_p]], self.sizes_g[self.minus_p[chosen_p]]
        return np.asarray(np.minimum(*sizes_p) - 1)


class _Leads:
    """Those of an arm's likeliest worst parts (a) over a rival's (r)."""

    def __init__(self, arm: _Parts, rival: _Parts) -> None:
        ours_a = np.argsort(arm.mean_p - _SLACK * arm.se_p)[:_MOST_PARTS]
        theirs_r = np.argsort(rival.mean_p + _SLACK * rival.se_p)[:_MOST_PARTS]
        # The rival's sway lowers its minimum too, but part of it is chance, so it earns no credit.
        self._lead_ap = arm.mean_p[ours_a, None] - rival.mean_p - max(0, arm.sway - rival.sway)
        self._shares_ap = np.where(ours_a[:, None] == np.arange(len(rival.mean_p)), _PAIRED, 1)
        self._theirs_r, self._lead_ar = theirs_r, self._lead_ap[:, theirs_r]

        variances = []
        for ours, theirs in zip(arm.deviations(ours_a), rival.deviations(theirs_r), strict=True):
            shared_ar = ours @ theirs.T if ours.shape[1] == theirs.shape[1] else 0
            variances.append((ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * shared_ar)
        unseen_ar = arm.unseen(ours_a)[:, None] + rival.unseen(theirs_r)
        rows_df_ar = np.minimum(arm.rows_df(ours_a)[:, None], rival.rows_df(theirs_r))
        rows_df_ar *= np.where(ours_a[:, None] == theirs_r, 1, 2)
        self._errors = _Errors.of(np.array(variances), unseen_ar, rows_df_ar, len(arm.seeds))
        self._se_ap = np.hypot(arm.se_p[ours_a, None], rival.se_p)
        self._se_ap[:, theirs_r] = self._errors.of_both

    def p(self) -> float:
        """One-sided, against no lead."""
        tails_ar = np.where(self._lead_ar > NOTHING, self._errors.tail(self._lead_ar), 1)
        return float((tails_ar / self._weights(0)).min(1).max())

    def least(self, tail: float) -> float:
        """The lower bound. A first one, corrected for every part, shows which parts matter."""
        bound = -np.inf
        for _ in range(2):
            margins_ar = self._errors.margin(tail * self._weights(bound))
            bound = float((self._lead_ar - margins_ar).max(1).min())
        return bound

    def _weights(self, lead: float) -> Floats:
        """Each test's share of the level, were this the true lead."""
        matters_ap = self._lead_ap + _SLACK * self._se_ap >= lead
        total_a = (self._shares_ap * matters_ap).sum(1, keepdims=True)
        shares_ar = self._shares_ap[:, self._theirs_r]
        return np.asarray(shares_ar / np.maximum(total_a, shares_ar))
