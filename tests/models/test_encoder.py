"""Encoders outside the BERT and RoBERTa families take the library's path."""

import pytest
import torch
import transformers

from despur.errors import InputError
from despur.models.encoder import EncoderModel
from support.runs import (
    ALL_TERMS,
    OTHER_FAMILIES,
    assert_same_weights,
    finish,
    first_batch,
    library_inputs,
    library_twin,
    make_run,
    random_pretrained,
)


@pytest.mark.parametrize("model_type", OTHER_FAMILIES)
def test_every_term_trains_and_the_weights_load_in_the_library(model_type):
    pretrained = random_pretrained(model_type, **OTHER_FAMILIES[model_type])
    method = ALL_TERMS | {"alignment": {"critic": "transformer", "critic_ratio": 1}}
    run = make_run(method, pretrained=pretrained, steps=3, warmup=0, packed_distilbert=False)
    assert isinstance(run.model, EncoderModel)
    before = {name: tensor.clone() for name, tensor in run.model.weights().items()}
    for name, array in pretrained.weights.items():
        if "pooler" not in name:
            assert torch.equal(before[run.model.prefix + name], torch.tensor(array))

    weights = finish(run).model.weights()
    assert sum(not torch.equal(weights[name], before[name]) for name in before) > len(before) / 2
    batch = first_batch(run.corpus)
    twin = library_twin(run.model, pretrained).eval()
    with run.model.evaluating():
        expected = twin(**library_inputs(batch, pretrained.config)).logits
        torch.testing.assert_close(run.model(batch).logits_nc, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("model_type", ["bert", "electra"])
@pytest.mark.parametrize("method", [{}, ALL_TERMS], ids=["plain", "terms"])
def test_only_the_top_layers_and_the_head_move(model_type, method):
    pretrained = random_pretrained(model_type)
    run = make_run(method, pretrained=pretrained, top_layers=1, steps=2, warmup=0)
    before = {name: tensor.clone() for name, tensor in run.model.weights().items()}
    for name, after in finish(run).model.weights().items():
        if name.endswith("weight"):
            trains = ".layer.2." in name or "pooler" in name or "classifier" in name
            assert torch.equal(after, before[name]) != trains, name


def test_the_backward_pass_stops_at_frozen_layers():
    run = make_run(top_layers=1)
    assert not run.model(first_batch(run.corpus)).embedded_td.requires_grad


def test_more_top_layers_than_the_model_has_are_refused():
    with pytest.raises(InputError, match="top_layers is 4, but the model has 3"):
        make_run(top_layers=4)


@pytest.mark.parametrize("model_type", ["bert", "electra"])
def test_recomputing_activations_changes_nothing(model_type):
    pretrained = random_pretrained(model_type)
    runs = [make_run(ALL_TERMS, pretrained=pretrained, recompute=r) for r in (False, True)]

    def saved_for_backward(run):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            run.model(first_batch(run.corpus))
        return sum(sizes)

    assert saved_for_backward(runs[1]) < saved_for_backward(runs[0]) / 2
    assert_same_weights(*map(finish, runs))


def test_recomputing_works_under_the_librarys_earlier_name_for_it(monkeypatch):
    model = transformers.PreTrainedModel
    if hasattr(model, "activation_checkpointing_enable"):
        enable = model._activation_checkpointing_enable
        monkeypatch.setattr(model, "gradient_checkpointing_enable", enable)
        monkeypatch.delattr(model, "activation_checkpointing_enable")
    run = make_run(pretrained=random_pretrained("electra"), recompute=True)
    assert any(getattr(m, "gradient_checkpointing", False) for m in run.model.module.modules())
