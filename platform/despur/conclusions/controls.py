"""Compares each method with the controls, which remove no shortcut and yet raise a worst group."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

from despur.conclusions.verdicts import Evidence, Row, judge
from despur.storage.manifest import Manifest

CONTROLS = ({"threshold"}, {"balanced_classes"}, {"threshold", "balanced_classes"})


def is_control(terms: Iterable[str]) -> bool:
    """Distillation only holds a model where it was, so it makes no method of a control."""
    return set(terms) - {"distillation"} in CONTROLS


def against_control(
    manifest: Manifest, evidence: Evidence, headline: str | None
) -> tuple[str | None, list[Row]]:
    """The control that is best on the headline, and the methods' rows against it.

    A method must beat every control, so picking the best one needs no correction.
    """
    others = [arm for arm in manifest.budgets if arm != manifest.baseline]
    methods = [arm for arm in others if not is_control(manifest.job.arms[arm].method)]
    scores = evidence.scores.get(headline or "", {})
    if headline is None or not (found := [a for a in others if a in scores and a not in methods]):
        return None, []
    sign = evidence.metric(headline).sign
    control = max(
        found, key=lambda a: sign * fmean(evidence.compared(headline, a).by_seed.values())
    )
    kept = {arm: scores[arm] for arm in (control, *methods) if arm in scores}
    comparisons = len(methods) * len(manifest.conditions)
    [rows] = judge([replace(evidence, scores={headline: kept})], control, headline, comparisons)
    return control, rows[1:]
