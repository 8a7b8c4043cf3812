"""Under `confirm_seeds: auto`, decides which arms get more seeds."""

from collections.abc import Collection
from dataclasses import replace

from despur.conclusions.controls import against_controls, controls_of
from despur.conclusions.evidence import study_evidence
from despur.conclusions.rows import Evidence, Row
from despur.conclusions.verdicts import judge, witness_of
from despur.stats.power import predictive_power
from despur.storage.store import Store

FUTILE = 0.1
"""An arm stops if it is less likely than this to earn its claim with the most seeds."""


def open_arms(store: Store, condition: str, seeds: int) -> list[str]:
    """Those that need more than this many confirm seeds. Later runs have no say in it."""
    manifest, controls = store.manifest, controls_of(store.manifest)
    study = study_evidence(store, [c for c in manifest.conditions if c.name == condition], seeds)
    [runs], [evidence] = study.runs, study.conditions
    comparisons = (len(manifest.budgets) - 1) * len(manifest.conditions)
    undecided = still_open(evidence, manifest.baseline, str(study.headline), comparisons, controls)
    having = [arm for arm in runs if runs[arm].ordered == seeds]
    going_on = [arm for arm in having if arm in undecided]
    if set(going_on) - set(controls):
        going_on = [arm for arm in having if arm in undecided or arm in controls]
    return [manifest.baseline, *going_on] if going_on else []


def still_open(
    evidence: Evidence,
    baseline: str,
    headline: str,
    comparisons: int,
    controls: Collection[str] = (),
) -> list[str]:
    """The arms that could yet beat the baseline or, after that, the controls."""
    rows = headline_rows(evidence, baseline, headline, comparisons)
    ahead = {row.arm for row in rows if row.verdict == "better"}
    _, leads = against_controls(evidence, rows, controls, comparisons - len(controls))
    return [
        row.arm
        for row in [*rows, *(lead for lead in leads if lead.arm in ahead)]
        if row.name == headline and _is_open(row, len(evidence.tested_seeds[-1]))
    ]


def headline_rows(evidence: Evidence, baseline: str, headline: str, comparisons: int) -> list[Row]:
    """As the whole table has them, without the work of its other metrics."""
    needed = (headline, witness_of(evidence, headline))
    scores = {name: by_arm for name, by_arm in evidence.scores.items() if name in needed}
    [rows] = judge([replace(evidence, scores=scores)], baseline, headline, comparisons)
    return [row for row in rows if row.name == headline]


def _is_open(row: Row, most_seeds: int) -> bool:
    if not row.difference or not row.levels or not row.is_undecided:
        return False
    if row.difference.rows_se and not row.difference.sd:
        return False
    return predictive_power(row.difference, row.gain, most_seeds, row.levels[-1]) >= FUTILE
