"""Shared trainings and frozen layers: each is computed once, and none changes a result."""

import json
import random
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

import despur
from despur.commands.plan import plan
from despur.config.job_file import read_job
from despur.models.packed.model import PackedModel
from despur.runner.allocation import Allocator
from despur.runner.attempt import Attempt
from despur.runner.checkpoint_writer import CheckpointWriter
from despur.runner.events import Checkpoint, CheckpointLostError, StageDone
from despur.runner.executor import Allocation, Request, RunSpec, Work
from despur.storage.folder import Folder
from despur.storage.records import RunKey
from despur.storage.store import Store
from despur.training import frozen_layers
from despur.training.inputs import RunInputs
from despur.training.loop import Run
from support.families import WORDS, save_model
from support.own_files import write_csv
from support.runs import CPU, DECODERS, make_config, random_corpus, random_pretrained
from support.studies import despur as command
from support.studies import truth, write_job
from support.trained import trained

ARMS = {
    "baseline": {},
    "threshold": {"method": "threshold"},
    "dfr": {"method": {"dfr": {"fits": 2}}, "space": {"method.dfr.c": [0.1, 1, 3, 10]}},
    "afr": {"method": {"afr": {}}, "space": {"method.afr.gamma": [1, 4]}},
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("sharing"), random.Random(0)
    texts = (chance.choices(WORDS, k=chance.randint(4, 12)) for _ in range(600))
    rows = [[" ".join(words), "ab"[any(w in words for w in WORDS[:3])]] for words in texts]
    path = write_csv(folder / "rows.csv", rows, ["text", "label"])
    splits = {"train": {"role": "train", "path": str(path)}}
    splits |= {role: {"role": role, "share": 0.3} for role in ("dev", "test")}
    task = {"name": "files", "text": "text", "label": "label", "splits": splits}
    return {
        "task": task | {"attribute_words": WORDS[5:8]},
        "model": {"name": str(save_model(folder / "model", "bert")), "max_length": 16},
        "train": {"steps": 8, "lr": 1e-2, "top_layers": 1, "threads": 1, "precision": "fp32"},
        "arms": ARMS,
        "search": {"sampler": "grid"},
        "seeds": 2,
        "confirm_seeds": 2,
    }


@pytest.fixture(scope="module")
def alone(job, tmp_path_factory):
    """Every run computes all of its own stages."""
    return trained(tmp_path_factory.mktemp("alone"), job, None).folder.path


def files(study):
    paths = [*study.glob("models/*-1*.safetensors"), *study.glob("predictions/logits/*")]
    return {p.name: p.read_bytes() for p in paths if not p.name.startswith("encoder")}


def test_each_stage_is_computed_once_and_the_study_is_the_same(job, alone, tmp_path, monkeypatch):
    steps, rows, step, frozen_output = [], [], Run.step, PackedModel.frozen_output
    monkeypatch.setattr(Run, "step", lambda run: steps.append(run.settings.batch_size) or step(run))
    monkeypatch.setattr(
        PackedModel, "frozen_output", lambda m, b: rows.append(len(b)) or frozen_output(m, b)
    )
    study = despur.run(job, out=tmp_path / "study", in_process=True)
    assert truth(study) == truth(alone)
    assert files(study) == files(alone) != {}
    # Four seeds of plain training and of afr's. The check before training takes a few rows too.
    assert steps.count(32) == 4 * 2 * 8
    assert 600 <= sum(rows) <= 620
    assert not (study / ".cache").exists()
    store = Store.open(study)
    records = [store.record(key) for key in store.recorded()]
    assert sum(record.shared_seconds == 0 for record in records) == 4 * 2
    spent = sum(record.seconds - record.shared_seconds for record in records)
    assert despur.load_study(study).to_pandas().spent_seconds.sum() == pytest.approx(spent)


def test_it_is_the_same_on_ray_and_exports_without_the_pretrained_model(job, alone, tmp_path):
    command("run", write_job(tmp_path, job), "--out", study := tmp_path / "study")
    assert truth(study) == truth(alone)
    [pretrained] = study.glob("models/encoder-*.safetensors")
    assert max(map(len, files(study).values())) < 0.6 * pretrained.stat().st_size
    exported = [
        despur.export(s, tmp_path / to, arm="dfr", seed=10**6)
        for s, to in ((study, "a"), (alone, "b"))
    ]
    weights = [(folder / "model/model.safetensors").read_bytes() for [folder] in exported]
    assert weights[0] == weights[1]


def test_a_dry_run_counts_the_saving_and_leaves_finished_runs_out(job, alone, tmp_path):
    parsed = read_job(write_job(tmp_path, job))
    fresh = plan(parsed, None, in_process=True)
    assert [arm.runs for arm in fresh.arms] == [4, 4, 10, 6]
    assert fresh.workers == 1
    assert "Runs share stages" in str(fresh)
    more = job | {"arms": ARMS | {"new": {"method": {"balanced_groups": {}}}}}
    extended = plan(read_job(write_job(tmp_path, more)), None, alone)
    assert [arm.runs for arm in extended.arms] == [0, 0, 0, 0, 4]


@pytest.mark.parametrize("top_layers", [0, 1])
@pytest.mark.parametrize("kind", ["bert", "distilbert", "electra", "llama"])
def test_stored_states_train_as_those_that_are_computed_anew(kind, top_layers, monkeypatch):
    monkeypatch.setattr(frozen_layers, "_SHARD_TOKENS", 200)
    inputs = RunInputs(random_corpus(), random_pretrained(kind, **DECODERS.get(kind, {})))
    made, curves = [], []
    for room in (20, 0):
        config = make_config({"alignment": {}}, top_layers=top_layers, frozen_cache_gb=room)
        attempt, reports = Attempt(Work(RunSpec(RunKey("id", 0), config), inputs), CPU), []
        while not (reports and reports[-1].is_last):
            reports.append(attempt.advance(60))
        made.append(sum(isinstance(report, StageDone) for report in reports))
        curves.append(reports[-1].record.curves["loss/total"])
    assert made[0] > 8
    assert made[1] == 0
    torch.testing.assert_close(*curves, rtol=1e-3, atol=1e-3)


def test_the_bound_keeps_whole_splits_with_train_first():
    inputs = RunInputs(random_corpus(), random_pretrained())
    size = len(inputs.corpus.train.tokens.ids) * 32 * 4 / 1e9

    def stored(**train):
        shards = frozen_layers.frozen_shards(make_config(top_layers=1, **train), 0, inputs)
        return {shard.split_name for shard in shards}

    assert stored(frozen_cache_gb=1.01 * size) == {"train"}
    assert stored(frozen_cache_gb=9 * size) == {"train", "dev", "test"}
    assert stored(frozen_dropout=True) == set()


def test_a_small_run_gets_a_share_of_a_card_once_one_like_it_is_measured():
    allocator, config = Allocator(Request(1, 1)), make_config()

    def share(config, allocator=allocator):
        return allocator.allocation(RunSpec(RunKey("id", 0), config)).request.gpus

    assert share(config) == 1
    allocator.measured(config, 0.1)
    assert share(make_config({"dfr": {}}, lr=0.5)) == 0.25
    assert share(make_config(batch_size=64)) == 1
    assert share(make_config({"alignment": {}})) == 1
    for peak, expected in ((0.3, 0.5), (0.1, 0.5), (0.45, 1)):
        allocator.measured(config, peak)
        assert share(config) == expected
    assert share(config, Allocator(Request(1, 0))) == 0


def test_a_config_that_runs_out_of_memory_gets_more_of_its_card_and_then_recomputes():
    allocator = Allocator(Request(1, 0.5))
    first, second = (RunSpec(RunKey("id", seed), make_config()) for seed in (0, 1))
    half, whole = allocator.allocation(first), Allocation(Request(1, 1))
    assert allocator.grow(first, half) == allocator.grow(second, half) == whole
    recomputing = allocator.grow(first, whole)
    assert recomputing == allocator.allocation(second) == replace(whole, recompute=True)
    assert allocator.grow(first, recomputing) is None


def test_a_checkpoint_is_written_while_the_driver_goes_on(tmp_path):
    writer, key, slow = CheckpointWriter(Folder(tmp_path)), RunKey("id", 0), threading.Event()

    def pieces(content, gone=False):
        assert slow.wait(60)
        yield np.frombuffer(content, np.uint8)
        if gone:
            raise CheckpointLostError

    writer.write(key, Checkpoint(pieces(b"first"), borrowed=False))
    writer.check()
    assert not list(tmp_path.glob("checkpoints/*"))
    slow.set()
    assert writer.read(key).tobytes() == b"first"
    lost = Checkpoint(pieces(b"half", gone=True), borrowed=False)
    writer.write(key, lost)
    assert writer.read(key).tobytes() == b"first"
    writer.write(key, replace(lost, pieces=pieces(b"late")))
    writer.discard(key)
    writer.close()
    assert writer.read(key) is None


def test_a_study_from_before_the_setting_goes_on_with_its_dropout(job, tmp_path):
    small = job | {"arms": {"plain": {}}, "seeds": 1, "confirm_seeds": 0}
    small["task"] = {key: value for key, value in job["task"].items() if key != "attribute_words"}
    with_dropout = small | {"train": job["train"] | {"frozen_dropout": True}}
    study = despur.run(with_dropout, out=tmp_path / "study", in_process=True)
    stored = json.loads((study / "study.json").read_text())
    del stored["job"]["train"]["frozen_dropout"], stored["job"]["train"]["frozen_cache_gb"]
    del stored["job"]["train"]["packed_distilbert"]
    for split in stored["conditions"][0]["splits"].values():
        del split["groups"]
    (study / "study.json").write_text(json.dumps(stored | {"format": 2}))
    despur.run(small | {"seeds": 2}, out=study, in_process=True)
    assert Store.open(study).manifest.job.train["packed_distilbert"] is False
    assert len({key.config_id for key in Store.open(study).recorded()}) == 1
    without = small | {"seeds": 2, "train": job["train"] | {"frozen_dropout": False}}
    with pytest.raises(despur.InputError, match="frozen_dropout was true"):
        despur.run(without, out=study, in_process=True)
