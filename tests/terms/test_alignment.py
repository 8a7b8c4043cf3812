import itertools
import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats

from despur.stats.mmd import mmd
from despur.terms.alignment import (
    AlignmentSettings,
    Critic,
    Points,
    critic_loss,
    critic_steps,
    distance,
)
from despur.training.optimiser import AdamW
from support.runs import finish, make_run, random_corpus
from support.shortcuts import trained_on_shortcut


def points(rows, length, width, seed):
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(1, length + 1, (rows, 1), generator=generator)
    states = torch.randn(rows, length, width, generator=generator, dtype=torch.float64)
    return Points(states.requires_grad_(), torch.arange(length) >= lengths)


def one_row(critic, states_ld):
    """The critic on a row without its padding, through torch's whole transformer layer."""
    first = states_ld[0]
    if critic.layer is not None:
        own, width = critic.layer, states_ld.shape[1]
        layer = torch.nn.TransformerEncoderLayer(width, 1, 4 * width, 0.0, "gelu", batch_first=True)
        layer.self_attn, layer.norm1, layer.norm2 = own.attention, own.first_norm, own.second_norm
        layer.linear1, layer.linear2 = own.feed_forward[0], own.feed_forward[2]
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            first = layer(states_ld[None])[0, 0]
    return critic.score(torch.nn.functional.gelu(critic.hidden(first)))[0]


def as_printed(critic, train, aux, kind):
    """What the critic minimises, and what the encoder does."""
    rows = [[s[~padding] for s, padding in zip(*side, strict=True)] for side in (train, aux)]
    f_train, f_aux = (torch.stack([one_row(critic, row) for row in side]) for side in rows)
    if kind == "wasserstein":
        gap = f_train.mean() - f_aux.mean()
        slopes = [
            torch.autograd.grad(one_row(critic, row), row, create_graph=True)[0].norm()
            for row in rows[0] + rows[1]
        ]
        return -(gap - 10 * ((torch.stack(slopes) - 1) ** 2).mean()), gap
    p_train, p_aux = f_train.sigmoid(), f_aux.sigmoid()
    c = -p_train.log().mean() - (1 - p_aux).log().mean()
    exchanged = -(1 - p_train).log().mean() - p_aux.log().mean()
    return c, math.log(4) - c if kind == "js" else exchanged


@pytest.mark.parametrize("kind", ["js", "nonsaturating", "wasserstein"])
@pytest.mark.parametrize("form", ["mlp", "transformer"])
def test_both_objectives_equal_their_equations_in_value_and_gradient(kind, form):
    torch.manual_seed(0)
    settings = AlignmentSettings(distance=kind, critic=form, critic_width=7)
    critic = Critic(6, settings).double()
    train, aux = (points(5, 1 if form == "mlp" else 4, 6, seed) for seed in (1, 2))
    found = (
        critic_loss(critic, train, aux, settings),
        distance(critic(train), critic(aux), settings),
    )
    learners = list(critic.parameters()), [train.states_nld, aux.states_nld]
    for ours, theirs, inputs in zip(
        found, as_printed(critic, train, aux, kind), learners, strict=True
    ):
        torch.testing.assert_close(ours, theirs)
        gradients = [torch.autograd.grad(v, inputs, retain_graph=True) for v in (ours, theirs)]
        torch.testing.assert_close(*gradients)


def fitted_distance(kind, shift, **settings):
    torch.manual_seed(0)
    settings = AlignmentSettings(distance=kind, critic_width=32, **settings)
    critic = Critic(2, settings)
    optimiser = AdamW([(critic.parameters(), 5e-3)])

    def draw(rows):
        moved = torch.randn(rows, 1, 2) + torch.tensor([shift, 0.0])
        return Points(moved, None), Points(torch.randn(rows, 1, 2), None)

    for _ in range(400):
        optimiser.minimise(critic_loss(critic, *draw(256), settings))
    return distance(*map(critic, draw(50_000)), settings).item()


@pytest.mark.parametrize("shift", [0.0, 1.0, 3.0])
def test_js_on_gaussians_is_twice_their_divergence(shift):
    x = np.linspace(-10, 13, 10_001)
    p, q = stats.norm.pdf(x, shift), stats.norm.pdf(x)
    twice = integrate.trapezoid(p * np.log(2 * p / (p + q)) + q * np.log(2 * q / (p + q)), x)
    assert fitted_distance("js", shift) == pytest.approx(twice, abs=0.02)


@pytest.mark.parametrize("shift", [0.0, 0.5, 1.5])
def test_wasserstein_on_gaussians_is_their_shift(shift):
    # The penalty is soft: the best slope is 1 + shift / 20, not 1. And it binds only where there
    # are points, so clouds that are far apart would measure more.
    assert fitted_distance("wasserstein", shift) == pytest.approx(shift * (1 + shift / 20), abs=0.1)


@pytest.mark.parametrize("ratio", [0.1, 1 / 3, 1, 1.5, 4])
def test_the_critic_takes_its_ratio_of_steps_evenly(ratio):
    each = np.diff([critic_steps(step, ratio) for step in range(31)])
    assert each.sum() == round(30 * ratio)
    assert each[0] >= 1
    assert each.max() - each.min() <= 1


@pytest.mark.parametrize("batches", ["recent", "fresh"])
def test_critic_steps_move_only_the_critic_and_task_steps_only_the_model(batches):
    method = {"alignment": {"critic_ratio": 0.5, "critic_batches": batches}}
    run = make_run(method, warmup=0, accumulation=2)
    term = run.terms["alignment"]

    def copy(tensors):
        return torch.cat([tensor.detach().flatten() for tensor in tensors])

    minimise = term.optimiser.minimise

    def checked(loss):
        minimise(loss)
        assert all(parameter.grad is None for parameter in run.model.parameters.values())

    term.optimiser.minimise = checked
    run.step()
    critic, model = copy(term.critic.parameters()), copy(run.model.parameters.values())
    run.step()
    assert torch.equal(copy(term.critic.parameters()), critic)
    assert not torch.equal(copy(run.model.parameters.values()), model)
    assert all(parameter.grad is None for parameter in term.critic.parameters())
    finish(run)
    assert term.optimiser.state()["count.0"] == 3


def test_the_curves_show_no_difference_between_splits_that_have_none():
    corpus = random_corpus(2000)
    run = finish(make_run({"alignment": {"beta": 0}}, corpus=corpus, steps=100, log_every=100))
    assert run.logbook.curves["alignment/critic_auc"] == [(100, pytest.approx(0.5, abs=0.04))]
    assert run.logbook.curves["alignment/distance"][0][1] < 0.01


def test_a_critic_that_scores_all_rows_alike_is_at_chance():
    run = make_run({"alignment": {}}, steps=1)
    torch.nn.init.zeros_(run.terms["alignment"].critic.score.weight)
    assert finish(run).logbook.curves["alignment/critic_auc"] == [(1, 0.5)]


def test_mmd_equals_its_equation_in_value_and_gradient():
    torch.manual_seed(0)
    x, y = (torch.randn(n, 3, dtype=torch.float64).add(n).requires_grad_() for n in (4, 5))

    def apart(rows):
        return [(a - b).square().sum() for a, b in itertools.permutations(rows, 2)]

    def mean_kernel(squares):
        scale = sum(apart([*x, *y])) / 72
        widths = (scale / 4, scale / 2, scale, 2 * scale, 4 * scale)
        return torch.stack([(-d / s).exp() for d in squares for s in widths]).mean()

    across = mean_kernel([(a - b).square().sum() for a in x for b in y])
    values = mmd(x, y), mean_kernel(apart(x)) + mean_kernel(apart(y)) - 2 * across
    torch.testing.assert_close(*values)
    torch.testing.assert_close(*(torch.autograd.grad(value, (x, y)) for value in values))


@pytest.mark.parametrize(("shift", "scale"), [(0.0, 3.0), (1.0, 3.0), (3.0, 3.0), (0.0, None)])
def test_mmd_on_gaussians_averages_the_known_value_even_on_tiny_batches(shift, scale):
    # For N(μ, I) and N(0, I) in two dimensions, E k = exp(−‖μ‖² / (s + 4)) / (1 + 4 / s).
    widths = (scale or 1) * np.array([0.25, 0.5, 1, 2, 4])
    known = np.mean(2 * (1 - np.exp(-(shift**2) / (widths + 4))) / (1 + 4 / widths))
    torch.manual_seed(0)
    moved = torch.randn(20_000, 4, 2) + torch.tensor([shift, 0])
    found = torch.vmap(lambda x, y: mmd(x, y, scale))(moved, torch.randn(20_000, 5, 2))
    assert found.mean().item() == pytest.approx(known, abs=0.006)


def test_mmd_removes_a_planted_shortcut_that_aux_lacks():
    plain, aligned = (
        trained_on_shortcut(method, seed=1).metrics()["dev"]["accuracy"]
        for method in ({}, {"alignment": {"distance": "mmd", "beta": 1}})
    )
    assert plain < 0.6
    assert aligned > 0.7
