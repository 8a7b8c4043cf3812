"""One simulated study of each kind, judged by despur. Each gives what went right or wrong in it."""

from itertools import pairwise

import numpy as np

from despur.conclusions.interim import still_open
from despur.conclusions.rows import Evidence
from despur.conclusions.verdicts import judge
from despur.config.search_settings import AUTO_SEED_COUNTS
from despur.stats import intervals
from despur.stats.scores import Collapses, Scores
from worlds import SEEDS, scores, scores_on, worst_group

HEADLINE, ORDINARY = "shifted/accuracy", "test/accuracy"
_ROLES = {"shifted": "test", "test": "test"}
_CLAIMS = ("better", "worse")


def _evidence(table, counts=(), dev=()):
    """`table` has a list of the arms' scores for each metric. The first arm is the baseline."""
    named = {name: {str(i): s for i, s in enumerate(arms)} for name, arms in table.items()}
    dev_scores = {HEADLINE: {str(i): score for i, score in enumerate(dev)}} if len(dev) else {}
    looks = [range(n) for n in counts]
    return Evidence(named, _ROLES, list(named[HEADLINE]), tested_seeds=looks, dev_scores=dev_scores)


def _rows(table, counts=(), dev=()):
    comparisons = len(table[HEADLINE]) - 1
    return judge([_evidence(table, counts, dev)], "0", HEADLINE, comparisons, ORDINARY)[0]


def _claimed(rows):
    return any(row.verdict in _CLAIMS for row in rows)


def _holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def _sequentially(arms, dev):
    """What `confirm_seeds: auto` does with these arms, of which all seeds are known."""
    counts = [AUTO_SEED_COUNTS[0]] * len(arms)

    def table():
        return {HEADLINE: [arm.only(range(n)) for arm, n in zip(arms, counts, strict=True)]}

    for count, further in pairwise(AUTO_SEED_COUNTS):
        evidence = _evidence(table(), AUTO_SEED_COUNTS, dev)
        undecided = still_open(evidence, "0", HEADLINE, len(arms) - 1)
        if not (going_on := [i for i in map(int, undecided) if counts[i] == count]):
            break
        for i in (0, *going_on):
            counts[i] = further
    return _rows(table(), AUTO_SEED_COUNTS, dev), np.mean(counts)


def identical_arms(generator, published, test_set, noise, arms):
    runs = published.draw(generator, noise, arms)
    cells, _, _ = test_set(generator, published, runs, helps=False)
    ordinary = [scores(0.84 + arm[:, :1], predictions=False) for arm in runs]
    if published.subcases is None:
        ordinary = [
            scores(a[:, :1], predictions=False) for a in published.draw(generator, noise, arms)
        ]
    rows = _rows({HEADLINE: [scores_on(test_set, arm) for arm in cells], ORDINARY: ordinary})
    return {"false": _claimed(rows), "uncorrected": any((row.p or 1) < 0.05 for row in rows)}


def best_of_a_search(generator, published, noise, configs):
    """The usual practice: the best config against the baseline, on the runs that chose it."""
    baseline, *others = published.draw(generator, noise, 1 + configs)[..., 1]
    lead = intervals.estimate((max(others, key=np.mean) - baseline).tolist())
    return {"ahead": lead.mean > 0, "passes a t-test": lead.low > 0}


def coverage(generator, published, test_set, noise):
    runs = published.draw(generator, noise, 2)
    cells, level, gain = test_set(generator, published, runs, helps=True)
    baseline, arm = (scores_on(test_set, each) for each in cells)
    gap = intervals.difference(arm, baseline)
    return {
        "score covered": _holds(intervals.summary(arm), level + gain),
        "difference covered": _holds(gap, gain),
        "by seeds alone": gap.seed_low <= gain <= gap.seed_high,
    }


def small_groups(generator, published, groups, rows, tied):
    """Two arms with the same true worst group, then two with a gain of 10 points."""

    def arms(gain):
        runs = published.draw(generator, "independent", 2)
        return worst_group(generator, published, runs, tied, (0.6, 0.6 + gain), groups, rows)

    baseline, arm = _rows({HEADLINE: arms(0.1)})
    return {
        "false": _claimed(_rows({HEADLINE: arms(0)})),
        "score covered": _holds(arm.estimate, 0.7),
        "baseline covered": _holds(baseline.estimate, 0.6),
        "difference covered": _holds(arm.difference, 0.1),
        "found": arm.verdict == "better",
    }


def collapsing_arm(generator, published, searched, gain, rate=0.1, fall=0.3):
    """The arm's sound runs have this gain, and a claim is about those. Its others fall far behind.

    Once a collapse has been seen, the interval must also hold the mean of all runs.
    """
    baseline, arm = 0.7 + published.draw(generator, "independent", 2)[..., 1]
    bad, in_search = generator.random(SEEDS) < rate, generator.binomial(searched, rate)
    known = Collapses(frozenset(np.flatnonzero(bad).tolist()), in_search, searched, -fall)
    ours = Scores(dict(enumerate((arm + gain - fall * bad).tolist())), collapses=known)
    row = _rows({HEADLINE: [Scores(dict(enumerate(baseline.tolist()))), ours]})[1]
    holds_the_mean = _holds(row.difference, gain - fall * rate)
    return {
        "false": row.verdict == "worse" or (row.verdict == "better" and not gain),
        "difference covered": _holds(row.difference, gain),
        "once seen, the mean covered": holds_the_mean if bad.any() or in_search else None,
        "called better": row.verdict == "better",
    }


def adding_seeds(generator, published, noise):
    """Seeds are added one by one, from 4 to 15, until there is a claim."""
    runs = published.draw(generator, noise, 2, 15)
    arms = [scores(arm[:, 1:2], predictions=False) for arm in runs]
    return {"false": any(_claimed(_rows({HEADLINE: arms}, range(4, n))) for n in range(5, 17))}


def ten_arms(generator, published, test_set, noise, gain, dev_gain=None):
    """One of nine arms gains on the baseline. With `dev_gain`, one search run orders the arms."""
    runs = published.draw(generator, noise, 10, AUTO_SEED_COUNTS[-1])
    cells, _, _ = test_set(generator, published, runs, helps=False)
    cells[1] += gain
    arms = [scores_on(test_set, arm) for arm in cells]
    dev = ()
    if dev_gain is not None:
        dev = published.draw(generator, noise, 10, 1)[:, 0, 1] + dev_gain * np.eye(10)[1]
    five = _rows({HEADLINE: [arm.only(range(SEEDS)) for arm in arms]}, dev=dev)
    rows, seeds = _sequentially(arms, dev)
    best = max(five[1:], key=lambda row: row.gain)
    figures = {
        "false": _claimed(five[1 + bool(gain) :]),
        "false under auto": _claimed(rows[1 + bool(gain) :]),
        "best arm covered": best.adjusted[0] <= gain * (best.arm == "1") <= best.adjusted[1],
        "seeds under auto": seeds,
    }
    if gain:
        figures |= {"found": five[1].verdict == "better"}
        figures |= {"found under auto": rows[1].verdict == "better"}
    return figures
