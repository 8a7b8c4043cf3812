"""Quick, seeded versions of the cases in `benchmarks/conclusions.py`."""

from collections import defaultdict

import numpy as np
import pytest

import group_trials
from conclusions import controls, edits, gaps, headlines, rankings, stormfront, tied_controls
from despur.conclusions.rows import RANKS_NO_BETTER, Evidence
from despur.conclusions.verdicts import judge
from despur.stats import multiplicity
from despur.stats.multiplicity import fallback, holm
from despur.stats.scores import Scores
from group_worlds import Model, Sample, only

CASES = {
    name: (trial, arguments)
    for part in (gaps, rankings, controls, headlines, edits, stormfront, tied_controls)
    for name, trial, arguments in part()
}


def rates(case, repeats):
    (trial, arguments), generator = CASES[case], np.random.default_rng(0)
    figures = defaultdict(list)
    for _ in range(repeats):
        for figure, value in trial(generator, None, *arguments).items():
            figures[figure].append(value)
    return {figure: np.mean(values) for figure, values in figures.items()}


@pytest.mark.parametrize(
    "case", ["10 values, equal gaps", "10 values, no gap", "bpsn_auc, 5 tied values"]
)
def test_tied_values_are_covered_and_earn_no_claim(case):
    figures = rates(case, 10)
    assert figures.pop("false") == 0
    assert min(figures.values()) >= 0.9


def test_a_gap_that_is_closed_is_still_found():
    assert rates("fnr_gap, 40 points closed", 10)["found"] >= 0.8


def test_a_shortcut_that_is_only_reversed_is_no_gain():
    assert rates("a reversed shortcut", 4) == {"false": 0}


def test_a_method_must_beat_the_noisy_control_too():
    assert rates("a control with sd 0.1", 1000)["false"] <= 0.05


@pytest.mark.parametrize(
    "metric",
    ["worst_group_accuracy", "worst_group_accuracy, unranked", "worst_pair_auc", "fpr_gap"],
)
def test_added_noise_beats_the_baseline_and_yet_not_the_controls(metric):
    assert rates(f"noise, {metric}", 3) == {"beats the baseline": 1, "false": 0}


@pytest.mark.parametrize("case", ["worst_group_accuracy, 10 points", "worst_pair_auc, 5 points"])
def test_a_real_gain_over_the_controls_is_found_at_stormfronts_sizes(case):
    assert rates(case, 6)["found under auto"] > 0.6


def test_a_method_that_only_ranks_better_does_not_beat_the_controls():
    figures = rates("one method, one hard group", 5)
    assert figures == {"ranks better": 1, "false": 0, "false under auto": 0}


def test_a_repair_is_found_on_the_shift_that_edits_cause():
    figures = rates("probability_shift, 100 rows, repaired", 10)
    assert figures.pop("false") == 0
    assert min(figures.values()) >= 0.8


def test_a_fit_to_dev_is_covered_as_the_model_that_its_rows_gave():
    figures = rates("fitted on 300 dev rows", 20)
    assert figures["false"] == 0
    assert figures["difference covered"] >= 0.9 > figures["holds the average fit"]


def test_a_gate_that_fails_by_chance_says_that_the_rows_cannot_tell():
    figures = rates("a gate 5 points under the truth", 10)
    assert figures["fails"] > 0.5 and figures["false"] == 0


def test_the_verdict_says_why_a_higher_bpsn_auc_earns_no_claim():
    usual = Model.of((0.9, 0.6), (0.6, 0.9))
    assert group_trials.bpsn_verdict(np.random.default_rng(0), usual, Model(usual.means[::-1])) == (
        RANKS_NO_BETTER
    )
    repaired = Model.of((0.8, 0.8), (0.8, 0.8))
    assert group_trials.bpsn_verdict(np.random.default_rng(0), usual, repaired) == "better"


def test_small_groups_can_prove_a_large_gain():
    """Half of the baseline's groups are wholly wrong, and the arm's worst has 8 of 12 right."""
    sample = Sample(np.random.default_rng(0), ((12, 12),) * 5)
    labels, group, place = sample.gold.labels, np.arange(120) // 12, np.arange(120) % 12
    wrong = {"baseline": group % 4 < 2, "arm": place < np.where(group == 2, 4, 1)}
    with only():
        scores = {a: sample.scores([np.eye(2)[labels ^ rows]] * 5) for a, rows in wrong.items()}
        [rows] = judge([sample.evidence(scores)], "baseline", "test/worst_group_accuracy", 2)
    [row] = (r for r in rows if (r.arm, r.metric) == ("arm", "worst_group_accuracy"))
    assert (row.verdict, row.gain) == ("better", pytest.approx(2 / 3))


def test_the_arm_that_led_on_dev_is_tested_first_unless_the_baseline_led():
    wobble = np.array([-2, -1, 0, 1, 2]) / 100
    scores = {"plain": Scores(dict.fromkeys(range(5), 0.5))}
    scores["a"] = Scores(dict(enumerate(0.52 + wobble)))

    def verdict(**dev):
        by_name = {"test/accuracy": scores}
        evidence = Evidence(by_name, {"test": "test"}, scores, dev_scores={"test/accuracy": dev})
        return judge([evidence], "plain", "test/accuracy", 2 + 2)[0][1]

    assert verdict(plain=0.5, a=0.6).p_corrected < verdict(plain=0.7, a=0.6).p_corrected / 3


def test_the_fallback_passes_its_level_on_in_order_and_without_favour_is_holms():
    p_values = [0.03, 0.03, 0.5, 0.003, 0.03]
    tests = [multiplicity.Test(p) for p in p_values]
    assert [o.passed for o in fallback(tests, 5, 0.04, 0.8)] == [True, True, False, False, False]
    assert [o.p for o in fallback(tests, 7, 0.04)] == pytest.approx(holm(p_values, 7))
