"""A three-label classifier on a two-label file: from an audit, through every term, to an export."""

import json
import random
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn import metrics

import despur
from despur import catalogue
from despur.commands.train import train
from despur.config.yaml_files import Document
from despur.errors import InputError
from despur.runner.inputs import InputLoader
from despur.storage.reopening import read_config
from despur.training.loop import Run
from support.families import WORDS, save_model
from support.own_files import call
from support.runs import CPU
from support.studies import write_job

OUTPUTS, IN_FILE = ["meh", "good", "bad"], ["bad", "good", "bad"]


def rows(count, seed):
    """One word settles the label, and another mostly goes with it."""
    generator, table = random.Random(seed), []
    for _ in range(count):
        good = generator.randrange(2)
        polite = good if generator.random() < 0.5 else generator.randrange(2)
        text = " ".join([WORDS[good], WORDS[2 + polite], *generator.choices(WORDS[4:], k=5)])
        table.append({"text": text, "label": ("bad", "good")[good], "polite": polite})
    return pd.DataFrame(table)


def piped(model, texts):
    """Each output's probability, by the library alone."""
    classify = transformers.pipeline("text-classification", str(model), top_k=None)
    scores = [{a["label"]: a["score"] for a in answers} for answers in classify(list(texts))]
    return pd.DataFrame(scores)[list(classify.model.config.id2label.values())]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("merged_classes")
    for seed, (name, count) in enumerate({"train": 160, "dev": 160, "test": 120}.items()):
        rows(count, seed).to_csv(folder / f"{name}.csv", index=False)
    save_model(folder / "three", "bert", OUTPUTS, initializer_range=0.2)
    save_model(folder / "decoder", "gpt2", OUTPUTS)
    save_model(folder / "encoder", "bert")
    return folder


@pytest.fixture(scope="module")
def test(shared):
    return pd.read_csv(shared / "test.csv")


def config_of(shared, model="three", method=None, steps=2, labels=IN_FILE, **task):
    splits = {
        role: {"role": role, "path": str(shared / f"{role}.csv")}
        for role in ("train", "dev", "test")
    }
    if not task.get("swap_gender"):
        splits["aux"] = {"role": "aux", "path": str(shared / "train.csv")}
    task = {"label": "label", "positive": "bad", "attribute": "polite"} | task
    return {
        "task": {"name": "files", "text": "text", "splits": splits} | task,
        "model": {"name": str(shared / model), "max_length": 16, "labels": labels},
        "train": {"steps": steps, "batch_size": 16, "lr": 3e-3, "warmup": 0, "threads": 1}
        | {"precision": "fp32"},
        "method": method or {},
    }


def trained(folder, config):
    """The run's test metrics. `train` itself checks the written model against the run."""
    record = train(write_job(folder, config), 0, folder / "out", None, lambda note: None)
    return record.splits["test"].metrics


def says_bad(probabilities, threshold=None):
    if threshold is None:
        return probabilities.idxmax(axis=1) != "good"
    return probabilities.meh + probabilities.bad >= threshold


def test_the_loss_is_that_of_the_summed_probability(shared, tmp_path):
    config, _ = read_config(write_job(tmp_path, config_of(shared)))
    inputs = InputLoader(None, Document("test")).inputs(config)
    run = Run(config, 0, inputs, CPU)
    batch = inputs.corpus.shuffled("train", 16, CPU, 0, "")[0]
    drawn = pd.read_csv(shared / "train.csv").iloc[batch.rows_n]
    said = piped(shared / "three", drawn.text)
    expected = -np.log(np.where(drawn.label == "good", said.good, said.meh + said.bad))
    with run.model.evaluating("fp32"), torch.no_grad():
        assert run.model.losses(run.model(batch), batch).numpy() == pytest.approx(expected, 1e-4)


FORMS = {name: {name: {}} for name in catalogue.components("terms")} | {
    "bias_model": {"bias_model": {"source": "shallow", "combine": "confidence"}},
    "xrm": {"xrm": {"steps": 2}, "dfr": {"fits": 1}},
    "dfr": {"dfr": {"fits": 1}},
    "threshold": {"threshold": {"candidates": 20}},
}


@pytest.mark.parametrize("form", [form for form in FORMS if form != "mixed_capacity"])
def test_every_term_trains_and_is_scored_as_its_export_runs(shared, test, tmp_path, form):
    config = config_of(shared, method=FORMS[form], swap_gender=form == "augmentation")
    if form == "pairing":
        config["task"]["word_list"] = "identity"
    scores, is_bad = trained(tmp_path, config), test.label == "bad"
    before, after = piped(shared / "three", test.text), piped(tmp_path / "out/model", test.text)
    assert list(after) == OUTPUTS
    assert scores["accuracy"] == metrics.accuracy_score(is_bad, says_bad(after))
    assert scores["agreement"] == metrics.accuracy_score(says_bad(before), says_bad(after))
    auroc = metrics.roc_auc_score(is_bad, after.meh + after.bad)
    assert scores["auroc"] == pytest.approx(auroc, abs=1e-3)


def test_mixed_capacity_is_refused_with_the_reason(shared, tmp_path):
    method = {"mixed_capacity": {"encoder": str(shared / "encoder")}}
    with pytest.raises(InputError, match="several of the model's labels share a name"):
        trained(tmp_path, config_of(shared, method=method))


def test_training_learns_the_files_labels(shared, tmp_path):
    assert trained(tmp_path, config_of(shared, steps=60))["accuracy"] > 0.95


@pytest.mark.parametrize(("model", "at"), [("three", None), ("three", 0.8), ("decoder", None)])
def test_a_refit_learns_and_keeps_each_outputs_share_of_its_class(
    shared, test, tmp_path, model, at
):
    scores = trained(tmp_path, config_of(shared, model, {"dfr": {}}, 0, threshold=at))
    before, after = piped(shared / model, test.text), piped(tmp_path / "out/model", test.text)
    was, now = (
        metrics.accuracy_score(test.label == "bad", says_bad(p, at)) for p in (before, after)
    )
    assert scores["accuracy"] == now
    assert 1 - now < (1 - was) / 2
    assert [*after.meh / after.bad] == pytest.approx([*before.meh / before.bad], rel=1e-3)


@pytest.mark.parametrize("at", [None, 0.8])
def test_threshold_finds_the_best_shift_on_dev(shared, tmp_path, at):
    config = config_of(shared, method={"threshold": {}}, steps=0, threshold=at)
    trained(tmp_path, config | {"select": "dev/accuracy"})
    dev = pd.read_csv(shared / "dev.csv")
    before, after = piped(shared / "three", dev.text), piped(tmp_path / "out/model", dev.text)
    of_bad = before[["meh", "bad"]].agg("sum" if at else "max", axis=1)
    odds, is_bad = of_bad / before.good, dev.label == "bad"
    best = max(((odds >= cut) == is_bad).mean() for cut in odds)
    assert (says_bad(after, at) == is_bad).mean() == pytest.approx(best, abs=1.5 / len(dev))


def test_another_merging_is_another_config(shared, tmp_path):
    loader = InputLoader(None, Document("test"))
    ids = {
        loader.config_id(read_config(write_job(tmp_path, config_of(shared, labels=labels)))[0])
        for labels in (IN_FILE, ["good", "good", "bad"])
    }
    assert len(ids) == 2


@pytest.mark.parametrize("labels", [["bad", "bad", "bad"], ["meh", "good", "bad"]])
def test_the_names_must_be_the_tasks_labels(shared, tmp_path, labels):
    with pytest.raises(InputError, match=r"model\.labels.*the task's labels are"):
        trained(tmp_path, config_of(shared, labels=labels))


def test_an_audits_command_leads_to_an_export_with_all_three_labels(
    shared, test, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    parts = [pd.read_csv(shared / f"{n}.csv").assign(split=n) for n in ("train", "dev", "test")]
    pd.concat(parts).to_csv("rows.csv", index=False)
    given = {"text": "text", "label": "label", "attribute": "polite"}
    audit = despur.audit("rows.csv", model=shared / "three", labels={"meh": "bad"}, **given)
    call(capsys, *shlex.split(audit["model"]["command"])[1:], "--hours", 0, "--out", "job.yaml")
    short = ["--set=confirm_seeds=2", "--set=search.runs=2", "--set=train.threads=1"]
    call(capsys, "run", "job.yaml", "--out", "study", "--in-process", *short)
    [folder] = despur.export("study", "to", arm="dfr")

    config = json.loads((folder / "model/config.json").read_text())
    assert list(config["id2label"].values()) == OUTPUTS
    card = (folder / "model/README.md").read_text().replace("\\", "")
    assert "meh (bad in the data)" in card and "add up their probabilities" in card
    accuracy = metrics.accuracy_score(
        test.label == "bad", says_bad(piped(folder / "model", test.text))
    )
    # The export remembers which of its labels count as one, for an audit and for a second repair.
    again = despur.audit("rows.csv", model=folder, **given)["model"]
    assert again["metrics"]["accuracy"] == pytest.approx(accuracy)
    call(capsys, *shlex.split(again["command"])[1:], "--hours", 0, "--out", "again.yaml")
    assert "labels: [bad, good, bad]" in (tmp_path / "again.yaml").read_text()


def test_init_says_how_to_merge_a_label_that_the_file_lacks(shared, tmp_path, capsys):
    given = ["--model", shared / "three", "--label", "label", "--out", tmp_path / "job.yaml"]
    with pytest.raises(InputError, match="--labels meh=NAME"):
        call(capsys, "init", shared / "train.csv", *given)
