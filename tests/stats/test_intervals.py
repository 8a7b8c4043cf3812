import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from despur.metrics.classification import FixedMix, Labels
from despur.stats import intervals, power
from despur.stats.intervals import Estimate, difference, estimate, student, summary
from despur.stats.multiplicity import holm
from despur.stats.scores import Scores


def paired(arm, baseline):
    return difference(Scores(arm), Scores(baseline))


def p_value(found):
    return student(found).p


def scores_of(cells):
    """An arm's scores from its accuracy on each of equal clusters (seeds × clusters)."""
    means = cells.mean(1, keepdims=True)
    influence = (cells - means) / (cells.shape[1] - 1)
    return Scores(dict(enumerate(means[:, 0].tolist())), dict(enumerate(influence)))


def crossed(generator, seed_sd, cluster_sd, both_sd, seeds=5, clusters=40):
    return (
        generator.normal(0, seed_sd, (seeds, 1))
        + generator.normal(0, cluster_sd, clusters)
        + generator.normal(0, both_sd, (seeds, clusters))
    )


@pytest.mark.parametrize("seed", range(20))
def test_without_rows_the_interval_and_the_test_are_scipys_paired_t(seed):
    generator = np.random.default_rng(seed)
    baseline = generator.normal(0.6, 0.05, generator.integers(2, 12))
    arm = baseline + generator.normal(generator.normal(0, 0.02), 0.02, len(baseline))
    own = estimate(arm.tolist())
    assert (own.n, own.sd, own.noise) == (len(arm), pytest.approx(arm.std(ddof=1)), "seeds")
    assert (own.low, own.high) == pytest.approx(stats.ttest_1samp(arm, 0).confidence_interval())

    test = stats.ttest_rel(arm, baseline)
    found = paired(dict(reversed(list(enumerate(arm)))), dict(enumerate(baseline)))
    assert (found.low, found.high) == pytest.approx(test.confidence_interval())
    assert p_value(found) == pytest.approx(test.pvalue)


def test_only_shared_seeds_are_paired_and_one_gives_no_interval():
    found = paired({1: 0.9, 2: 0.7}, {2: 0.5, 3: 0.1})
    assert (found.n, found.mean, found.low) == (1, pytest.approx(0.2), None)
    assert paired({1: 0.9}, {2: 0.5}) is None


@pytest.mark.parametrize("seed", range(10))
def test_the_rows_variance_is_that_of_a_two_way_analysis_of_variance(seed):
    generator = np.random.default_rng(seed)
    seeds, clusters, size = 4, 30, 6
    ease = generator.beta(1, 1, clusters).repeat(size)
    right = generator.random((seeds, clusters * size)) < ease
    gold, numbers = Labels(np.ones(clusters * size, dtype=int)), np.arange(clusters).repeat(size)
    runs = dict(enumerate(right.astype(int)))
    found = summary(
        Scores(
            {s: gold.score(run)["accuracy"] for s, run in runs.items()},
            {s: gold.influence(run, numbers)["accuracy"] for s, run in runs.items()},
        )
    )
    cells = right.reshape(seeds, clusters, size).mean(2)
    left = cells - cells.mean(0) - cells.mean(1, keepdims=True) + cells.mean()
    interaction = (left**2).sum() / ((seeds - 1) * (clusters - 1))
    between = seeds * cells.mean(0).var(ddof=1)
    assert found.rows_se**2 == pytest.approx((between - interaction) / (seeds * clusters))
    assert (found.noise, found.clusters) == ("seeds and rows", clusters)


@pytest.mark.parametrize("seed", range(10))
def test_with_a_fixed_mix_a_cluster_is_left_out_and_each_label_keeps_its_share(seed):
    generator = np.random.default_rng(seed)
    labels, predictions = generator.integers(3, size=(2, 90))
    clusters = generator.integers(25, size=90)
    few = np.flatnonzero((labels == 0) & (clusters < 8))
    gold = FixedMix(labels, {"few": few}, per_class=("a", "b", "c"))
    found, whole = gold.influence(predictions, clusters), gold.score(predictions)
    for i, cluster in enumerate(np.unique(clusters)):
        kept = clusters != cluster
        weights = kept * (np.bincount(labels) / np.bincount(labels[kept]))[labels]
        for metric, rows in {"accuracy": labels >= 0, "b/precision": predictions == 1}.items():
            without = np.average((predictions == labels)[rows], weights=weights[rows])
            assert found[metric][i] == pytest.approx(whole[metric] - without, abs=1e-12)
        assert found["few"][i] == 0 or cluster in clusters[few]


@pytest.mark.parametrize(
    "spreads", [(0.02, 0, 0.01), (0.02, 0.1, 0.1), (0.002, 0.2, 0.1), (0, 0, 0.3)], ids=str
)
def test_the_interval_covers_whichever_noise_dominates_and_agrees_with_the_test(spreads):
    generator, repeats, covered = np.random.default_rng(0), 1500, 0
    for _ in range(repeats):
        found = summary(scores_of(crossed(generator, *spreads)))
        covered += (holds := found.low <= 0 <= found.high)
        assert holds == (p_value(found) >= 0.05)
        assert found.low <= found.seed_low <= found.seed_high <= found.high
    assert 0.93 <= covered / repeats <= 0.98


def test_the_interval_covers_runs_that_collapse_to_one_class_each():
    generator, repeats, covered = np.random.default_rng(0), 1500, 0
    for _ in range(repeats):
        labels, right = generator.random((2, 200)) < [[0.5], [0.97]]
        collapsed = labels == (generator.random((5, 1)) < 0.5)
        found = difference(scores_of(1.0 * collapsed), scores_of(np.tile(1.0 * right, (5, 1))))
        covered += found.low <= 0.5 - 0.97 <= found.high
    assert 0.93 <= covered / repeats <= 0.98


def test_the_rows_noise_that_two_arms_share_leaves_their_difference():
    generator = np.random.default_rng(0)
    shared = generator.normal(0.5, 0.2, 40)
    arm, baseline = (scores_of(shared + crossed(generator, 0.001, 0, 0.001)) for _ in range(2))
    assert summary(arm).rows_se > 0.02
    assert difference(arm, baseline).rows_se < 0.001


def test_few_clusters_or_missing_predictions_leave_an_interval_over_seeds_that_says_so():
    whole = scores_of(crossed(np.random.default_rng(0), 0.01, 0.1, 0.01))
    plain = estimate(list(whole.by_seed.values()))
    few = {seed: row * (np.arange(40) < 9) for seed, row in whole.influence.items()}
    one = {seed: np.array([np.nan] + [0.0] * 39) for seed in whole.by_seed}
    missing = {seed: row for seed, row in whole.influence.items() if seed}
    uneven = {seed: row[seed:] for seed, row in whole.influence.items()}
    assert summary(whole).high > plain.high
    for influence in (few, one, missing, uneven, {}):
        assert summary(Scores(whole.by_seed, influence)) == plain
    assert difference(whole, Scores(whole.by_seed, missing)).noise == "seeds"


def test_a_difference_that_never_varies_gets_the_sign_tests_evidence_and_no_more():
    for seeds in (2, 5, 8):
        base = {seed: 0.1 * seed for seed in range(seeds)}
        found = paired({seed: value + 0.01 for seed, value in base.items()}, base)
        assert found.flat
        assert p_value(found) == pytest.approx(stats.binomtest(seeds, seeds).pvalue)
        assert power.detectable(found, 0.05) is power.chance_above_zero(found) is None
        assert p_value(paired(base, base)) == 1


def test_seeds_that_agree_exactly_still_get_the_rows_noise():
    cells = np.tile(np.random.default_rng(0).random(40), (5, 1))
    found = summary(scores_of(cells))
    expected = stats.t.interval(0.95, 39 / 2, cells.mean(), stats.sem(cells[0]))
    assert (found.low, found.high) == pytest.approx(expected)
    assert not found.flat


@pytest.mark.parametrize("seed", range(10))
def test_holm_is_the_closure_of_bonferronis_test(seed):
    made = (np.random.default_rng(seed).random(4) ** 4).tolist()
    planned = [*made, 1, 1]
    subsets = [s for k in range(1, 7) for s in itertools.combinations(range(6), k)]
    closure = [
        max(min(1, len(s) * min(planned[j] for j in s)) for s in subsets if i in s)
        for i in range(4)
    ]
    assert holm(made, 6) == pytest.approx(closure)


@pytest.mark.parametrize(("seeds", "comparisons"), [(2, 1), (3, 12), (5, 1), (5, 4), (30, 2)])
def test_the_detectable_effect_is_found_four_times_in_five(seeds, comparisons):
    effect = power.detectable(intervals.Estimate(5, 0, 1.0), 0.04 / comparisons, seeds)
    draws = np.random.default_rng(0).normal(effect, 1, (20_000, seeds))
    found = stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.04 / comparisons
    assert found.mean() == pytest.approx(0.8, abs=0.01)


def test_the_win_chance_is_as_often_right_as_it_says():
    generator = np.random.default_rng(0)
    draws = generator.normal(0, 1, (6000, 6)) + generator.uniform(-8, 8, (6000, 1))
    chances = np.array([power.chance_above_zero(estimate(row[:5].tolist())) for row in draws])
    for low, high in ((0.05, 0.35), (0.65, 0.95)):
        said = (low < chances) & (chances < high)
        error = 3 * math.sqrt(0.16 / said.sum())
        assert (draws[said, 5] > 0).mean() == pytest.approx(chances[said].mean(), abs=error)


def test_a_skewed_score_seldom_wins_because_the_split_lacks_its_few_bad_rows():
    """Both means are 0.02. The arm's comes from one row in thirty, and the baseline's from all."""
    generator, claims = np.random.default_rng(0), Counter()
    for _ in range(400):
        rows = 0.6 * (generator.random(100) < 1 / 30), generator.exponential(0.02, 100)
        for is_skewed in (False, True):
            arms = (scores_of(np.tile(of_arm, (3, 1))) for of_arm in rows)
            gain = difference(*(replace(arm, fewest=100, is_skewed=is_skewed) for arm in arms))
            claims[is_skewed] += gain.high < 0
    assert claims[True] <= 0.025 * 400 < claims[False]


def test_more_seeds_are_futile_where_the_interval_is_far_wider_than_the_seeds_explain():
    plain = Estimate(5, 0.12, 0.02, 0.06, 0.18, rows_se=0.03, rows_df=100)
    assert power.predictive_power(plain, 0.12, 15, 0.02) > 0.9
    assert power.predictive_power(replace(plain, low=-0.03), 0.12, 15, 0.02) < 0.1
