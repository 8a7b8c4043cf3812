"""An arm's score, and its difference from another's, by whichever method its metric needs."""

from despur.stats import collapsing, extremes, intervals
from despur.stats.intervals import Estimate, Inference
from despur.stats.scores import Scores


def level(scores: Scores) -> Estimate:
    estimate = intervals.summary(scores)
    if estimate.sd is None:
        return estimate
    inference = extremes.level(scores, estimate) if scores.groups else intervals.student(estimate)
    if risk := collapsing.risk_of(scores):
        inference = collapsing.widened(inference, estimate.mean, [risk])
    return intervals.with_interval(estimate, inference)


def contrast(arm: Scores, baseline: Scores) -> tuple[Estimate | None, Inference | None]:
    """On the seeds that both have. One seed gives no inference."""
    arm, baseline = arm.only(baseline.by_seed), baseline.only(arm.by_seed)
    if (difference := intervals.difference(arm, baseline)) is None or difference.sd is None:
        return difference, None
    inference = intervals.student(difference)
    if arm.groups and baseline.groups:
        inference = extremes.difference(arm, baseline, difference)
    risks = []
    if ours := collapsing.risk_of(arm):
        risks.append(ours)
    if theirs := collapsing.risk_of(baseline):
        risks.append(theirs._replace(shift=-theirs.shift))
    if risks:
        inference = collapsing.widened(inference, difference.mean, risks)
    return intervals.with_interval(difference, inference), inference
