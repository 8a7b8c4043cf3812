"""Compares each method with the controls, which remove no shortcut and yet raise a worst group.

Noise does that too, by drawing every group's accuracy toward a guess's. So a method must also win
on a *witness*: a metric that noise can't raise above a guess's score.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from despur.conclusions.rows import NEAR_CHANCE, RANKS_NO_BETTER, Evidence, Row, row_of
from despur.conclusions.verdicts import with_outcome, witness_of
from despur.metrics.groups import WORST_PAIR
from despur.metrics.metric import WORST, parts
from despur.stats.intervals import LEVEL
from despur.stats.multiplicity import NOT_PASSED, Test, all_of, fallback
from despur.storage.manifest import Manifest

CONTROLS = ({"threshold"}, {"balanced_classes"}, {"threshold", "balanced_classes"})

_ACCURACIES = ("accuracy", "balanced_accuracy", "shifted_accuracy", "macro_f1", WORST)
_BEST_GUESS = {"auroc": 0.5, "bpsn_auc": 0.5, WORST_PAIR: 0.5}
_BEST_GUESS |= {"recall": 1.0, "fpr": 0.0, "fpr_gap": 0.0, "fnr_gap": 0.0}


def is_control(terms: Iterable[str]) -> bool:
    """Distillation only holds a model where it was, so it makes no method of a control."""
    return set(terms) - {"distillation"} in CONTROLS


def controls_of(manifest: Manifest) -> list[str]:
    arms = (arm for arm in manifest.budgets if arm != manifest.baseline)
    return [arm for arm in arms if is_control(manifest.job.arms[arm].method)]


def guess(metric: str, classes: int) -> float | None:
    """What a model can score without reading the rows, if that is known."""
    kind = metric.partition("/")[0]
    return 1 / classes if kind in _ACCURACIES and classes else _BEST_GUESS.get(kind)


def against_controls(
    evidence: Evidence, headline_rows: Sequence[Row], controls: Collection[str], planned: int
) -> tuple[str | None, list[Row]]:
    """The control that is best on the headline, and the methods' rows on it and on its witness.

    Each row has the difference from the control that is best on its metric. To be `better`, a
    method must beat the baseline and every control, which takes no correction (Berger 1982).
    These rows claim only gains, so those have the whole level. `planned` is the count of methods
    × conditions.
    """
    controls = [row.arm for row in headline_rows if row.arm in controls]
    if not controls:
        return None, []
    methods = [row for row in headline_rows if row.difference and row.arm not in controls]
    headline = headline_rows[0].name
    witness = witness_of(evidence, headline)
    needed = {row.arm: [] if row.verdict == "better" else [NOT_PASSED] for row in methods}
    by_metric = {}
    for name in dict.fromkeys([witness, headline]):
        by_metric[name] = _on_one_metric(evidence, name, controls, needed, planned, name == witness)
    rows = by_metric.pop(headline)
    if witness != headline:
        rows = [*map(_unless_unranked, rows, by_metric[witness]), *by_metric[witness]]
    return _best(evidence, headline, controls), rows


def _on_one_metric(
    evidence: Evidence,
    name: str,
    controls: Sequence[str],
    needed: dict[str, list[Test]],
    planned: int,
    is_witness: bool,
) -> list[Row]:
    """It adds this metric's tests to `needed`, which has those that each method must pass."""
    best, sign = _best(evidence, name, controls), evidence.metric(name).sign
    leads = {control: evidence.leads(name, control) for control in controls}
    rows = {arm: row_of(evidence, name, arm, best) for arm in needed}
    guessers = {a for a, row in rows.items() if is_witness and _may_be_guessing(evidence, row)}
    for arm, tests in needed.items():
        tests += (over[arm].above(sign) if arm in over else NOT_PASSED for over in leads.values())
        if arm in guessers:
            tests.append(NOT_PASSED)
    order, favour = evidence.order(name, witness_of(evidence, name), list(needed))
    outcomes = fallback([all_of(needed[arm]) for arm in order], planned, LEVEL, favour)
    for arm, outcome in zip(order, outcomes, strict=True):
        row = with_outcome(rows[arm], leads[best].get(arm), outcome, 2 * LEVEL)
        if arm in guessers and row.is_ahead:
            row = replace(row, verdict=NEAR_CHANCE)
        rows[arm] = row
    return list(rows.values())


def _unless_unranked(row: Row, witness: Row) -> Row:
    if not row.is_ahead or witness.is_ahead:
        return row
    return replace(row, verdict=NEAR_CHANCE if witness.verdict == NEAR_CHANCE else RANKS_NO_BETTER)


def _best(evidence: Evidence, name: str, controls: Sequence[str]) -> str:
    sign = evidence.metric(name).sign
    return max(
        controls, key=lambda arm: sign * fmean(evidence.compared(name, arm).by_seed.values())
    )


def _may_be_guessing(evidence: Evidence, row: Row) -> bool:
    """Where the control does worse than a guess, noise alone would beat it."""
    if (guessed := guess(parts(row.name)[1], evidence.classes)) is None:
        return False
    sign, estimate = row.declared.sign, row.estimate
    if sign * (estimate.mean - guessed) > row.gain:
        return False
    ends = (estimate.low, estimate.high)
    return not all(end is not None and sign * (end - guessed) > 0 for end in ends)
