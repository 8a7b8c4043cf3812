import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from despur.terms.decorrelation import (
    CrossCovariance,
    Decorrelation,
    DecorrelationSettings,
    fourier_features,
    sample_weights,
    solve,
)
from support.runs import finish, make_run


def as_printed(u_ndk, w_n, estimator):
    """Equations 9 and 10, pair by pair; or the covariance under the weights."""
    n, d, _ = u_ndk.shape
    total = 0
    for i, j in itertools.combinations(range(d), 2):
        a, b, w = u_ndk[:, i], u_ndk[:, j], w_n[:, None]
        mean_a, mean_b = (w * a).sum(0) / n, (w * b).sum(0) / n
        if estimator == "scaled":
            covariance = (w * a - mean_a).T @ (w * b - mean_b) / (n - 1)
        else:
            covariance = (w * (a - mean_a)).T @ (b - mean_b) / n
        total = total + covariance.square().sum()
    return total


def random_features(seed):
    torch.manual_seed(seed)
    n, d, k = (int(torch.randint(low, high, ())) for low, high in ((2, 20), (2, 9), (1, 6)))
    z_nd, omega, phase = torch.randn(n, d), torch.randn(d, k), torch.rand(d, k) * 2 * torch.pi
    u_ndk = fourier_features(z_nd, omega, phase)
    for row, feature, wave in np.ndindex(n, d, k):
        angle = float(omega[feature, wave] * z_nd[row, feature] + phase[feature, wave])
        assert float(u_ndk[row, feature, wave]) == pytest.approx(2**0.5 * np.cos(angle), abs=1e-5)
    return u_ndk.double()


@pytest.mark.parametrize("estimator", ["weighted", "scaled"])
@pytest.mark.parametrize("seed", range(10))
def test_the_fast_form_equals_the_equation_in_value_and_gradient(estimator, seed):
    u_ndk = random_features(seed)
    logits = torch.randn(len(u_ndk), dtype=torch.float64, requires_grad=True)
    w_n = len(u_ndk) * logits.softmax(0)
    expected = as_printed(u_ndk, w_n, estimator)
    value, gradient = CrossCovariance(u_ndk, estimator)(w_n.detach())
    torch.testing.assert_close(value, expected.detach(), rtol=1e-9, atol=1e-11)
    # The weights sum to n, so gradients are compared along that surface.
    (wanted,) = torch.autograd.grad(expected, logits, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(w_n, logits, gradient)[0], wanted)


@pytest.mark.parametrize("estimator", ["weighted", "scaled"])
@pytest.mark.parametrize("remembered", [0, 3])
def test_the_solver_equals_momentum_descent_on_the_equation(estimator, remembered):
    u_ndk = random_features(3)
    rows = len(u_ndk)
    n, settings = rows - remembered, DecorrelationSettings(estimator=estimator, steps=7)
    fixed = torch.tensor([0.5, 1.0, 1.5], dtype=torch.float64)[:remembered]
    start = torch.randn(n, dtype=torch.float64) / 3
    logits = start.clone().requires_grad_()
    optimiser = torch.optim.SGD([logits], lr=0.02, momentum=settings.momentum)
    uniform = as_printed(u_ndk, torch.ones(rows, dtype=torch.float64), estimator)
    for _ in range(settings.steps):
        w_n = n * logits.softmax(0)
        covariance = as_printed(u_ndk, torch.cat([w_n, fixed]), estimator)
        optimiser.zero_grad()
        (rows * covariance / uniform + settings.penalty * w_n.square().sum()).backward()
        optimiser.step()
    found, _ = solve(CrossCovariance(u_ndk, estimator), start, fixed, settings, 0.02)
    torch.testing.assert_close(found, logits.detach())


@pytest.mark.parametrize("estimator", ["weighted", "scaled"])
@pytest.mark.parametrize("lr", [0.05, 1, 50])
@pytest.mark.parametrize("spread", [0.03, 1])
def test_the_solver_lowers_its_objective_however_large_the_rate(estimator, lr, spread):
    torch.manual_seed(0)
    z_nd = torch.randn(16) + spread * torch.randn(128, 2) @ torch.randn(2, 16)
    u_ndk = fourier_features(z_nd, torch.randn(16, 8), torch.rand(16, 8) * 2 * torch.pi)
    covariance, start = CrossCovariance(u_ndk, estimator), torch.zeros(128, dtype=torch.float64)
    settings = DecorrelationSettings(estimator=estimator, steps=40)
    logits, uniform = solve(covariance, start, start[:0], settings, lr)
    w_n = sample_weights(logits)
    assert covariance(w_n)[0] / uniform + settings.penalty * (w_n.square().mean() - 1) < 1


def planted(rows, agreement, seed):
    """A feature whose sign is the label, and a bolder one that only tends to agree with it."""
    generator = torch.Generator().manual_seed(seed)
    cause = torch.randn(rows, generator=generator)
    shortcut = cause.sign() * torch.where(torch.rand(rows, generator=generator) < agreement, 1, -1)
    return torch.stack([cause, shortcut], 1), (cause > 0).float()


def learn_weights(z_nd, epochs=4, size=250, **settings):
    torch.manual_seed(0)
    logged = {}
    context = SimpleNamespace(
        model=SimpleNamespace(width=z_nd.shape[1]),
        train_rows=len(z_nd),
        batch_size=size,
        log=logged.__setitem__,
    )
    term = Decorrelation(DecorrelationSettings(**{"penalty": 0.02} | settings), context)
    weights = torch.ones(len(z_nd))
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(z_nd)).split(size)]
    for number, rows in enumerate(batches):
        batch = SimpleNamespace(rows_n=rows.numpy(), send=torch.from_numpy)
        output = SimpleNamespace(features_nd=z_nd[rows])
        step = SimpleNamespace(number=number, batch_number=number, batch=batch, output=output)
        weights[rows] = term.row_weights(step)
    return weights


def correlation(z_nd, w_n):
    covariance = torch.cov(z_nd.T, aweights=w_n)
    return float(covariance[0, 1] / covariance.diag().prod().sqrt())


def shifted_accuracy(z_nd, labels, w_n):
    """Of a weighted and regularised logistic regression, where the shortcut says nothing."""
    coefficients = torch.zeros(2, requires_grad=True)
    optimiser = torch.optim.Adam([coefficients], lr=0.1, weight_decay=0.03)
    for _ in range(150):
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(z_nd @ coefficients, labels, w_n).backward()
        optimiser.step()
    shifted, truth = planted(20_000, 0.5, seed=1)
    return float(((shifted @ coefficients > 0) == truth).float().mean())


@pytest.mark.parametrize("form", [{}, {"weights": "batch", "memory": 0, "steps": 60}], ids=str)
def test_weighted_removes_a_planted_dependence_and_improves_shifted_accuracy(form):
    z_nd, labels = planted(2000, 0.9, seed=0)
    uniform, weights = torch.ones(len(z_nd)), learn_weights(z_nd, **form)
    shuffled = learn_weights(z_nd, control="shuffled", **form)
    assert correlation(z_nd, uniform) > 0.6
    assert abs(correlation(z_nd, weights)) < 0.15
    plain = shifted_accuracy(z_nd, labels, uniform)
    assert shifted_accuracy(z_nd, labels, weights) > plain + 0.04
    assert shifted_accuracy(z_nd, labels, shuffled) < plain + 0.02
    assert shuffled.std().item() == pytest.approx(weights.std().item(), rel=0.15)


def test_the_exactly_right_weights_raise_the_printed_estimator():
    """The reason for our default. Two binary features agree on 90% of the rows."""
    z_nd = torch.tensor([[0.0, 0]] * 45 + [[1, 1]] * 45 + [[0, 1]] * 5 + [[1, 0]] * 5)
    right = torch.tensor([25 / 45] * 90 + [5.0] * 10, dtype=torch.float64)
    torch.manual_seed(0)
    u_ndk = fourier_features(z_nd, torch.randn(2, 8), torch.rand(2, 8) * 2 * torch.pi)
    scaled, weighted = (CrossCovariance(u_ndk, e) for e in ("scaled", "weighted"))
    assert scaled(right)[0] > 8 * scaled(torch.ones_like(right))[0]
    assert weighted(right)[0] < 1e-9 * weighted(torch.ones_like(right))[0]


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({}, None),
        ({"lr": 0}, None),
        ({"lr": 1e-7}, "uniform"),
        ({"lr": 1, "penalty": 1e-4}, "piled"),
    ],
)
def test_weights_that_fail_quietly_are_reported(settings, warning):
    run = finish(make_run({"decorrelation": settings}, batch_size=16))
    assert [warning in text for text in run.warnings()] == ([True] if warning else [])


def test_the_weights_multiply_each_rows_task_loss():
    run = make_run({"decorrelation": {}})
    seen, original = [], run.terms["decorrelation"].row_weights
    run.terms["decorrelation"].row_weights = lambda step: (
        seen.append((original(step), step.losses_n)) or seen[0][0]
    )
    run.advance()
    weights, losses = seen[0]
    assert not weights.requires_grad
    assert weights.mean() == pytest.approx(1)
    assert weights.std() > 0.05
    expected = (weights * losses).mean().item()
    assert run.logbook.curves["loss/total"] == [(1, pytest.approx(expected))]


def under_selection_bias(rows, strength, generator):
    """The regression of Kuang et al. (2020), which a linear model can't fit exactly.

    Five features cause y. A sixth doesn't, but rows are kept if it lies near y, or near −y.
    """
    sources, others = (torch.randn(30 * rows, n, generator=generator) for n in (6, 5))
    causes = 0.8 * sources[:, :-1] + 0.2 * sources[:, 1:]
    y = causes @ torch.tensor([1 / 3, -2 / 3, 1, -1 / 3, 2 / 3]) + causes[:, :3].prod(1)
    chances = abs(strength) ** (-5 * (y - np.sign(strength) * others[:, -1]).abs())
    kept = (torch.rand(len(y), generator=generator) < chances).nonzero()[:rows, 0]
    return torch.cat([causes, others], 1)[kept], y[kept] + 0.3 * torch.randn(
        rows, generator=generator
    )


@pytest.mark.parametrize("seed", range(3))
def test_under_selection_bias_the_weights_lower_the_error_out_of_distribution(seed):
    """The positive control, at the default settings and batches of 32."""
    generator = torch.Generator().manual_seed(seed)
    (x, y), (shifted_x, shifted_y) = (under_selection_bias(2000, s, generator) for s in (2.5, -2.5))

    def error(**settings):
        roots = learn_weights(x, 2, 32, penalty=0.3, **settings).sqrt()[:, None]
        line = torch.linalg.lstsq(x * roots, y[:, None] * roots).solution[:, 0]
        return (shifted_x @ line - shifted_y).square().mean().sqrt().item()

    plain = error(lr=0)
    assert error() < 0.9 * plain
    assert error(control="shuffled") > 0.95 * plain
