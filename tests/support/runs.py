"""Runs in this process, on random encoders and rows. Needs only torch and transformers."""

from dataclasses import replace

import numpy as np
import torch
import transformers

from despur import catalogue
from despur.data.batches import Batch
from despur.data.tokens import Tokens
from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.groups import Groups
from despur.metrics.metric import WORST
from despur.models.pretrained import ModelSettings, Pretrained
from despur.targets.one_class import OneClass
from despur.tasks.base import Task
from despur.terms.auxiliary.weak_learner import weak_learner_of
from despur.training import checkpoint
from despur.training.auxiliary_models import auxiliary_models_of
from despur.training.config import Config, TrainSettings
from despur.training.corpus import Corpus, EncodedSplit
from despur.training.inputs import RunInputs, WeakEncoder, lowest_layers
from despur.training.loop import Run

CPU = torch.device("cpu")
LABELS = ("a", "b", "c")
SPECIAL = (0, 1, 2, 3)
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
SMALL = {
    "vocab_size": 300,
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "intermediate_size": 48,
    "max_position_embeddings": 130,
    "initializer_range": 0.2,
}
OTHER_FAMILIES = {
    "distilbert": {"hidden_dim": 48},
    "electra": {"embedding_size": 16},
    "mpnet": {},
    "deberta-v2": {"pooler_hidden_size": 32},
    "albert": {"embedding_size": 16},
    "modernbert": {
        "pad_token_id": 0,
        "bos_token_id": 2,
        "eos_token_id": 3,
        "classifier_pooling": "mean",
    },
    "bert": {"hidden_act": "relu"},
}
_DECODER = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
DECODERS = {
    "gpt2": _DECODER | {"n_inner": 48},
    "llama": _DECODER | {"num_key_value_heads": 2},
    "qwen2": _DECODER | {"num_key_value_heads": 2},
}
ALL_TERMS = {"alignment": {}, "decorrelation": {}, "purification": {}}


class Unread(Task):
    def load(self, folder):
        raise AssertionError("these runs are handed their rows")


def random_pretrained(model_type="bert", sizes=SMALL, **changes):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(model_type, **sizes | changes)
    )
    with torch.no_grad():
        # A new model's biases are zero and its norms one, which would hide mistakes in using them.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(torch.randn_like(parameter) / 10)
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    return Pretrained(model.config.to_dict(), weights, "random", is_decoder=model_type in DECODERS)


def random_tokens(rows, seed=0, vocabulary=200, typical=12, longest=128):
    """Rows that open and close with a special token, with log-normal lengths."""
    generator = np.random.default_rng(seed)
    lengths = np.clip(generator.lognormal(np.log(typical), 0.5, rows).astype(int), 3, longest)
    offsets = np.append(0, np.cumsum(lengths))
    ids = generator.integers(len(SPECIAL), vocabulary, offsets[-1]).astype(np.uint16)
    ids[offsets[:-1]], ids[offsets[1:] - 1] = 2, 3
    return Tokens(ids, offsets, generator.integers(1, lengths + 1), SPECIAL)


def random_corpus(rows=50, **shape):
    splits = {}
    for seed, role in enumerate(["train", "aux", "dev", "test"]):
        tokens = random_tokens(rows, seed, **shape)
        gold = Labels(tokens.ids[tokens.offsets[:-1] + 1].astype(np.int64) % len(LABELS))
        splits[role] = EncodedSplit(role, tokens, None if role == "aux" else gold, role)
    reachable = np.union1d(*(splits[role].tokens.vocabulary() for role in ("train", "aux")))
    return Corpus(OneClass(LABELS), splits, reachable)


def grouped_corpus(rows=50, classes=3):
    """With classes of unequal size, and an attribute that is common only in the last class."""
    corpus, generator, splits = random_corpus(rows), np.random.default_rng(0), {}
    for name, split in corpus.splits.items():
        if split.gold is not None:
            labels = np.minimum(split.gold.labels, generator.integers(1, 5, rows)) % classes
            has_n = generator.random(rows) < np.where(labels == classes - 1, 0.7, 0.2)
            attribute = Attribute.yes_or_no("has", has_n.astype(np.int64), "it")
            groups = Groups.of([attribute], labels, LABELS[:classes], 1)
            split = replace(split, gold=Labels(labels, positive=1, groups=groups))
        splits[name] = split
    return replace(corpus, target=OneClass(LABELS[:classes]), splits=splits, select=f"dev/{WORST}")


def first_batch(corpus, rows=8, device=CPU):
    train = corpus.splits["train"]
    return Batch.gather(train.tokens, np.arange(rows), train.gold.labels, device)


def make_config(method=None, lora=None, **train):
    settings = {"steps": 6, "batch_size": 8, "lr": 1e-3, "log_every": 1, "threads": 1}
    terms = {
        name: catalogue.component("terms", name).settings_type(**values)
        for name, values in (method or {}).items()
    }
    train = TrainSettings(**settings | {"precision": "fp32"} | train)
    return Config(Unread(name="random"), ModelSettings(name="random", lora=lora), train, terms)


def make_run(
    method=None, *, pretrained=None, corpus=None, seed=0, device=CPU, recompute=False, **train
):
    """What the terms need beforehand is trained here, on the CPU."""
    config = make_config(method, **train)
    inputs = inputs_of(config, corpus or random_corpus(), pretrained or random_pretrained())
    for stage in auxiliary_models_of(config, seed, inputs):
        stage = replace(stage, inputs=inputs)
        run = stage.start(CPU)
        inputs = stage.hand_on(stage.finish(run and finish(run), CPU))
    return Run(config, seed, inputs, device, recompute=recompute)


def inputs_of(config, corpus, pretrained):
    """Whatever encoder a term names, it gets the main one's lowest layers."""
    tokens = corpus.train.tokens
    weak_encoders = {
        which: WeakEncoder(lowest_layers(pretrained, which.layers, pretrained), tokens)
        for which in filter(None, map(weak_learner_of, config.method.values()))
    }
    return RunInputs(corpus, pretrained, weak_encoders)


def finish(run):
    while not run.finished:
        run.advance()
    return run


def carry_over(run, other, seconds=0):
    """Through a checkpoint. Returns the time that it holds."""
    return checkpoint.Saved(b"".join(checkpoint.save(run, seconds))).restore(other)


def assert_same_weights(one, other):
    torch.testing.assert_close(one.model.weights(), other.model.weights(), rtol=0, atol=0)


def library_twin(model, pretrained):
    """The library's own classifier, holding a despur model's weights."""
    config = transformers.AutoConfig.for_model(**pretrained.config)
    config.num_labels = len(LABELS)
    twin = transformers.AutoModelForSequenceClassification.from_config(
        config, attn_implementation="eager"
    )
    twin.load_state_dict(model.weights())
    return twin.to(next(iter(model.parameters.values())).device)


def library_inputs(batch, config):
    """The batch padded row by row, without using the batch's own layout."""

    def padded(values, fill):
        rows = torch.tensor(values).split(batch.lengths_n.tolist())
        return torch.nn.utils.rnn.pad_sequence(rows, True, fill).to(batch.device)

    inputs = {
        "input_ids": padded(batch.ids_t, config["pad_token_id"]),
        "attention_mask": padded(np.ones_like(batch.ids_t), 0),
        "labels": torch.tensor(batch.labels_n, device=batch.device),
    }
    if config.get("type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = padded(batch.types_t, 0)
    return inputs
