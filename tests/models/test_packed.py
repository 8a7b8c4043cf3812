"""The fast path against the library's own forward and backward pass."""

import numpy as np
import pytest
import torch
import transformers

from despur.data.batches import Batch
from despur.models.head import for_every_row
from despur.models.packed.attention import Attention, dropout
from despur.models.packed.model import PackedModel
from despur.models.pretrained import ModelSettings, Pretrained, load_pretrained
from despur.models.stored_precision import linear
from despur.training.evaluation import predict
from support.encoder import TINY
from support.runs import (
    CPU,
    NO_DROPOUT,
    finish,
    first_batch,
    library_inputs,
    library_twin,
    make_run,
    random_corpus,
    random_pretrained,
    random_tokens,
)

DISTILBERT_DROPOUT = {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0}


def encoder(family):
    if family == "real":
        real, _ = load_pretrained(ModelSettings(name=TINY))
        return Pretrained(real.config | NO_DROPOUT, real.weights, "")
    if family == "distilbert":
        return random_pretrained(family, hidden_dim=48, **DISTILBERT_DROPOUT)
    return random_pretrained(family, type_vocab_size=2 if family == "bert" else 1, **NO_DROPOUT)


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "xlm-roberta", "camembert", "distilbert", "real"]
)
@pytest.mark.parametrize(("rows", "typical"), [(1, 12), (8, 12), (32, 45), (4, 1000)])
def test_values_and_gradients_equal_the_librarys(family, rows, typical):
    pretrained, corpus = encoder(family), random_corpus(typical=typical)
    model = make_run(pretrained=pretrained, corpus=corpus).model
    assert isinstance(model, PackedModel)
    twin, batch = library_twin(model, pretrained), first_batch(corpus, rows)
    inputs = library_inputs(batch, pretrained.config)
    real = inputs["attention_mask"].bool()

    ours, theirs = model(batch), twin(**inputs, output_hidden_states=True)
    close = {"rtol": 1e-3, "atol": 5e-5}
    torch.testing.assert_close(ours.embedded_td, theirs.hidden_states[0][real], **close)
    torch.testing.assert_close(ours.features_nd, theirs.hidden_states[-1][:, 0], **close)
    torch.testing.assert_close(ours.states(), theirs.hidden_states[-1][real], **close)
    torch.testing.assert_close(ours.logits_nc, theirs.logits, **close)

    model.losses(ours, batch).mean().backward()
    theirs.loss.backward()
    for name, parameter in twin.named_parameters():
        expected, found = parameter.grad, model.parameters[name].grad
        if "word_embeddings" in name:
            expected, found = expected[corpus.reachable], found.to_dense()[:-1]
        found = torch.zeros_like(expected) if found is None else found
        torch.testing.assert_close(found, expected, **close, msg=lambda m, n=name: f"{n}: {m}")


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
@pytest.mark.parametrize("decay", ["linear", "cosine"])
def test_training_equals_a_plain_loop_over_the_whole_vocabulary(family, decay):
    pretrained = encoder(family)
    settings = {"steps": 8, "warmup_steps": 2, "weight_decay": 2.0, "clip": 0.5, "decay": decay}
    run = make_run(pretrained=pretrained, head_lr=3e-3, accumulation=2, **settings)
    twin = library_twin(run.model, pretrained)
    groups = [
        {
            "params": [parameter],
            "lr": 3e-3 if "classifier" in name or "pooler" in name else 1e-3,
            "weight_decay": 0.0 if "bias" in name or "norm" in name.lower() else 2.0,
        }
        for name, parameter in twin.named_parameters()
    ]
    optimiser = torch.optim.AdamW(groups)
    schedule = transformers.get_scheduler(decay, optimiser, 2, 8)
    for step in range(8):
        for part in range(2):
            batch = run._batches[2 * step + part]
            (twin(**library_inputs(batch, pretrained.config)).loss / 2).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.5)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()

    # A key's bias has no gradient but rounding noise, which Adam scales up. It affects no output.
    weights = finish(run).model.weights()
    for name, expected in twin.state_dict().items():
        if not name.endswith(("key.bias", "k_lin.bias")):
            torch.testing.assert_close(weights[name], expected, rtol=1e-4, atol=2e-5)
    words = f"{run.model.prefix}embeddings.word_embeddings.weight"
    untouched = pretrained.weights["embeddings.word_embeddings.weight"][-1]
    assert (weights[words][-1] / torch.tensor(untouched)).max() < 0.995


def test_evaluation_in_length_order_reads_tokens_that_training_never_saw():
    pretrained = encoder("bert")
    run = finish(make_run(pretrained=pretrained))
    tokens = random_tokens(300, seed=9, vocabulary=300)
    assert np.setdiff1d(tokens.vocabulary(), run.corpus.reachable).size
    with run.model.evaluating():
        predictions = predict(run.model, tokens, CPU).argmax(1)
    batch = Batch.gather(tokens, np.arange(300), predictions, CPU)
    logits = library_twin(run.model, pretrained)(**library_inputs(batch, pretrained.config)).logits
    assert predictions.tolist() == logits.argmax(1).tolist()
    assert len(set(predictions)) > 1


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_dropout_is_applied_where_the_library_applies_it(family):
    """Each kind alone gives the logits the same mean and spread as in the library."""
    none = DISTILBERT_DROPOUT if family == "distilbert" else NO_DROPOUT
    for kind in none:
        sizes = {"num_hidden_layers": 2, "hidden_dim": 48}
        pretrained = random_pretrained(family, **sizes, **none | {kind: 0.2})
        run = make_run(pretrained=pretrained)
        train = run.corpus.splits["train"]
        rows = np.zeros(3000, dtype=int)
        batch = Batch.gather(train.tokens, rows, train.gold.labels, CPU)
        with torch.no_grad():
            ours = run.model(batch).logits_nc
            twin = library_twin(run.model, pretrained).train()
            theirs = twin(**library_inputs(batch, pretrained.config)).logits
        torch.testing.assert_close(ours.std(0), theirs.std(0), rtol=0.07, atol=0)
        assert ((ours.mean(0) - theirs.mean(0)).abs() < 0.1 * theirs.std(0)).all()


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values = dropout(torch.ones(400_001), rate)
    dropped = (values == 0).float()[:-1].view(-1, 4)
    assert values.mean() == pytest.approx(1, abs=0.005)
    assert dropped.mean(0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    assert (torch.corrcoef(dropped.T) - torch.eye(4)).abs().max() < 0.015


def test_bf16_stays_close_to_fp32():
    pretrained = encoder("bert")
    runs = [finish(make_run(pretrained=pretrained, precision=p)) for p in ("fp32", "bf16")]
    exact, rough = ([value for _, value in run.logbook.curves["loss/task"]] for run in runs)
    assert rough != exact
    assert rough == pytest.approx(exact, abs=0.05)


def test_the_gpu_kernel_accepts_our_layout_forward_and_backward():
    """Shapes and types only, on the meta device. tests/gpu checks its values."""
    batch = first_batch(random_corpus(), device=torch.device("meta"))
    qkv = torch.empty(len(batch.ids_t), 3, 4, 8, dtype=torch.bfloat16, device="meta")
    mixed = Attention(batch, 4, 32, 0.1).variable_length(qkv.requires_grad_())
    assert mixed.shape == (len(batch.ids_t), 32)
    assert torch.autograd.grad(mixed.sum(), qkv)[0].shape == qkv.shape


@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_product_without_gradients_equals_torchs_own(transposed):
    values, weight, bias = torch.randn(3, 50, 256), torch.randn(300, 256), torch.randn(300)
    weight = weight.T.contiguous().T if transposed else weight
    with torch.no_grad():
        found = linear(values, weight, bias)
    torch.testing.assert_close(found, values @ weight.T + bias, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("top_layers", [None, 1])
def test_scoring_in_bf16_follows_the_weights_as_they_train(top_layers):
    run = make_run(pretrained=encoder("bert"), top_layers=top_layers, steps=4, lr=0.03)
    tokens = run.corpus.train.tokens

    def features(precision):
        return for_every_row(run.model, tokens, CPU, lambda out, _: out.features_nd, precision)

    before = features("bf16")
    finish(run)
    exact = features("fp32")
    assert (exact - before).abs().max() > 0.5
    torch.testing.assert_close(features("bf16"), exact, rtol=0, atol=0.1)
