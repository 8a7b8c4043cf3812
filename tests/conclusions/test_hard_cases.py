"""Small groups, seeds that collapse, many arms and added seeds."""

import re

import numpy as np
import pytest
from scipy import stats

from despur.conclusions.answer import answer
from despur.conclusions.comparison import compare
from despur.conclusions.findings import Findings, Question, Remarks
from despur.conclusions.rows import Evidence
from despur.conclusions.verdicts import judge
from despur.metrics.groups import Group
from despur.stats import collapsing, contrasts, pooling
from despur.stats.multiplicity import shares_of_level
from despur.stats.scores import Collapses, Scores
from support.simulated import simulate
from support.studies import small_job, truth

WORST = "test/worst_group_accuracy"


def grouped(generator, levels, rows):
    """Five seeds that mostly agree on which rows are hard."""
    shape, count = (len(levels), rows), len(levels)
    hardness = np.where(
        generator.random((5, *shape)) < 0.2, generator.random((5, *shape)), generator.random(shape)
    )
    right = hardness < np.array(levels)[:, None]
    means = right.mean(-1)
    moved = ((right - means[..., None])[:, None] * np.eye(count)[:, :, None]).reshape(5, count, -1)
    groups = {
        str(g): Scores(
            dict(enumerate(means[:, g])), dict(enumerate(moved[:, g] / (rows - 1))), rows
        )
        for g in range(count)
    }
    worst = {s: groups[str(g)].influence[s] for s, g in enumerate(means.argmin(1))}
    return Scores(dict(enumerate(means.min(1))), worst, groups=groups)


def judged(arms, name=WORST):
    evidence = Evidence({name: arms}, {"test": "test"}, list(arms))
    return judge([evidence], "plain", name, len(arms) - 1)[0]


def said(rows, **facts):
    question = Question("plain", rows[0].name)
    return answer([Findings("", rows, **facts)], question, Remarks()).text


@pytest.mark.parametrize(("groups", "rows"), [(8, 30), (4, 8)])
def test_tied_groups_are_reported_too_low_and_yet_covered_and_not_called_worse(groups, rows):
    generator, means, covered = np.random.default_rng(0), [], 0
    for _ in range(60):
        plain, tied = (
            grouped(generator, [0.6] + [rest] * (groups - 1), rows) for rest in (0.95, 0.6)
        )
        _, row = judged({"plain": plain, "tied": tied})
        assert row.verdict not in ("better", "worse")
        means.append(row.estimate.mean)
        covered += row.estimate.low <= 0.6 <= row.estimate.high
    assert np.mean(means) < 0.5
    assert covered >= 56


def test_large_groups_give_a_verdict_and_small_ones_the_rows_that_would():
    def rows(size):
        generator = np.random.default_rng(0)
        return judged(
            {a: grouped(generator, [p, 0.9], size) for a, p in (("plain", 0.5), ("a", 0.7))}
        )

    assert rows(400)[1].verdict == "better"
    groups = [Group("kind", kind, None, kind, f"rows of kind {kind}", 12) for kind in "01"]
    text = said(rows(12), groups=groups)
    needed = re.search(r"would take about (\d+) rows in the smallest group, which has 12", text)
    assert rows(2 * int(needed[1]))[1].verdict == "better"


@pytest.mark.parametrize(
    ("control", "words"),
    [
        (0.5, "a beats plain and the controls"),
        (0.68, "a beats plain, but no method is proved to do better than a moved threshold"),
        (0.8, "moved beats plain, but no method is proved to do better than a moved threshold"),
    ],
)
def test_the_answer_says_whether_a_method_beats_a_moved_threshold(control, words):
    generator, levels = np.random.default_rng(0), {"plain": 0.3, "moved": control, "a": 0.7}
    arms = {arm: grouped(generator, [level, 0.95], 600) for arm, level in levels.items()}
    against = judged({"plain": arms["moved"], "a": arms["a"]})[1:]
    assert re.search(words, said(judged(arms), against_control=against))


@pytest.mark.parametrize(
    ("fitted", "control", "scope"),
    [
        ("moved", 0.5, "In a typical run with these 300 dev rows, a beats plain and the controls"),
        ("moved", 0.68, "In a typical run, a beats plain, but"),
        ("plain", 0.68, "In a typical run with these 300 dev rows, a beats plain, but"),
    ],
)
def test_a_win_over_an_arm_that_is_fitted_on_dev_is_claimed_for_those_rows(fitted, control, scope):
    generator, levels = np.random.default_rng(0), {"plain": 0.3, "moved": control, "a": 0.7}
    arms = {arm: grouped(generator, [level, 0.95], 600) for arm, level in levels.items()}
    against = judged({"plain": arms["moved"], "a": arms["a"]})[1:]
    facts = {"against_control": against, "controls": ["moved"], "fitted_on_dev": {fitted: 300}}
    assert said(judged(arms), **facts).startswith(scope)


def test_an_interval_of_a_difference_ends_at_a_hundred_points_and_is_not_quoted():
    plain, arm = (Scores(dict(enumerate(own))) for own in ([0.1, 0.3], [0.7, 0.4]))
    rows = judged({"plain": plain, "a": arm}, "test/accuracy")
    assert rows[1].adjusted == (-1, 1)
    assert said(rows).endswith("20% to 55%. There are too few seeds to prove any gain.")


def test_a_collapse_in_the_search_denies_the_claim_that_five_clean_seeds_would_give():
    plain = Scores(dict(enumerate([0.70, 0.71, 0.69, 0.70, 0.705])))
    ours = dict(enumerate([0.74, 0.745, 0.735, 0.745, 0.74]))
    clean = judged({"plain": plain, "a": Scores(ours)}, "test/accuracy")
    assert clean[1].verdict == "better"
    known = Scores(ours, collapses=Collapses(frozenset(), 1, 5, -0.35))
    _, row = judged({"plain": plain, "a": known}, "test/accuracy")
    assert (row.verdict, row.sound_mean) == ("within noise", pytest.approx(0.741))
    rate = stats.binomtest(1, 10).proportion_ci()
    assert contrasts.level(known).low == pytest.approx(0.741 - 0.35 * rate.high, abs=0.002)


def test_only_a_run_far_under_the_others_counts_as_a_collapse():
    assert collapsing.far_below([0.8, 0.81, 0.5, 0.79, 0.75], 0.1) == [0, 0, 1, 0, 0]
    assert not any(collapsing.far_below([0.8, 0.6, 0.5, 0.7, 0.4], 0.1))


@pytest.mark.parametrize("reducible", [1, 0.3])
@pytest.mark.parametrize("looks", [(5, 8, 11, 15), (2, 3, 4, 30)], ids=str)
def test_testing_again_and_again_stays_within_the_level(looks, reducible):
    generator, level = np.random.default_rng(0), 0.02
    of_rows = generator.normal(0, (1 - reducible) ** 0.5, 100_000)
    of_seeds = generator.normal(0, (reducible * looks[0]) ** 0.5, (100_000, looks[-1]))
    z = [
        (of_rows + of_seeds[:, :n].mean(1)) / (1 - reducible + reducible * looks[0] / n) ** 0.5
        for n in looks
    ]
    shares = np.array(shares_of_level(looks, reducible))
    assert shares[0] == pytest.approx(1 - 0.368 * reducible, abs=1e-3)
    assert 0.7 * level < (level * shares > stats.norm.sf(z).T).any(1).mean() < 1.05 * level


@pytest.mark.parametrize("seed", range(5))
def test_the_pooled_variance_is_that_of_a_two_way_analysis_without_a_wild_arm(seed):
    generator = np.random.default_rng(seed)
    table = generator.normal(size=(6, 5)) + generator.normal(0, 3, 5)
    left = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    arms = dict(zip("abcdef", table.tolist(), strict=True))
    found = pooling.spreads(arms | {"wild": [100, -80, 30, 0, -60]}, "a")
    assert set(found) == set("bcdef")
    assert found["b"].pooled == pytest.approx((2 * (left**2).sum() / 20, 20))


GAINS = {"clear": 0.1, "open": 0.018, "hopeless": -0.01}


def job(confirm_seeds):
    arms = {name: {"method": {"purification": {"alpha": 1 + gain}}} for name, gain in GAINS.items()}
    return small_job(arms={"baseline": {}} | arms, search={}, seeds=1, confirm_seeds=confirm_seeds)


def score(order, split):
    alpha = getattr(order.config.method.get("purification"), "alpha", 1)
    noise = np.random.default_rng([round(1000 * alpha), order.key.seed]).normal(0, 0.015)
    return alpha - 0.5 + noise


def headline_rows(store):
    comparison = compare(store)
    assert comparison.complete
    return {r.arm: r for r in comparison.conditions[0].rows if r.name == comparison.headline}


def test_auto_adds_seeds_only_where_the_answer_is_open_whatever_the_timing(tmp_path):
    store, _ = simulate(tmp_path / "a", job("auto"), score)
    rows = headline_rows(store)
    seeds = {arm: row.estimate.n for arm, row in rows.items()}
    assert seeds["baseline"] == seeds["open"] > seeds["clear"] == seeds["hopeless"] == 5
    assert rows["clear"].verdict == rows["open"].verdict == "better"

    simulate(tmp_path / "b", job("auto"), score, workers=7)
    assert truth(tmp_path / "b") == truth(tmp_path / "a")
    while simulate(tmp_path / "c", job("auto"), score, workers=3, stop_after=7)[1]:
        pass
    assert truth(tmp_path / "c") == truth(tmp_path / "a")


def test_raising_the_seeds_by_hand_costs_what_auto_pays_for_the_same_looks(tmp_path):
    at_once = headline_rows(simulate(tmp_path / "a", job(8), score)[0])["clear"]
    simulate(tmp_path / "b", job(5), score)
    raised = headline_rows(simulate(tmp_path / "b", job(8), score)[0])["clear"]
    assert (raised.by_seed, raised.p) == (at_once.by_seed, at_once.p)
    assert raised.adjusted[1] > at_once.adjusted[1]
