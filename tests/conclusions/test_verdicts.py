import numpy as np
import pytest

from despur.conclusions.answer import Findings, answer
from despur.conclusions.headline import headline, ordinary
from despur.conclusions.verdicts import Evidence, judge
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


def said(conditions, comparisons=1, **changes):
    rows = judge(list(conditions.values()), "plain", HEADLINE, comparisons, ORDINARY)
    facts = {"headline": HEADLINE, "ordinary": ORDINARY, "confirmed": True, "complete": True}
    findings = [Findings(*pair) for pair in zip(conditions, rows, strict=True)]
    return answer(findings, baseline="plain", comparisons=comparisons, **facts | changes)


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
    assert ". It costs 16.5 points on test" in text
    assert "; b loses 20.0 points there." in text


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
    assert headline(None, select, names, roles) == expected
    assert headline("named/f1", select, names, roles) == "named/f1"
    assert ordinary(names, roles, "dev") == names[0]


def test_the_answer_names_the_arm_its_gain_and_its_cost():
    table = {HEADLINE: {"a": 0.05, "b": 0.1, "c": -0.1}, ORDINARY: {"a": 0, "b": -0.03, "c": 0}}
    assert said({"": evidence(table)}, 3) == (
        "b beats plain on shifted by 10.0 points, the largest of 2 such gains; c is worse than "
        "plain. It costs 3.0 points on test (95% interval 1.8 to 4.2). Over 5 seeds, the "
        "difference on shifted lies between +7.8 and +12.2 with 95% confidence, allowing for its "
        "being the best of 3; a rare collapse could have been missed."
    )


@pytest.mark.parametrize(
    ("gains", "changes", "words"),
    [
        ((0.1, 0), {}, "Its cost on test is within noise"),
        ((0.1, -0.01), {}, "The runs can't tell what it costs on test, at -1.0 points"),
        ((0.1, 0.1), {}, "It costs nothing on test, where it is at +10.0"),
        (
            (0.005, 0.1),
            {},
            "No arm beats plain on shifted: a is at +0.5 points, which is within noise",
        ),
        ((0.005, 0), {}, "a true gain under 2.0 points could well be missed"),
        ((0.005, -0.4), {}, "It costs 40.0 points on test (95% interval 38.8 to 41.2"),
        ((0.013, 0), {}, "+1.3 points, short of a claim"),
        ((-0.1, 0), {}, "No arm beats plain on shifted: a is worse"),
        (([0.5] * 5, 0), {}, "ties with it at every seed"),
        (([0.9], 0), {}, "One seed can't tell"),
        ((0.1, 0), {"complete": False}, "So far: a beats"),
        ((0.1, 0), {"remarks": ["this is look 2"]}, "; this is look 2."),
    ],
)
def test_the_answer_says_no_more_than_the_evidence(gains, changes, words):
    table = {HEADLINE: {"a": gains[0]}, ORDINARY: {"a": gains[1]}}
    text = said({"": evidence(table)}, **changes)
    assert words in text
    assert text.count(". ") < 3


def test_with_conditions_the_answer_says_where():
    gains = {"rate=0": -0.1, "rate=1": 0.2}
    text = said({name: evidence({HEADLINE: {"a": gain}}) for name, gain in gains.items()}, 2)
    assert text.startswith("a beats plain on shifted at rate=1 by 20.0 points")
    assert "; a at rate=0 is worse than plain. " in text
