"""Intervals and tests for the least of several groups' accuracies.

The plain minimum is biased low, since of tied groups it reports the unluckiest. So its bounds come
from those of the groups that could be the worst (Chernozhukov, Lee and Rosen 2013):

- The minimum is above a value only if every group is. That takes no correction (Berger 1982).
- It is below a value if any group is. That takes Bonferroni's correction over those groups.

One arm's minimum is above another's if each of its groups is above some group of the other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from despur.stats import intervals
from despur.stats.intervals import Estimate, Inference, student
from despur.stats.scores import Scores

_RULED_OUT = 0.001
"""A group is no contender if its interval at this level lies wholly above another's."""
_RIVALS = 2
_PLAIN = ""


def level(scores: Scores, plain: Estimate) -> Inference:
    contenders = _contenders(scores)
    groups = [student(intervals.summary(scores.groups[name])) for name in contenders]
    least = student(intervals.summary(_with_plain(scores, contenders)[_PLAIN]))

    def bounds(chance: float) -> tuple[float, float]:
        low = min(one.bounds(chance)[0] for one in (least, *groups))
        high = min(one.bounds(chance / len(groups))[1] for one in groups)
        return low, max(high, plain.mean)

    return Inference(bounds, least.p)


def difference(arm: Scores, baseline: Scores, plain: Estimate) -> Inference:
    ours, theirs = _contenders(arm), _contenders(baseline)
    leads = [
        (list(_leads(arm, ours, baseline, theirs)), len(theirs)),
        (list(_leads(baseline, theirs, arm, ours)), len(ours)),
    ]

    def bounds(chance: float) -> tuple[float, float]:
        ahead, behind = (
            min(max(test.bounds(chance / count)[0] for _, test in tests) for tests in by_group)
            for by_group, count in leads
        )
        return min(ahead, plain.mean), max(-behind, plain.mean)

    by_group, count = leads[plain.mean < 0]
    p = max(min(count * test.p if lead > 0 else 1 for lead, test in tests) for tests in by_group)
    return Inference(bounds, min(1.0, p) if abs(plain.mean) > intervals.NOTHING else 1.0)


def _contenders(scores: Scores) -> list[str]:
    """The groups that could be the worst, those most surely low first."""
    summaries = {name: intervals.summary(group) for name, group in scores.groups.items()}
    ends = {name: student(found).bounds(_RULED_OUT) for name, found in summaries.items()}
    lowest = min(high for _, high in ends.values())
    return sorted((n for n in ends if ends[n][0] <= lowest), key=lambda n: summaries[n].high or 0)


def _with_plain(scores: Scores, contenders: Sequence[str]) -> dict[str, Scores]:
    """Seeds may differ in which group is their worst, and only the plain minimum shows that."""
    found = {name: scores.groups[name] for name in contenders}
    return found | {_PLAIN: replace(scores, clusters=found[contenders[0]].clusters)}


def _leads(
    arm: Scores, ours: Sequence[str], other: Scores, theirs: Sequence[str]
) -> Iterator[list[tuple[float, Inference]]]:
    """For each of the arm's groups, its lead over the other's likeliest worst ones."""
    for name, group in _with_plain(arm, ours).items():
        rivals = dict.fromkeys([*theirs[:_RIVALS], *[name] * (name in theirs)])
        found = (intervals.difference(group, other.groups[rival]) for rival in rivals)
        yield [(lead.mean, student(lead)) for lead in found if lead]
