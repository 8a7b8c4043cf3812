"""Bad input ends in exit status 2 and a message that names it, before Ray and the study folder."""

import json
import sys
from pathlib import Path

import pytest

from despur.cli.main import main
from despur.models.files import download
from support.encoder import TINY
from support.studies import small_job, write_job

SPLITS = {"train": {"role": "train", "path": "a.csv"}, "dev": {"role": "dev", "path": "own.csv"}}
FILES = {"name": "files", "text": "text", "label": "label", "splits": SPLITS}


class RayWasStartedError(Exception):
    pass


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    def start(*_):
        raise RayWasStartedError

    monkeypatch.setattr("despur.cluster.connection.embedded", start)
    monkeypatch.setattr("despur.cluster.connection.joined", start)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.delenv("DESPUR_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("text,label\ngood,yes\nbad,no\n")
    (tmp_path / "own.csv").write_text("text,label\nfine,yes\npoor,no\n")


@pytest.fixture
def refusal(monkeypatch, capsys):
    def run(*arguments):
        before = sorted(Path().rglob("*"))
        monkeypatch.setattr(sys, "argv", ["despur", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code, out) == (2, "")
        assert sorted(Path().rglob("*")) == before
        return err[err.index("despur: ") :]

    return run


def job(**changes):
    return write_job(".", small_job(**changes))


def test_a_sound_job_gets_as_far_as_ray(refusal):
    with pytest.raises(RayWasStartedError):
        refusal("run", job())


def files(**splits):
    return {"task": FILES | {"splits": SPLITS | splits}, "arms": {"baseline": {}}}


JOBS = {
    "train.bacth_size: unknown key; did you mean 'batch_size'?": {"train": {"bacth_size": 8}},
    "space.train.lr: `low` (0.1) must be below `high` (0.01)": {
        "space": {"train.lr": {"low": 0.1, "high": 0.01}}
    },
    "space.method.alignment.critic_lr: should be greater than 0": {
        "space": {"method.alignment.critic_lr": {"low": -1, "high": 1}}
    },
    "absent.csv: no such file": files(dev={"role": "dev", "path": "absent.csv"}),
    "every row of 'dev' has the same label": files(
        dev={"role": "dev", "path": "own.csv", "where": {"label": "yes"}}
    ),
    "a study needs a split with role dev": files(dev={"role": "test", "path": "own.csv"}),
    "arms.aligned.method.alignment: needs an unlabelled split with role aux": {"task": FILES},
    "arms.a.method.decorrelation: compares the rows of a batch": {
        "arms": {"a": {"method": {"decorrelation": {}}, "space": {"train.batch_size": [8, 1]}}}
    },
    "select: 'test_shifted' is a test split": {"select": "test_shifted/accuracy"},
    "select: no dev metric 'dev/acuracy'; did you mean 'dev/accuracy'?": {"select": "dev/acuracy"},
    "train on the same rows but are evaluated on different ones": {
        "conditions": {"task.eval_rows": [10, 20]}
    },
    "model.name: nobody/nothing: no such folder beside the job file": {
        "model": {"name": "nobody/nothing"}
    },
    "absent: no such folder": {"model": {"name": "./absent"}},
    "takes at most 512 tokens, not 600": {"model": {"name": TINY, "max_length": 600}},
    "train.top_layers is 3, but the model has 2": {"space": {"train.top_layers": [1, 3]}},
}


@pytest.mark.parametrize("message", JOBS)
def test_a_bad_job(refusal, message):
    assert message in refusal("run", job(**JOBS[message]), "--out", "study")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "jbo.yaml"], "no such file, and no shipped job; did you mean 'job.yaml'?"),
        (["run", "quikstart"], "did you mean 'quickstart'?"),
        (["run", "."], "this is a folder"),
        (["run", "job.yaml", "--set", "seed=3"], "--set seed=3: seed: unknown key"),
        (["run", "job.yaml", "--set", "select=test/accuracy", "--dry-run"], "is a test split"),
        (["run", "job.yaml", "--data", "absent"], "absent: no such data folder"),
        (["run", "job.yaml", "--set", "task={name: mnli}", "--data", "."], "multinli_1.0.zip"),
        (["run", "job.yaml", "--out", "."], "is no study"),
        (["run", "job.yaml", "--out", "a.csv"], "is no study"),
        (["run", "job.yaml", "--out", "a.csv/study"], "can't be a study folder"),
        (["train", "job.yaml"], "this is a job"),
        (["train", "absent.yaml"], "absent.yaml: no such file"),
    ],
)
def test_bad_arguments(refusal, arguments, message):
    job()
    assert message in refusal(*arguments)


def index(file):
    return json.dumps({"metadata": {}, "weight_map": {"pooler.dense.bias": file}})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.safetensors": None, "pytorch_model.bin": "x"}, "Pickled weights (.bin)"),
        ({"model.safetensors.index.json": index("a.bin"), "a.bin": "x"}, "names a.bin"),
        ({"model.safetensors": "cut short"}, "could not be loaded"),
        ({"config.json": None}, "no config.json"),
        ({"config.json": "{"}, "config.json is damaged"),
        ({"vocab.txt": None, "tokenizer.json": None}, "no tokenizer.json or vocabulary"),
        ({"added_tokens.json": '{"newword": 30522}'}, "30,523 tokens, but the model only 30,522"),
    ],
)
def test_a_bad_model_folder(refusal, changes, message):
    folder = Path("encoder")
    folder.mkdir()
    for path in download(TINY).iterdir():
        if path.name not in changes:
            (folder / path.name).symlink_to(path)
    for name, content in changes.items():
        if content is not None:
            (folder / name).write_text(content)
    found = refusal("run", job(model={"name": "encoder"}))
    assert "model.name: " in found and message in found
