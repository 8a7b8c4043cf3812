"""Under `confirm_seeds: auto`, decides which arms get more seeds."""

from collections.abc import Sequence
from dataclasses import replace

from despur.conclusions.evidence import study_evidence
from despur.conclusions.verdicts import Evidence, judge, levels_at
from despur.stats.power import predictive_power
from despur.storage.store import Store

FUTILE = 0.1
"""An arm stops if it is less likely than this to beat the baseline with the most seeds."""


def open_arms(store: Store, condition: str, seeds: int) -> list[str]:
    """Those that need more than this many confirm seeds. Later runs have no say in it."""
    manifest = store.manifest
    study = study_evidence(store, [c for c in manifest.conditions if c.name == condition], seeds)
    [runs], [evidence] = study.runs, study.conditions
    counts = [len(tested) for tested in evidence.tested_seeds]
    comparisons = (len(manifest.budgets) - 1) * len(manifest.conditions)
    undecided = still_open(evidence, manifest.baseline, str(study.headline), comparisons, counts)
    going_on = [arm for arm in undecided if runs[arm].ordered == seeds]
    return [manifest.baseline, *going_on] if going_on else []


def still_open(
    evidence: Evidence, baseline: str, headline: str, comparisons: int, counts: Sequence[int]
) -> list[str]:
    """The arms that have no verdict on the headline, and could yet be `better`.

    `counts` are the seeds at every test, those to come included.
    """
    if headline not in evidence.scores:
        return []
    alone = replace(evidence, scores={headline: evidence.scores[headline]})
    [rows], level = judge([alone], baseline, headline, comparisons), levels_at(counts, comparisons)
    return [
        row.arm
        for row in rows
        if row.difference
        and row.p_corrected is not None
        and row.verdict not in ("better", "worse")
        and predictive_power(row.difference, row.gain, counts[-1], level[-1]) >= FUTILE
    ]
