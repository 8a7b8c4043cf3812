"""An arm's score, and its difference from another's, by whichever method its metric needs."""

from despur.stats import collapsing, extremes, intervals
from despur.stats.intervals import Estimate, Inference
from despur.stats.scores import Scores


def level(scores: Scores) -> Estimate:
    found = intervals.summary(scores)
    if found.sd is None:
        return found
    inference = extremes.level(scores, found) if scores.groups else intervals.student(found)
    if risk := collapsing.risk_of(scores):
        inference = collapsing.widened(inference, found.mean, [risk])
    return intervals.with_interval(found, inference)


def contrast(arm: Scores, baseline: Scores) -> tuple[Estimate | None, Inference | None]:
    """On the seeds that both have. One seed gives no inference."""
    arm, baseline = arm.only(baseline.by_seed), baseline.only(arm.by_seed)
    if (found := intervals.difference(arm, baseline)) is None or found.sd is None:
        return found, None
    inference = intervals.student(found)
    if arm.groups and baseline.groups:
        inference = extremes.difference(arm, baseline, found)
    ours, theirs = collapsing.risk_of(arm), collapsing.risk_of(baseline)
    if risks := [r for r in (ours, theirs and theirs._replace(shift=-theirs.shift)) if r]:
        inference = collapsing.widened(inference, found.mean, risks)
    return intervals.with_interval(found, inference), inference
