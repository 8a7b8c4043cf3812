"""Whole studies on a real GPU, through Ray and the command line."""

import io
import json

import pyarrow.csv
import pytest
import torch

from despur.conclusions.history import History, Looks
from despur.storage.records import RunKey
from despur.storage.store import Store
from support.studies import despur, small_job, truth, write_job

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.xdist_group("gpu"),
]


def run(folder, job):
    done = despur("run", write_job(folder, job), "--out", folder / "study")
    return folder / "study", done.stderr


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With the default resources."""
    return run(tmp_path_factory.mktemp("whole"), small_job())[0]


def test_a_study_takes_the_gpu_unasked(study):
    store = Store.open(study)
    ended = {(record.status, record.device) for record in map(store.record, store.recorded())}
    assert ended == {("ok", torch.cuda.get_device_name())}


def test_runs_that_share_the_gpu_give_the_same_study(study, tmp_path):
    shared, _ = run(tmp_path, small_job(resources={"gpus": 0.25}))
    assert truth(shared) == truth(study)


def test_a_run_that_outgrows_its_share_gets_a_larger_one(tmp_path):
    """A step of this many rows needs several times the 100 MB that it starts with."""
    share = max(0.001, round(1e8 / torch.cuda.get_device_properties(0).total_memory, 3))
    job = small_job(arms={"baseline": {}}, seeds=1, confirm_seeds=0)
    job["task"] |= {"train_rows": 2000}
    job["train"] |= {"steps": 2, "batch_size": 2000}
    grown, told = run(tmp_path, job | {"resources": {"gpus": share}})
    assert f"with {2 * share:g} of a GPU" in told
    store = Store.open(grown)
    assert [store.record(key).status for key in store.recorded()] == ["ok"]


def test_an_exported_config_trains_to_the_studys_figures(study, tmp_path):
    despur("export", study, "--to", tmp_path, "--arm", "aligned")
    [config] = tmp_path.rglob("config.yaml")
    store = Store.open(study)
    [search_key] = (search_key for search_key in store.search_keys() if search_key.arm == "aligned")
    key = RunKey(
        History(store, search_key).winner().config_id,
        Looks(store, search_key.condition).reported_seeds()[0],
    )
    done = despur("train", config, "--seed", key.seed, "--format", "json")
    assert json.loads(done.stdout)["metrics"] == {
        f"{name}/{metric}": value
        for name, split in store.record(key).splits.items()
        for metric, value in split.metrics.items()
    }


def test_an_exported_model_predicts_as_it_does_on_a_cpu(study, tmp_path):
    despur("export", study, "--to", tmp_path, "--arm", "baseline")
    [model] = tmp_path.rglob("model")
    (rows := tmp_path / "rows.csv").write_text("text\nthe meal was good\nwhat a dull film\n")
    found, expected = (
        pyarrow.csv.read_csv(io.BytesIO(despur("predict", model, rows, env=env).stdout.encode()))
        for env in ({}, {"CUDA_VISIBLE_DEVICES": ""})
    )
    assert found.num_rows == 2
    assert found.to_pylist() == [pytest.approx(row, abs=1e-3) for row in expected.to_pylist()]
