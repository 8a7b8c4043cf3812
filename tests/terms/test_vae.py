import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from despur.errors import InputError
from despur.streams import stream
from support.runs import (
    finish,
    first_batch,
    library_inputs,
    library_twin,
    make_run,
    random_pretrained,
)
from support.shortcuts import trained_on_shortcut


def test_it_equals_its_equation_in_value_and_gradient():
    term = finish(make_run({"vae": {"beta": 3, "weight": 0.5, "latent": 5}})).terms["vae"]
    z_nd = torch.randn(8, 32, requires_grad=True)
    ours = term.into_head(z_nd, 7), term.penalty(None)

    q = Normal(term.mean(z_nd), term.log_variance(z_nd).exp().sqrt())
    noise = torch.tensor(stream(0, "vae", 7).standard_normal((8, 5), np.float32))
    decoded_nd = term.decoder(q.mean + q.stddev * noise)
    error = ((decoded_nd - z_nd.detach()) ** 2).sum() / 2
    theirs = decoded_nd, 0.5 / 32 * (error + 3 * kl_divergence(q, Normal(0, 1)).sum()) / 8
    torch.testing.assert_close(ours, theirs)
    inputs = [z_nd, *term.parameters()]
    gradients = (torch.autograd.grad(a.sin().mean() + b, inputs) for a, b in (ours, theirs))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "electra"])
def test_the_librarys_classifier_with_the_folded_weights_reads_the_latents_mean(model_type):
    pretrained = random_pretrained(model_type)
    run = finish(make_run({"vae": {}}, pretrained=pretrained, steps=3, lr=1e-2))
    term, batch = run.terms["vae"], first_batch(run.corpus)
    with run.model.evaluating():
        without = run.model(batch).logits_nc
        run.model.into_head = lambda z_nd: term.decoder(term.mean(z_nd))
        expected = run.model(batch).logits_nc
    with run.folded() as model:
        twin = library_twin(model, pretrained).eval()
    found = twin(**library_inputs(batch, pretrained.config)).logits
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert not torch.allclose(found, without, atol=1e-2)


def test_a_head_that_it_cant_be_folded_into_is_refused():
    pretrained = random_pretrained("modernbert", pad_token_id=0)
    with pytest.raises(InputError, match=r"a bias beside head\.dense\.weight"):
        make_run({"vae": {}}, pretrained=pretrained)


def test_a_larger_beta_compresses_the_latent_and_the_task_is_still_learnt():
    low, high = (
        trained_on_shortcut({"vae": {"beta": beta, "weight": 0.03}}, steps=40).logbook.curves
        for beta in (0, 8)
    )
    assert high["vae/kl"][-1][1] < low["vae/kl"][-1][1] / 2
    assert high["loss/task"][-1][1] < 0.5
