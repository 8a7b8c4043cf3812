import numpy as np
import pytest

from despur.conclusions.answer import answer
from despur.conclusions.findings import (
    Findings,
    Question,
    Remarks,
    headline_metric,
    ordinary_metric,
)
from despur.conclusions.rows import Evidence
from despur.conclusions.verdicts import judge
from despur.metrics.metric import Metric
from despur.stats.scores import Scores

ROLES = {"shifted": "test", "test": "test"}
HEADLINE, ORDINARY = "shifted/accuracy", "test/accuracy"
WOBBLE = np.array([-2, -1, 0, 1, 2]) / 100 / 2.5**0.5
"""Its standard deviation is one point."""


def evidence(table, settled=None, declared=()):
    """`table` holds each arm's gain over a baseline of 0.5, or its five scores."""
    scores = {}
    for name, arms in table.items():
        values = {a: 0.5 + v + WOBBLE if np.isscalar(v) else v for a, v in arms.items()}
        values = {"plain": [0.5] * 5} | values
        scores[name] = {a: Scores(dict(enumerate(map(float, v)))) for a, v in values.items()}
    return Evidence(
        scores, ROLES, values if settled is None else settled, {}, {m.name: m for m in declared}
    )


def verdicts(rows):
    return {(row.split, row.arm): row.verdict for row in rows if row.verdict}


def answered(conditions, comparisons=1, **remarks):
    rows = judge(list(conditions.values()), "plain", HEADLINE, comparisons, ORDINARY)
    findings = [Findings(*pair) for pair in zip(conditions, rows, strict=True)]
    return answer(findings, Question("plain", HEADLINE, ORDINARY), Remarks(**remarks))


def said(conditions, comparisons=1, **remarks):
    return answered(conditions, comparisons, **remarks).text


def test_an_arm_that_ties_on_the_headline_needs_overwhelming_evidence_elsewhere():
    table = {HEADLINE: {"a": 0.1, "b": 0.0, "c": 0.0}, ORDINARY: {"a": -0.03, "b": 0.03, "c": -0.3}}
    assert verdicts(judge([evidence(table)], "plain", HEADLINE, 3)[0]) == {
        ("shifted", "a"): "better",
        ("shifted", "b"): "within noise",
        ("test", "a"): "worse",
        ("test", "b"): "looks better",
        ("shifted", "c"): "within noise",
        ("test", "c"): "worse",
    }


def test_arms_and_conditions_that_are_still_to_come_count_in_the_correction():
    found = [
        judge([evidence({HEADLINE: {"a": 0.016}})], "plain", HEADLINE, n)[0][1] for n in (1, 3)
    ]
    assert [row.verdict for row in found] == ["better", "looks better"]
    assert found[1].p_corrected == pytest.approx(3 * found[0].p_corrected)
    assert found[1].detectable > found[0].detectable


@pytest.mark.parametrize("settled", [[], ["plain"], ["a"]])
def test_nothing_is_claimed_until_both_arms_have_all_their_confirm_seeds(settled):
    row = judge([evidence({HEADLINE: {"a": 0.3}}, settled)], "plain", HEADLINE, 1)[0][1]
    assert (row.verdict, row.p_corrected) == ("looks better", None)


def test_identical_arms_get_a_claim_in_under_five_percent_of_studies():
    generator, repeats, claims, hints = np.random.default_rng(0), 600, 0, 0
    for _ in range(repeats):
        conditions = [
            evidence(
                {
                    name: {arm: generator.normal(0.5, 0.02, 5) for arm in ("plain", "a", "b")}
                    for name in (HEADLINE, ORDINARY)
                }
            )
            for _ in range(2)
        ]
        found = {
            row.verdict
            for rows in judge(conditions, "plain", HEADLINE, 4, ORDINARY)
            for row in rows
        }
        claims += bool(found & {"better", "worse"})
        hints += bool(found & {"looks better", "looks worse"})
    assert 0 < claims / repeats <= 0.05
    assert hints / repeats > 0.2


def test_a_gap_or_a_bias_is_better_nearer_zero_on_either_side():
    gap = Metric("shifted/gap", "zero")
    arms = {"plain": [0.2] * 5, "near": -0.05 + WOBBLE, "reversed": -0.4 + WOBBLE}
    _, near, far = judge([evidence({gap.name: arms}, None, [gap])], "plain", gap.name, 2)[0]
    assert (near.verdict, far.verdict) == ("better", "worse")
    assert (near.estimate.mean, near.difference.mean) == pytest.approx((-0.05, -0.15))
    assert near.win_chance > 0.99 > 0.01 > far.win_chance


def test_a_clear_cost_is_claimed_and_stated_whatever_the_headline_says():
    noisy = 0.5 + 5 * WOBBLE
    table = {HEADLINE: {"a": 0.004, "b": 0.0, "c": 0.0}}
    table[ORDINARY] = {"a": noisy - 0.165, "b": noisy - 0.2, "c": noisy + 0.165}
    found = verdicts(judge([evidence(table)], "plain", HEADLINE, 3, ORDINARY)[0])
    assert [found["test", arm] for arm in "abc"] == ["worse", "worse", "looks better"]
    text = said({"": evidence(table)}, 3)
    assert ". Accuracy on all rows falls by 16.5 points" in text


@pytest.mark.parametrize(
    ("select", "names", "expected"),
    [
        ("dev/accuracy", "dev test test_random", "test/accuracy"),
        ("dev_shifted/accuracy", "dev dev_shifted test_shifted test", "test_shifted/accuracy"),
        ("dev/worst", "dev dev/worst test test/worst other", "test/worst"),
        ("dev/shifted", "dev dev/shifted test hard hans hans/entailment", "hans/accuracy"),
        ("dev/worst", "dev dev/worst final final/worst", "final/worst"),
        ("valid/accuracy", "valid final stress", "final/accuracy"),
        ("dev/accuracy", "dev", "dev/accuracy"),
    ],
)
def test_the_headline_is_the_test_metric_that_answers_to_the_choice(select, names, expected):
    names = [name if "/" in name else f"{name}/accuracy" for name in names.split()]
    splits = [name.partition("/")[0] for name in names]
    roles = {s: "dev" if s.startswith(("dev", "valid")) else "test" for s in splits}
    assert headline_metric(None, select, names, roles) == expected
    assert headline_metric("named/f1", select, names, roles) == "named/f1"
    assert ordinary_metric(names, roles, "dev") == names[0]


def test_the_answer_names_the_arm_its_gain_and_its_cost():
    table = {HEADLINE: {"a": 0.05, "b": 0.1, "c": -0.1}, ORDINARY: {"a": 0, "b": -0.03, "c": 0}}
    assert said({"": evidence(table)}, 3) == (
        "In a typical run, b beats plain. With b, accuracy on the shifted rows rises from 50% to "
        "60%. Accuracy on all rows falls by 3.0 points, and the true gain is very likely 8.2 "
        "points or more."
    )


@pytest.mark.parametrize(
    ("gains", "remarks", "words"),
    [
        ((0.1, 0), {}, "Accuracy on all rows holds steady"),
        ((0.1, -0.01), {}, "The runs can't tell if accuracy on all rows suffers"),
        ((0.1, 0.1), {}, "Accuracy on all rows rises by 10.0 points"),
        ((0.005, 0.1), {}, "No arm is proved to beat plain. With a, accuracy on the shifted rows"),
        ((0.005, 0), {}, "a true gain under 1.7 points could have been missed"),
        ((0.005, -0.4), {}, "from 50.0% to 50.5%. Accuracy on all rows falls by 40.0 points"),
        ((-0.1, 0), {}, "No arm beats plain, and even the nearest is worse"),
        (([0.5] * 5, 0), {}, "stays at 50.0%"),
        (([0.9], 0), {}, "One seed can't tell"),
        ((0.1, 0), {"complete": False}, "So far: In a typical run, a beats"),
        ((0.1, 0), {"minor": ["this is look 2"]}, ". This is look 2, and"),
        ((0.1, 0), {"may_be_seen": True}, "a beats plain, though the model may have seen these"),
    ],
)
def test_the_answer_says_no_more_than_the_evidence(gains, remarks, words):
    table = {HEADLINE: {"a": gains[0]}, ORDINARY: {"a": gains[1]}}
    text = said({"": evidence(table)}, **remarks)
    assert words in text
    assert text.count(". ") < 3 and not {*";/_"} & {*text}


def test_what_finds_no_room_in_the_answer_becomes_a_caution():
    table = {HEADLINE: {"a": 0.1}, ORDINARY: {"a": -0.1}}
    result = answered({"": evidence(table)}, grave=["runs collapsed"], minor=["this is look 2"])
    assert result.text.endswith(". Runs collapsed, and accuracy on all rows falls by 10.0 points.")
    assert result.cautions == ["This is look 2."]


def test_with_conditions_the_answer_says_where():
    gains = {"rate=0": -0.1, "rate=1": 0.2}
    text = said({name: evidence({HEADLINE: {"a": gain}}) for name, gain in gains.items()}, 2)
    assert "a beats plain. With a at rate=1, accuracy on the shifted rows rises" in text


def test_a_claim_for_an_arm_that_is_fitted_on_dev_is_made_for_those_rows():
    [rows] = judge([evidence({HEADLINE: {"a": 0.1}})], "plain", HEADLINE, 1)
    findings = Findings("", rows, fitted_on_dev={"a": 1200})
    text = answer([findings], Question("plain", HEADLINE), Remarks()).text
    assert text.startswith("In a typical run with these 1,200 dev rows, a beats plain.")
