"""A model must be able to read a job's texts, and a default never cuts most of them."""

import random

import pytest

from despur.commands.train import train
from despur.config.job_file import read_job
from despur.errors import InputError
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from support.encoder import TINY
from support.families import WORDS, save_model
from support.own_files import call, foreign, write_csv
from support.studies import write_job


def rows(words, count=60, seed=0):
    generator = random.Random(seed)
    return [[" ".join(generator.choices(WORDS, k=words)), "ab"[i % 2]] for i in range(count)]


def keys(folder, train, dev, **model):
    splits = {}
    for name, own in (("train", train), ("dev", dev)):
        path = write_csv(folder / f"{name}.csv", own, ["text", "label"])
        splits[name] = {"role": name, "path": str(path)}
    task = {"name": "files", "text": "text", "label": "label", "splits": splits}
    return {"task": task, "model": {"name": "./model"} | model, "train": {"steps": 1}}


def checked(folder, job, method=None):
    job = read_job(write_job(folder, job | {"arms": {"plain": {"method": method}}}))
    return check(job, InputLoader(None, job.source))


@pytest.mark.parametrize(
    ("labels", "own", "words", "dev_words", "expected"),
    [
        (None, 512, 10, 10, 128),
        (None, 512, 200, 10, 256),
        (None, 512, 10, 300, 512),
        (None, 512, 500, 10, 512),
        (["b", "a"], 16, 10, 10, 16),
        (["b", "a"], 256, 10, 10, 256),
        (["b", "a"], 16, 40, 40, 16),
    ],
)
def test_the_default_length_fits_the_model_and_the_rows(
    tmp_path, labels, own, words, dev_words, expected
):
    save_model(tmp_path / "model", "bert", labels, tokenizer={"model_max_length": own})
    job = keys(tmp_path, rows(words), rows(dev_words, seed=1))
    assert checked(tmp_path, job).model.max_length == expected
    train(write_job(tmp_path, job), 0, tmp_path / "out", None, print)
    exported = (tmp_path / "out/model/tokenizer_config.json").read_text()
    assert f'"model_max_length": {expected}' in exported


def test_most_rows_are_cut_only_on_request(tmp_path):
    save_model(tmp_path / "model", "bert", tokenizer={"model_max_length": 16})
    with pytest.raises(InputError, match="at most 512 tokens, which would cut 100% of the rows"):
        checked(tmp_path, keys(tmp_path, rows(600), rows(10)))
    job = keys(tmp_path, rows(600), rows(10), max_length=64)
    assert checked(tmp_path, job).model.max_length == 64


@pytest.mark.parametrize("unreadable", ["train", "dev", "a fifth of train"])
def test_a_model_that_cant_read_a_split_is_refused(tmp_path, unreadable):
    thai, english = foreign("thai", 60), rows(10)
    train = {"train": thai, "dev": english, "a fifth of train": thai[:15] + english}[unreadable]
    job = keys(tmp_path, train, thai if unreadable == "dev" else rows(10, seed=1), name=TINY)
    with pytest.raises(InputError, match=f"can't read the split '{unreadable.split()[-1]}'"):
        checked(tmp_path, job)


def test_so_is_a_weak_learner_that_cant(tmp_path):
    save_model(tmp_path / "model", "bert")
    english = [[f"a good film number {i}", "ab"[i % 2]] for i in range(80)]
    job = keys(tmp_path, english[:40], english[40:], name=TINY)
    with pytest.raises(InputError, match=r"bias_model\.encoder: .* can't read the split 'train'"):
        checked(tmp_path, job, {"bias_model": {"source": "weak", "encoder": "./model"}})


def test_a_few_unknown_characters_are_no_matter(tmp_path):
    english = [[f"a good film number {i} 🎬🍿", "ab"[i % 2]] for i in range(80)]
    assert checked(tmp_path, keys(tmp_path, english[:40], english[40:], name=TINY))


def test_predict_says_how_many_rows_the_model_cant_read(tmp_path, capsys):
    model = save_model(tmp_path / "model", "bert", ["a", "b"])
    path = write_csv(tmp_path / "a.csv", rows(5, 7) + foreign("thai", 3), ["text", "label"])
    assert "can't read 3 of 10 rows" in call(capsys, "predict", model, path).err
    path = write_csv(tmp_path / "a.csv", rows(5, 7), ["text", "label"])
    assert "can't read" not in call(capsys, "predict", model, path).err
