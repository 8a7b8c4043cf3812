from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from despur.data.tokens import tokenise
from despur.metrics.classification import Labels
from despur.terms.auxiliary.calibration import calibrated, logistic_regression
from despur.terms.auxiliary.overlap import overlap_features
from despur.terms.auxiliary.recipes import Prepared
from despur.terms.base import Step
from despur.terms.bias_model import reweight
from despur.training.auxiliary_models import auxiliary_models_of
from despur.training.inputs import RunInputs
from despur.training.loop import Run
from support.documents import toy_tokenizer
from support.runs import CPU, first_batch, make_config, random_corpus, random_pretrained
from support.shortcuts import reliance


def run_given(b_nc, t_nc, corpus, **settings):
    prepared = {
        ("bias_model", name): Prepared(p_nc.log().numpy(), np.ones(len(p_nc), bool))
        for name, p_nc in (("biased model", b_nc), ("teacher", t_nc))
    }
    config = make_config({"bias_model": settings}, steps=5)
    return Run(config, 0, RunInputs(corpus, random_pretrained(), prepared=prepared), CPU)


def losses_at(run, number):
    batch = first_batch(run.corpus)
    output = run.model(batch)
    step = Step(number, 0, number, batch, output, run.model.losses(output, batch), batch)
    return run.terms["bias_model"].row_losses(step), output, batch.labels_n


def normalised(p_c):
    return p_c / p_c.sum()


def as_printed(combine, p_nc, b_nc, t_nc, g_n, y_n):
    mean_weight = sum(1 - b[y] for b, y in zip(b_nc, y_n, strict=True)) / len(y_n)
    for p, b, t, g, y in zip(p_nc, b_nc, t_nc, g_n, y_n, strict=True):
        if combine == "reweight":
            yield -(1 - b[y]) / mean_weight * p[y].log()
        elif combine == "product":
            yield -normalised(p * b)[y].log()
        elif combine == "mixin":
            q = normalised(b**g)
            yield -normalised(p * b**g)[y].log() - 0.4 * (q * q.log()).sum()
        else:
            yield -(normalised(t ** (1 - b[y])) * p.log()).sum()


@pytest.mark.parametrize("combine", ["reweight", "product", "mixin", "confidence"])
def test_each_combination_equals_its_equation_in_value_and_gradient(combine):
    b_nc, t_nc = torch.randn(2, 50, 3, generator=torch.Generator().manual_seed(0)).softmax(2)
    settings = {"strength": 2, "anneal_to": 0.6, "plain_weight": 0.3, "entropy_weight": 0.4}
    run = run_given(b_nc, t_nc, random_corpus(), combine=combine, **settings)
    # At the middle one of five steps, the strength has fallen half-way from 2 to 1.2.
    ours, output, y_n = losses_at(run, 2)
    term, p_nc = run.terms["bias_model"], output.logits_nc.softmax(1)
    g_n = (1 + term.gate(output.features_nd).exp()).log() if combine == "mixin" else y_n
    tempered = [normalised(b**1.6) for b in b_nc[:8]]
    theirs = torch.stack(list(as_printed(combine, p_nc, tempered, t_nc[:8], g_n, y_n)))
    theirs = theirs - 0.3 * p_nc[range(8), y_n].log()
    torch.testing.assert_close(ours, theirs)
    inputs = [output.features_nd, output.logits_nc, *term.trained_with_head()]
    gradients = (torch.autograd.grad(v.sum(), inputs, retain_graph=True) for v in (ours, theirs))
    torch.testing.assert_close(*gradients)


def test_weights_stay_finite_when_the_biased_model_is_sure_of_every_row():
    log_b_nc = torch.tensor([[0.0, -200], [0, -201]])
    found = reweight(torch.zeros(2, 2), log_b_nc, torch.tensor([0, 0])) / np.log(2)
    torch.testing.assert_close(found, 2 * torch.tensor([1.0, 0]).softmax(0))


def test_a_product_leaves_the_main_model_to_rule_out_a_class_that_train_lacks():
    corpus, b_nc = random_corpus(), torch.tensor([0.5, 0.5, 1e-9]).expand(50, 3)
    train = corpus.splits["train"]
    corpus.splits["train"] = replace(train, gold=Labels(train.gold.labels % 2))
    losses_n, output, _ = losses_at(run_given(b_nc, b_nc, corpus), 0)
    (gradient_nc,) = torch.autograd.grad(losses_n.sum(), output.logits_nc)
    assert (gradient_nc[:, 2] >= output.logits_nc.softmax(1)[:, 2]).all()


@pytest.mark.parametrize("kind", ["temperature", "dirichlet"])
def test_calibration_recovers_the_true_probabilities_from_the_held_out_rows_alone(kind):
    torch.manual_seed(0)
    true_nc = torch.randn(8000, 3).softmax(1)
    labels_n, held_out_n = true_nc.multinomial(1)[:, 0], torch.arange(8000) % 2 == 0
    labels_n[~held_out_n] = 0
    shift_c = torch.tensor([2.0, 0, -1]) * (kind == "dirichlet")
    log_b_nc = (3 * true_nc.log() + shift_c).log_softmax(1)
    assert (log_b_nc.exp() - true_nc).abs().mean() > 0.1
    assert (calibrated(log_b_nc, labels_n, held_out_n, kind).exp() - true_nc).abs().mean() < 0.02


@pytest.mark.parametrize("kind", ["temperature", "dirichlet"])
def test_calibration_stays_finite_on_separable_rows_that_lack_a_class(kind):
    labels_n = torch.arange(40) % 2
    log_b_nc = torch.eye(3)[labels_n].log_softmax(1)
    assert calibrated(log_b_nc, labels_n, labels_n >= 0, kind).min() > -20


def test_logistic_regression_is_at_the_minimum_of_its_objective():
    torch.manual_seed(0)
    x_nf, y_n = torch.randn(200, 2), torch.randint(3, (200,))
    logits_nc = logistic_regression(x_nf, y_n, y_n >= 0, 3)
    inputs_nf = torch.cat([x_nf, torch.ones(200, 1)], 1)
    theta_fc = inputs_nf.T @ (torch.eye(3)[y_n] - logits_nc.softmax(1))
    torch.testing.assert_close(inputs_nf @ theta_fc, logits_nc, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, 50),
        ({"calibrate": "dirichlet"}, 45),
        ({"source": "shallow", "rows": 7, "calibrate": "temperature"}, 7),
        ({"source": "shallow"}, 25),
    ],
)
def test_the_biased_model_trains_on_its_own_rows_of_train_and_no_others(settings, rows):
    corpus = random_corpus()
    [one] = auxiliary_models_of(
        make_config({"bias_model": settings}), 0, RunInputs(corpus, random_pretrained())
    )
    [split] = one.start(CPU).corpus.splits.values()
    assert one.seen_n.sum() == len(split.tokens) == rows
    assert split.gold.labels.tolist() == corpus.splits["train"].gold.labels[one.seen_n].tolist()


def test_the_term_calibrates_on_the_rows_that_the_biased_model_didnt_see():
    corpus = random_corpus(400)
    labels_n, seen_n = corpus.splits["train"].gold.labels, np.arange(400) < 200
    # Sure of every row, right on those that it saw, and no better than chance on the others.
    logits_nc = 5 * np.eye(3, dtype=np.float32)[np.where(seen_n, labels_n, 0)]
    prepared = {("bias_model", "biased model"): Prepared(logits_nc, seen_n)}
    config = make_config({"bias_model": {"calibrate": "temperature"}})
    run = Run(config, 0, RunInputs(corpus, random_pretrained(), prepared=prepared), CPU)
    assert run.terms["bias_model"].log_b.exp().max() < 0.45


def test_overlap_features_equal_their_definitions():
    generator, tokenizer = np.random.default_rng(0), toy_tokenizer()
    texts = [
        [" ".join(generator.choice(list("abcd"), generator.integers(1, most))) for _ in range(60)]
        for most in (9, 4)
    ]
    table = torch.tensor(generator.normal(size=(len(tokenizer), 5)), dtype=torch.float32)
    expected = []
    for first, second in zip(*texts, strict=True):
        p, h = (tokenizer.convert_tokens_to_ids(text.split()) for text in (first, second))
        near = [max(torch.cosine_similarity(table[w], table[v], 0) for v in p) for w in h]
        share = np.mean([w in p for w in h])
        longer = np.log(max(1, len(p) - len(h)))
        expected.append([second in first, share == 1, share, longer, np.mean(near), min(near)])
    found = overlap_features(tokenise(tokenizer, texts, 32), table)
    np.testing.assert_allclose(found, np.array(expected, dtype=float), atol=1e-5)
    assert 0 < found[:, 0].sum() < found[:, 1].sum() < 60


@cache
def baseline():
    return reliance({}, seed=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"combine": "reweight"},
        {"source": "overlap", "calibrate": "dirichlet"},
        {"combine": "mixin", "entropy_weight": 0.3},
        {"source": "weak", "epochs": 2},
        {"source": "shallow", "rows": 64, "epochs": 20, "calibrate": "temperature"},
    ],
    ids=str,
)
def test_the_model_leaves_a_planted_shortcut_for_the_word(settings):
    shortcut, word = reliance({"bias_model": settings}, seed=1)
    assert baseline()[0] > 3 * baseline()[1]
    assert word > max(abs(shortcut), baseline()[1])


def test_confidence_regularisation_takes_away_the_certainty_that_a_shortcut_gives():
    assert 0 < reliance({"bias_model": {"combine": "confidence"}}, seed=1)[0] < baseline()[0] / 4


@pytest.mark.parametrize(
    ("accuracy", "warning"), [(0.34, "found no bias"), (0.7, ""), (1.0, "little to learn")]
)
def test_it_warns_of_a_biased_model_that_knows_nothing_or_everything(accuracy, warning):
    uniform = torch.full((50, 3), 1 / 3)
    term = run_given(uniform, uniform, random_corpus()).terms["bias_model"]
    found = term.warnings({"accuracy": [accuracy]})
    assert [warning in text for text in found] == [True] * bool(warning)
