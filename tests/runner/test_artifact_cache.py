"""Biased models and teachers: trained once, and the same however a run comes by them."""

import itertools
import json
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import transformers

from despur import catalogue
from despur.config.job_file import read_job
from despur.errors import InputError
from despur.runner import artifact_cache
from despur.runner.artifact_cache import ArtifactCache, artifact_path
from despur.runner.attempt import Attempt
from despur.runner.estimate import estimate
from despur.runner.events import Ended, Progress, StageDone
from despur.runner.executor import RunSpec, Work
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check, first_config
from despur.storage.folder import Folder
from despur.storage.records import RunKey
from despur.training import timing
from despur.training.auxiliary_models import auxiliary_models_of
from despur.training.loop import Run
from despur.training.stages import Retention
from support.documents import byte_tokenizer, toy_tokenizer
from support.runs import (
    CPU,
    SMALL,
    inputs_of,
    make_config,
    random_corpus,
    random_pretrained,
)
from support.studies import write_job

CONFIDENCE = {"bias_model": {"combine": "confidence", "calibrate": "temperature"}}
INITIALS = {"biased model": "b", "teacher": "t", "training": "r"}
CORPUS, PRETRAINED = random_corpus(20), random_pretrained(num_hidden_layers=1)


def reports(method=CONFIDENCE, train=None, **options):
    """One for each step, each with a checkpoint."""
    config = make_config(method, **{"steps": 3} | (train or {}))
    spec, inputs = RunSpec(RunKey("id", 3), config, True), inputs_of(config, CORPUS, PRETRAINED)
    attempt, found = Attempt(Work(spec, inputs, checkpoint_seconds=0, **options), CPU), []
    while not (found and isinstance(found[-1], Ended)):
        report = attempt.advance(0)
        if isinstance(report, Progress) and report.checkpoint:
            report = replace(report, checkpoint=b"".join(report.checkpoint.pieces))
        found.append(report)
    return found


undisturbed = cache(reports)


def made(found):
    return {report.key: report.artifact for report in found if isinstance(report, StageDone)}


def essence(found):
    record = found[-1].record
    assert record.status == "ok"
    return record.splits, record.curves, record.warnings, found[-1].weights


def stages(found):
    return "".join(INITIALS[getattr(report, "stage", "training")] for report in found)


def test_a_result_is_the_same_with_the_outputs_that_another_config_made():
    other = {"bias_model": {"combine": "confidence", "calibrate": "dirichlet"}, "vae": {}}
    found = reports(artifacts=made(reports(other)))
    assert (stages(undisturbed()), stages(found)) == ("bbbtttrrr", "rrr")
    assert essence(found) == essence(undisturbed())


@pytest.mark.parametrize(
    ("taken_at", "kept", "expected"),
    [
        (0, 0, "bbtttrrr"),
        (4, 1, "trrr"),
        (4, 2, "rrr"),
        (6, 2, "rr"),
        (6, 0, "bbbtttrr"),
    ],
)
def test_a_run_goes_on_from_any_checkpoint_with_whatever_outputs_remain(taken_at, kept, expected):
    shared = dict(list(made(undisturbed()).items())[:kept])
    found = reports(saved=undisturbed()[taken_at].checkpoint, artifacts=shared)
    assert stages(found) == expected
    assert essence(found) == essence(undisturbed())
    if taken_at == 6:
        earlier = [r for r in found if isinstance(r, Progress) and r.stage != "training"]
        assert not any(report.checkpoint for report in earlier)


def test_a_model_that_two_terms_ask_for_is_trained_once(monkeypatch):
    recipes = catalogue.component("terms", "bias_model").recipes
    monkeypatch.setattr(
        catalogue.component("terms", "vae"),
        "recipes",
        lambda _, rows: recipes(make_config(CONFIDENCE).method["bias_model"], rows),
    )
    assert stages(reports(CONFIDENCE | {"vae": {}})) == "bbbtttrrr"


def test_a_biased_model_that_diverges_is_named():
    record = reports({"bias_model": {"lr": 1e30}})[-1].record
    assert record.status == "diverged"
    assert record.error.startswith("the biased model: ")


@pytest.mark.parametrize("term", ["vae", "mixed_capacity"])
def test_folding_a_term_in_to_evaluate_leaves_training_alone(term):
    watched = reports({term: {}}, {"eval_every": 1})[-1]
    assert watched.weights == reports({term: {}})[-1].weights
    assert (
        watched.record.curves["dev/accuracy"][-1][1]
        == watched.record.splits["dev"].metrics["accuracy"]
    )


def key(settings=None, seed=0, corpus=CORPUS, pretrained=PRETRAINED, **train):
    config = make_config({"bias_model": settings or {}}, **train)
    return auxiliary_models_of(config, seed, inputs_of(config, corpus, pretrained))[0].key


def test_outputs_are_named_by_all_that_they_depend_on_and_nothing_else():
    assert key() == key({"combine": "mixin", "strength": 2}, log_every=9) == key({"lr": 1e-3}, lr=1)
    assert key({"source": "overlap"}) == key({"source": "overlap"}, lr=1, steps=99)
    other = {"train": replace(CORPUS.splits["train"], fingerprint="other")}
    different = [
        *(key({"source": source}) for source in ("partial_input", "overlap", "weak", "shallow")),
        *map(key, [{"text": "first"}, {"calibrate": "dirichlet"}, {"epochs": 1}, {"lr": 1}]),
        key({"source": "shallow", "rows": 3}),
        key(seed=1),
        key(batch_size=4),
        key(top_layers=0),
        key(corpus=replace(CORPUS, splits=other)),
        key(pretrained=replace(PRETRAINED, fingerprint="other")),
    ]
    assert len(set(different)) == len(different)


def stage_for(key):
    if key.startswith("frozen"):
        return SimpleNamespace(retention=Retention.RESIDENT, is_shard=True, is_main=False)
    if key.startswith("trained"):
        return SimpleNamespace(retention=Retention.EVICTABLE, is_shard=False, is_main=True)
    return SimpleNamespace(retention=Retention.DURABLE, is_shard=False, is_main=False)


class Queue:
    """Runs by name, each with the keys of its stages."""

    def __init__(self, path, **keys):
        self.specs = {name: RunSpec(RunKey(name, 0), None) for name in keys}
        queue = iter(self.specs.values())
        self.cache = ArtifactCache(
            Folder(path),
            lambda: next(queue, None),
            lambda spec: {key: stage_for(key) for key in keys[spec.key.config_id]},
        )

    def started(self):
        ready = iter(self.cache.take, None)
        return {run.spec.key.config_id: run.only or sorted(run.artifacts) for run in ready}

    def make(self, key):
        self.cache.add(key, {"values": np.arange(100.0)})


def store_artifact(path, key):
    queue = Queue(path, maker=[key])
    queue.started()
    queue.make(key)


def test_one_run_makes_an_output_while_the_others_wait(tmp_path):
    queue = Queue(tmp_path, a=["x", "y"], b=["x"], c=["y"], d=[], e=["y"])
    assert queue.started() == {"a": [], "d": []}
    queue.make("x")
    assert queue.started() == {"b": ["x"]}
    queue.cache.release(RunKey("a", 0))
    assert queue.started() == {"c": []}


def test_a_run_that_lost_its_worker_still_makes_what_it_had_claimed(tmp_path):
    queue = Queue(tmp_path, a=["x", "trained-1"], b=["x", "trained-1"])
    assert queue.started() == {"a": []}
    queue.cache.requeue(queue.specs["a"])
    assert queue.started() == {"a": []}
    queue.make("x")
    assert queue.started() == {}
    queue.make("trained-1")
    assert queue.started() == {"b": ["trained-1"]}


def test_waiting_runs_each_take_a_shard_of_the_frozen_pass(tmp_path):
    shards = ["frozen-1", "frozen-2"]
    queue = Queue(tmp_path, a=shards, b=shards, c=shards)
    assert queue.started() == {"a": "frozen-1", "b": "frozen-2"}
    queue.make("frozen-1")
    queue.cache.requeue(queue.specs["a"])
    queue.cache.requeue(queue.specs["b"])
    assert queue.started() == {"b": "frozen-2"}
    queue.make("frozen-2")
    assert queue.started() == {"a": shards, "c": shards}


@pytest.mark.parametrize("key", ["x", "frozen-1", "trained-1"])
@pytest.mark.parametrize("kept", [0, -9])
def test_a_damaged_output_is_made_again(tmp_path, key, kept):
    store_artifact(tmp_path, key)
    path = tmp_path / artifact_path(key, stage_for(key).retention)
    path.write_bytes(path.read_bytes()[:kept])
    assert Queue(tmp_path, a=[key], b=[key]).started() == {"a": key if "frozen" in key else []}


def test_the_oldest_trainings_make_room_for_a_new_one(tmp_path, monkeypatch):
    monkeypatch.setattr(artifact_cache, "EVICTABLE_GB", 2e-6)
    for key in ["frozen-1", *(f"trained-{number}" for number in range(5))]:
        store_artifact(tmp_path, key)
    held = sorted(path.stem for path in tmp_path.glob(".cache/**/*.outputs"))
    assert (len(held), held[0], held[-1]) == (4, "frozen-1", "trained-4")


def write_encoder(folder, tokenizer, seed=0, **sizes):
    transformers.set_seed(seed)
    transformers.BertModel(transformers.BertConfig(**SMALL | sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rivals")
    write_encoder(folder / "main", toy_tokenizer())
    for name, seed in (("small", 1), ("copy", 1), ("other", 2)):
        write_encoder(folder / name, byte_tokenizer(), seed, num_hidden_layers=2)
    write_encoder(folder / "short", toy_tokenizer(), max_position_embeddings=8)
    rows = [{"a": "he saw " * (i % 4), "b": f"the {i}", "label": "xy"[i % 2]} for i in range(40)]
    splits = {role: {"role": role, "path": f"{role}.jsonl"} for role in ("train", "aux", "dev")}
    for role, word in zip(splits, ("it", "it", "he"), strict=True):
        (folder / f"{role}.jsonl").write_text(
            "\n".join(json.dumps(row | {"a": row["a"] + word}) for row in rows)
        )

    def read(method, space=None, text=("a", "b"), words=None, **train):
        task = {"name": "files", "text": text, "label": "label", "splits": splits}
        document = {
            "task": task | {"attribute_words": words},
            "model": {"name": "./main", "max_length": 16},
            "train": {"steps": 1000} | train,
            "arms": {"x": {"method": method, "space": space}},
            "search": {"configs": 10, "racing": False},
            "seeds": 2,
            "confirm_seeds": 0,
        }
        found = read_job(write_job(folder, document))
        return found, InputLoader(None, found.source)

    return read


def first(job):
    return first_config(job, job.conditions[0], job.arms[0])


def test_a_second_encoder_counts_by_its_weights_and_reads_rows_its_own_way(job):
    def identify(**settings):
        found, loader = job({"bias_model": {"source": "weak"} | settings})
        return loader.config_id(first(found))

    assert identify(encoder="small") == identify(encoder="copy", layers=1)
    assert identify(encoder="small") != identify(encoder="other")
    assert identify(encoder="small") != identify(encoder="small", layers=2)
    assert identify(source="shallow", encoder="./missing") == identify(source="shallow")

    found, loader = job({"mixed_capacity": {"encoder": "small"}})
    [encoder] = loader.inputs(first(found)).weak_encoders.values()
    assert encoder.pretrained.config["num_hidden_layers"] == 1
    assert byte_tokenizer().decode(encoder.tokens.first_rows(1).ids) == "itthe 0"


@pytest.mark.parametrize(
    ("settings", "space", "message"),
    [
        ({"encoder": "./missing"}, None, r"bias_model\.encoder: .*missing: no such folder"),
        ({"encoder": "short"}, None, r"bias_model\.encoder: .*at most 8 tokens"),
        ({"encoder": "small"}, {"method.bias_model.layers": [1, 3]}, "has only 2 layers"),
        ({"encoder": "small"}, {"method.bias_model.source": ["weak", "overlap"]}, "two texts"),
        (
            {"source": "shallow"},
            {
                "method.bias_model.source": ["shallow", "weak"],
                "method.bias_model.encoder": ["small", "./missing"],
            },
            "missing: no such folder",
        ),
        (
            {"source": "shallow"},
            {"method.bias_model.combine": ["product", "reweight"], "train.batch_size": [32, 1]},
            "at least 2",
        ),
    ],
)
def test_the_check_refuses_what_any_config_would_lack(job, settings, space, message):
    with pytest.raises(InputError, match=message):
        check(*job({"bias_model": {"source": "weak"} | settings}, space, text="a"))


@pytest.mark.parametrize("name", catalogue.shipped("methods"))
def test_a_named_method_passes_the_check_in_a_few_steps(job, name, monkeypatch):
    steps, step = [], Run.step
    monkeypatch.setattr(Run, "step", lambda run: steps.append(step(run)))
    term = {"weak_learner": "bias_model", "mixed_capacity": "mixed_capacity"}.get(name)
    found, loader = job([name, {term: {"encoder": "small"}}] if term else name, words=["saw"])
    if name in ("augmentation", "distillation", "pairing"):
        with pytest.raises(InputError, match=r"task\.word_list|a trained classifier"):
            check(found, loader)
        return
    check(found, loader)
    assert found.arms[0].space or name == "threshold"
    assert 1 <= len(steps) <= 3


@pytest.mark.parametrize(
    ("settings", "space", "trainings"),
    [
        ({}, {"method.bias_model.strength": {"low": 0, "high": 2}}, 1 + 1 / 10),
        ({}, {"train.lr": {"low": 1e-5, "high": 1e-3}}, 2),
        ({}, {"method.bias_model.epochs": [1, 2], "method.bias_model.strength": [1, 2]}, 1.5),
        ({"lr": 1e-3, "combine": "confidence"}, {"train.lr": [1e-5, 1e-4]}, 2.5),
    ],
)
def test_the_estimate_counts_each_model_as_often_as_it_is_trained(
    job, monkeypatch, settings, space, trainings
):
    monkeypatch.setattr(timing, "training_seconds", lambda run: 100)
    monkeypatch.setattr(timing, "predicting_seconds", lambda run, splits: 0)
    found, loader = job({"bias_model": settings}, space)
    [arm] = estimate(found, loader, CPU)
    assert arm.seconds / arm.runs == pytest.approx(100 * trainings)


def test_the_estimate_counts_each_evaluation_and_times_only_a_few_tokens(job, monkeypatch):
    timed, clock = [], itertools.count()
    monkeypatch.setattr(timing, "training_seconds", lambda run: 0)
    monkeypatch.setattr(timing, "_SAMPLE_TOKENS", 30)
    monkeypatch.setattr(timing, "predict", lambda _, tokens, device: timed.append(len(tokens.ids)))
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=clock.__next__))

    def seconds(**train):
        found, loader = job({}, **train)
        return estimate(found, loader, CPU)[0].seconds

    assert seconds(eval_every=250) == pytest.approx(5 * seconds())
    assert 0 < max(timed) <= 30
