import numpy as np
import pytest
from scipy import sparse

from despur.analysis.surrogate import (
    RIDGES,
    commonest,
    features,
    fit_surrogates,
    regress,
    regress_roughly,
)
from despur.stats.folds import folds


def random_rows(rows, columns, seed=0):
    generator = np.random.default_rng(seed)
    return generator, (generator.random((rows, columns)) < 0.3).astype(float)


@pytest.mark.parametrize("ridge", [0, 1, 30])
@pytest.mark.parametrize("rows", [12, 80])
def test_the_regression_equals_least_squares_on_dense_rows(ridge, rows):
    generator, x = random_rows(rows, 20)
    x[:, 1] = x[:, 0]
    y = generator.normal(size=(rows, 3)) / 4
    stacked = np.vstack([x - x.mean(0), np.sqrt(ridge) * np.eye(20)])
    plain = np.linalg.lstsq(stacked, np.vstack([y - y.mean(0), np.zeros((20, 3))]))[0]
    found, intercept = regress(sparse.csr_array(x), y, ridge)
    np.testing.assert_allclose(found, plain, atol=1e-4)
    np.testing.assert_allclose((x @ found + intercept).mean(0), y.mean(0), atol=1e-9)


@pytest.mark.parametrize("ridge", [0.1, 30])
def test_the_rough_regression_equals_the_exact_one(ridge):
    generator, x = random_rows(80, 20)
    rows = sparse.csr_array(x), generator.normal(size=(80, 3)) + x[:, :3] * [20, 1, 0], ridge
    for rough, exact in zip(regress_roughly(*rows), regress(*rows), strict=True):
        np.testing.assert_allclose(rough, exact, atol=0.01)


@pytest.mark.parametrize(
    ("rows", "noise", "ridges"), [(150, 3, (10, 300)), (400, 0.01, (0.1, 0.3))]
)
def test_the_default_ridge_predicts_about_as_well_as_the_best(rows, noise, ridges):
    generator, x = random_rows(rows, 120)
    logits = [x @ generator.normal(size=(120, 3)) / 1.5 + noise * generator.normal(size=(rows, 3))]
    found, *fixed = (
        fit_surrogates(sparse.csr_array(x), logits, np.arange(rows), ridge)[0]
        for ridge in (None, *RIDGES)
    )
    assert ridges[0] <= found.ridge <= ridges[1]
    assert found.r2_cross_validated > max(fit.r2_cross_validated for fit in fixed) - 0.05 > 0


def test_a_linear_model_is_recovered_centred_and_clipped():
    _, x = random_rows(200, 2)
    small, large = x @ [[3.0, 0, 0], [0, 1.5, 0]] + 7, x @ [[30.0, 0, 0], [0, 0, 0]]
    exact, clipped = fit_surrogates(sparse.csr_array(x), [small, large], np.arange(200), 0)
    np.testing.assert_allclose(exact.coefficients_fc, [[2, -1, -1], [-0.5, 1, -0.5]], atol=1e-6)
    assert (exact.r2, exact.r2_cross_validated) == pytest.approx((1, 1))
    np.testing.assert_allclose(clipped.coefficients_fc[0], [5, -5, -5])
    assert clipped.r2 == pytest.approx(1 - (15**2 + 2 * 5**2) / (20**2 + 2 * 10**2))


def test_noise_fits_in_sample_but_not_across_folds():
    generator, x = random_rows(500, 200)
    (found,) = fit_surrogates(
        sparse.csr_array(x), [generator.normal(size=(500, 3))], np.arange(500), 0
    )
    assert found.r2 == pytest.approx(200 / 500, abs=0.05)
    assert found.r2_cross_validated < 0


def test_rows_of_one_cluster_cannot_vouch_for_each_other():
    generator, x = random_rows(60, 100)
    clusters = np.repeat(np.arange(60), 3)
    occurs, logits = sparse.csr_array(x[clusters]), [generator.normal(size=(60, 3))[clusters]]
    assert fit_surrogates(occurs, logits, np.arange(180), 1)[0].r2_cross_validated > 0.7
    assert fit_surrogates(occurs, logits, clusters, 1)[0].r2_cross_validated < 0
    assert np.bincount(folds(None, clusters, 5, generator)).tolist() == [36] * 5


def test_logits_that_never_vary_have_no_r2():
    _, x = random_rows(20, 3)
    (found,) = fit_surrogates(sparse.csr_array(x), [np.ones((20, 2))], np.arange(20), 1)
    assert np.isnan(found.r2)


def test_a_feature_is_a_token_in_a_position():
    texts = (["No, no cat", "a dog"], ["a cat", "NO dog"])
    assert commonest(texts, 3) == ["no", "a", "cat"]
    found = features(texts, ["no", "cat", "absent"])
    assert found.names == [(0, "cat"), (0, "no"), (1, "cat"), (1, "no")]
    assert found.occurs_nf.toarray().tolist() == [[1, 1, 1, 0], [0, 0, 0, 1]]
