"""A finished run's model is freed at once, with no help from the garbage collector."""

import gc
import weakref

import pytest

from despur.models.base import Model
from despur.models.pretrained import Lora
from despur.runner.attempt import Attempt
from despur.runner.executor import RunSpec, Work
from despur.storage.records import RunKey
from despur.training import frozen_layers
from support.runs import (
    ALL_TERMS,
    CPU,
    DECODERS,
    grouped_corpus,
    inputs_of,
    make_config,
    random_pretrained,
)

METHODS = [{}, ALL_TERMS, {"group_dro": {}}, {"dfr": {}}, {"jtt": {}}]


@pytest.fixture
def built(monkeypatch):
    """For each model that is built, weak references to it and to its parameters."""
    models = []

    def keep_track(model, name, value):
        object.__setattr__(model, name, value)
        if name == "precision" and not any(parts[0]() is model for parts in models):
            models.append([weakref.ref(model)])
        if name == "training" and value:
            [parts] = (parts for parts in models if parts[0]() is model)
            parts[1:] = map(weakref.ref, model.parameters.values())

    monkeypatch.setattr(Model, "__setattr__", keep_track)
    gc.disable()
    yield models
    gc.enable()


def carry_out(config, inputs, seed=0):
    attempt = Attempt(Work(RunSpec(RunKey("id", seed), config), inputs), CPU)
    while not (report := attempt.advance(60)).is_last:
        pass
    assert report.record.status == "ok", report.record.error


@pytest.mark.parametrize(
    ("kind", "train"),
    [("bert", {}), ("bert", {"top_layers": 1}), ("electra", {}), ("llama", {"lora": Lora()})],
)
def test_no_model_outlives_its_run(built, kind, train):
    pretrained, corpus = random_pretrained(kind, **DECODERS.get(kind, {})), grouped_corpus()
    # Importing a library leaves frames behind, which hold the first model.
    config = make_config(ALL_TERMS, steps=1, **train)
    carry_out(config, inputs_of(config, corpus, pretrained))
    built.clear()
    for seed, method in enumerate(METHODS):
        config = make_config(method, steps=2, **train)
        carry_out(config, inputs_of(config, corpus, pretrained), seed)
        assert len(built) > seed
        assert not any(part() is not None for parts in built for part in parts), method


def test_one_model_computes_all_the_frozen_shards(built, monkeypatch):
    monkeypatch.setattr(frozen_layers, "_SHARD_TOKENS", 200)
    config = make_config(top_layers=1)
    inputs = inputs_of(config, grouped_corpus(), random_pretrained())
    assert len(frozen_layers.frozen_shards(config, 0, inputs)) > 8
    carry_out(config, inputs)
    assert len(built) == 2
