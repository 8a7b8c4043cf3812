import numpy as np
import pytest
import torch
import torch.nn.functional as F

from despur.data.batches import Batch
from despur.models.head import all_logits
from despur.terms.base import Step
from despur.terms.mixed_capacity import refit
from support.runs import CPU, NO_DROPOUT, first_batch, make_run, random_pretrained
from support.shortcuts import reliance

PENALTY = 0.002


def through(x_nc, theta):
    return x_nc + x_nc @ theta[:-1] + theta[-1]


def objective(theta, x_nc, y_n, prior_c):
    return F.cross_entropy(through(x_nc, theta) + prior_c, y_n) + PENALTY * theta.square().sum()


def argmin(x_nc, y_n, prior_c):
    """By a general solver. Its derivative comes from the implicit function theorem."""
    theta = torch.zeros(4, 3, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [theta], max_iter=500, tolerance_change=0, line_search_fn="strong_wolfe"
    )

    def value(theta):
        return objective(theta, x_nc.detach(), y_n, prior_c)

    optimiser.step(lambda: (optimiser.zero_grad(), loss := value(theta), loss.backward())[1])
    hessian = torch.autograd.functional.hessian(value, theta).view(12, 12)
    (slope,) = torch.autograd.grad(objective(theta, x_nc, y_n, prior_c), theta, create_graph=True)
    return theta.detach() - (hessian.inverse() @ slope.flatten()).view(4, 3)


def test_the_loss_equals_its_equation_in_value_and_gradient():
    run = make_run({"mixed_capacity": {}}, pretrained=random_pretrained(**NO_DROPOUT))
    term, batch = run.terms["mixed_capacity"], first_batch(run.corpus, 24)
    output, y_n = run.model(batch), torch.tensor(batch.labels_n)
    ours = term.row_losses(Step(0, 0, 0, batch, output, None, batch))

    counts_c = torch.tensor(np.bincount(run.corpus.splits["train"].gold.labels) + 1.0)
    prior_c = (counts_c / counts_c.sum()).log()
    small, main = (
        through(x_nc, argmin(x_nc, y_n, prior_c)).log_softmax(1)
        for x_nc in (term.small(batch).logits_nc.double(), output.logits_nc.double())
    )
    theirs = F.cross_entropy(small + main + prior_c, y_n, reduction="none")
    theirs = theirs + 0.2 * F.cross_entropy(small + prior_c, y_n, reduction="none")
    torch.testing.assert_close(ours, theirs.float())
    inputs = [output.logits_nc, term.small.parameters["bert.pooler.dense.weight"]]
    gradients = (torch.autograd.grad(v.sum(), inputs, retain_graph=True) for v in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("scale", [0, 0.01, 1, 5, 15])
@pytest.mark.parametrize("labels", ["random", "right", "wrong", "one class"])
def test_the_refit_reaches_its_minimum_however_sure_the_logits_are(scale, labels):
    torch.manual_seed(0)
    x_nc, prior_c = scale * torch.randn(32, 3).double(), torch.tensor([-0.5, -1, -3]).double()
    y_n = {
        "random": torch.randint(3, (32,)),
        "right": x_nc.argmax(1),
        "wrong": x_nc.argmin(1),
        "one class": torch.full((32,), 2),
    }[labels]
    theta = refit(x_nc[None], y_n, prior_c, PENALTY)[0].requires_grad_()
    assert torch.autograd.grad(objective(theta, x_nc, y_n, prior_c), theta)[0].norm() < 1e-5


@pytest.mark.parametrize("model_type", ["bert", "electra"])
def test_the_evaluated_model_is_the_main_one_refitted_on_train(model_type):
    run = make_run({"mixed_capacity": {}}, pretrained=random_pretrained(model_type))
    train, prior_c = run.corpus.splits["train"], run.terms["mixed_capacity"].prior_c
    with run.model.evaluating():
        x_nc = run.model(Batch.gather(train.tokens, np.arange(50), None, CPU)).logits_nc.double()
    theta = argmin(x_nc, torch.tensor(train.gold.labels), prior_c)
    with run.folded() as model:
        found = all_logits(model, train.tokens, CPU)
    expected = (through(x_nc, theta) + prior_c).float()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_the_small_model_takes_a_planted_shortcut_off_the_main_one():
    plain, mixed = (reliance(method, seed=1) for method in ({}, {"mixed_capacity": {"lr": 3e-3}}))
    assert mixed[0] < plain[0] / 2
    assert mixed[1] > plain[1]
