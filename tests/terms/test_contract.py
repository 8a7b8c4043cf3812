"""What holds for every term, in each of its forms."""

import pytest
import torch

from despur import catalogue
from despur.errors import InputError
from despur.models.pretrained import Lora
from support.documents import document_corpus
from support.operations import Operations
from support.runs import (
    ALL_TERMS,
    DECODERS,
    NO_DROPOUT,
    assert_same_weights,
    carry_over,
    finish,
    grouped_corpus,
    make_run,
    random_pretrained,
)

FORMS = [
    {"decorrelation": {}},
    {"decorrelation": {"weights": "batch", "estimator": "scaled", "redraw": True}},
    {"decorrelation": {"weights": "batch", "memory": 0, "control": "shuffled"}},
    {"purification": {"alpha": 0.1}},
    {"alignment": {"critic_memory": 3}},
    {"alignment": {"distance": "nonsaturating", "critic_batches": "fresh", "critic_ratio": 1.5}},
    {"alignment": {"distance": "wasserstein", "critic": "transformer", "critic_memory": 2}},
    {"alignment": {"distance": "mmd"}},
    {"bias_model": {"combine": "reweight", "calibrate": "temperature", "anneal_to": 0.5}},
    {"bias_model": {"source": "overlap", "combine": "mixin", "calibrate": "dirichlet"}},
    {"bias_model": {"source": "weak", "combine": "product", "plain_weight": 0.5}},
    {"bias_model": {"source": "shallow", "combine": "confidence", "epochs": 1}},
    {"mixed_capacity": {}},
    {"vae": {}},
    ALL_TERMS,
    ALL_TERMS | {"mixed_capacity": {}, "vae": {}},
]
GROUP_FORMS = [
    {"threshold": {"candidates": 5}},
    {"balanced_classes": {"by": "weights"}, "dfr": {"by": "worst_group"}},
    {"balanced_groups": {}},
    {"logit_adjustment": {}},
    {"bias_model": {"source": "attribute"}},
    {"group_dro": {"step_size": 0.5}},
    {"jtt": {}},
    {"afr": {}},
    {"xrm": {"steps": 5}, "group_dro": {}},
    ALL_TERMS | {"group_dro": {}, "threshold": {"candidates": 5}},
    ALL_TERMS | {"logit_adjustment": {}, "dfr": {"fits": 2}},
]
OFF = {"decorrelation": {"lr": 0}, "purification": {"alpha": 0}, "alignment": {"beta": 0}}
# Twenty steps of seven rows go three times round fifty rows, so `global` weights are met again.
LONG = {"steps": 10, "batch_size": 7, "accumulation": 2}


def test_every_term_is_covered():
    # These need rows or a model made for them, and keep this contract in their own tests.
    elsewhere = {"augmentation", "exchange", "distillation", "pairing"}
    terms = set(catalogue.components("terms")) - elsewhere
    assert terms == {name for method in FORMS + GROUP_FORMS for name in method}
    assert set(OFF) == set(ALL_TERMS)


@pytest.mark.parametrize("method", [m for m in FORMS if set(m) <= set(OFF)], ids=str)
@pytest.mark.parametrize("model_type", ["bert", "electra"])
def test_at_strength_zero_it_is_exactly_the_baseline(method, model_type):
    pretrained = random_pretrained(model_type)
    baseline = finish(make_run(pretrained=pretrained, batch_size=7))
    off = {name: settings | OFF[name] for name, settings in method.items()}
    run = finish(make_run(off, pretrained=pretrained, batch_size=7))
    for curve in ("loss/task", "loss/total"):
        assert run.logbook.curves[curve] == baseline.logbook.curves[curve]
    assert_same_weights(run, baseline)


@pytest.mark.parametrize("method", FORMS, ids=str)
def test_it_changes_training_but_not_the_first_batch_or_its_dropout(method):
    pretrained = random_pretrained()

    def seen(method):
        run, outputs = make_run(method, pretrained=pretrained), []
        losses = run.model.losses
        run.model.losses = lambda *given: outputs.append(given) or losses(*given)
        finish(run)
        return zip(*outputs, strict=True)

    (baseline, its_batches), (outputs, batches) = seen({}), seen(method)
    assert [b.rows_n.tolist() for b in batches] == [b.rows_n.tolist() for b in its_batches]
    assert torch.equal(outputs[0].features_nd, baseline[0].features_nd)
    assert torch.equal(outputs[0].logits_nc, baseline[0].logits_nc) == ("vae" not in method)
    assert not torch.equal(outputs[-1].features_nd, baseline[-1].features_nd)


@pytest.mark.parametrize("method", FORMS + GROUP_FORMS, ids=str)
def test_a_run_goes_on_from_its_checkpoint_to_the_same_result(method):
    long = LONG | ({"corpus": grouped_corpus(), "keep": "best"} if method in GROUP_FORMS else {})
    whole, broken = finish(make_run(method, **long)), make_run(method, **long)
    for _ in range(5):
        broken.advance()
    resumed = make_run(method, **long)
    torch.manual_seed(1)
    assert carry_over(broken, resumed, 12.5) == 12.5
    assert resumed.steps_done == 5
    assert finish(resumed).logbook.curves == whole.logbook.curves
    assert_same_weights(resumed, whole)


META = torch.device("meta")
MODELS = {
    "decoder": {"pretrained": ("llama", DECODERS["llama"])},
    "lora": {"pretrained": ("gpt2", DECODERS["gpt2"]), "lora": Lora(rank=2), "top_layers": 2},
    "frozen": {"pretrained": ("bert", {}), "top_layers": 1},
}


def two_steps_on_meta(method, **given):
    """Tensors on the meta device have no values, so any read of one raises."""
    run = make_run(method, device=META, **given)
    with Operations(META) as seen:
        run.step()
        run.step()
    assert run.steps_done == 2
    assert seen.count > 20
    with pytest.raises((NotImplementedError, RuntimeError), match="meta"):
        run.logbook.flush(2)


@pytest.mark.parametrize("method", [{}, *FORMS, *GROUP_FORMS, {"exchange": {}}], ids=str)
def test_a_step_stays_on_its_device_and_never_reads_a_value(method):
    two_steps_on_meta(method, corpus=grouped_corpus())


@pytest.mark.parametrize("method", [{}, {"augmentation": {}, "alignment": {}}], ids=str)
def test_so_does_a_step_of_coreference(method):
    two_steps_on_meta(method, corpus=document_corpus())


def test_the_check_catches_a_tensor_that_was_left_on_the_host():
    with pytest.raises(AssertionError, match=r"aten.index.*cpu"), Operations(META):
        torch.zeros(3, device=META)[torch.tensor([0, 1])]


def test_the_two_papers_terms_add_few_operations():
    """At 12 layers, in which a plain step has about 800."""
    counts, pretrained = {}, random_pretrained(num_hidden_layers=12)
    for name in ("", "alignment", "decorrelation"):
        run = make_run({name: {}} if name else {}, pretrained=pretrained, device=META)
        run.step()
        with Operations(META) as step:
            run.step()
        counts[name] = step.count
    assert counts["alignment"] - counts[""] <= 480
    assert counts["decorrelation"] - counts[""] <= 650


@pytest.mark.parametrize("top_layers", [None, 1])
@pytest.mark.parametrize("method", [m for m in FORMS if set(m) == {"alignment"}], ids=str)
def test_one_pass_for_train_and_aux_trains_as_two_do(method, top_layers):
    curves = []
    for joined in (False, True):
        run = make_run(method, pretrained=random_pretrained(**NO_DROPOUT), top_layers=top_layers)
        run.joins_passes = joined
        curves.append(finish(run).logbook.curves["loss/total"])
    torch.testing.assert_close(*curves, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("method", FORMS[2:7] + FORMS[8:14] + GROUP_FORMS[1:9], ids=str)
def test_it_trains_and_resumes_on_any_model_or_is_refused_with_the_reason(method, model):
    kind, changes = MODELS[model]["pretrained"]
    given = MODELS[model] | {"pretrained": random_pretrained(kind, **changes), "steps": 2}
    given |= {"corpus": grouped_corpus(20), "warmup": 0}
    if kind != "bert" and method.keys() & {"vae", "mixed_capacity"}:
        with pytest.raises(InputError, match="bias beside score"):
            make_run(method, **given)
        return
    whole, resumed = make_run(method, **given), make_run(method, **given)
    whole.advance()
    carry_over(whole, resumed)
    assert_same_weights(finish(resumed), finish(whole))
