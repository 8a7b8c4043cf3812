"""Multi-label and one-logit models: from an audit, through every term, to an export."""

import json
import random
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import yaml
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

OUTPUTS = ["threat", "toxic", "insult"]
MULTI_LABEL = "multi_label_classification"


def rows(count, seed):
    """Each label is whether a row has its word. `gay` mostly goes with `toxic`."""
    generator, table = random.Random(seed), []
    for _ in range(count):
        has = {name: int(generator.random() < 0.5) for name in OUTPUTS}
        gay = has["toxic"] if generator.random() < 0.5 else generator.randrange(2)
        words = [WORDS[place] for place, value in enumerate([*has.values(), gay]) if value]
        text = " ".join([*words, *generator.choices(WORDS[4:], k=5)])
        table.append({"text": text, "label": has["toxic"], "gay": gay, **has})
    return pd.DataFrame(table)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several_labels")
    for seed, (name, count) in enumerate({"train": 160, "dev": 120, "test": 120}.items()):
        rows(count, seed).to_csv(folder / f"{name}.csv", index=False)
    save_model(folder / "several", "bert", OUTPUTS, problem_type=MULTI_LABEL)
    save_model(folder / "one", "bert", ["LABEL_0"])
    save_model(folder / "decoder", "gpt2", OUTPUTS, problem_type=MULTI_LABEL)
    save_model(folder / "encoder", "bert")
    return folder


def config_of(shared, model="several", method=None, train=None, **task):
    splits = {
        role: {"role": role, "path": str(shared / f"{role}.csv")}
        for role in ("train", "dev", "test")
    }
    splits["aux"] = {"role": "aux", "path": str(shared / "train.csv")}
    task = {"label": "label", "positive": "toxic", "attribute": "gay"} | task
    return {
        "task": {"name": "files", "text": "text", "splits": splits} | task,
        "model": {"name": str(shared / model), "max_length": 16},
        "train": {"steps": 2, "batch_size": 16, "lr": 3e-3, "warmup": 0, "threads": 1}
        | {"precision": "fp32"}
        | (train or {}),
        "method": method or {},
    }


def piped(model, texts):
    """Each output's probability, by the library alone."""
    classify = transformers.pipeline("text-classification", str(model), top_k=None)
    scores = [{a["label"]: a["score"] for a in answers} for answers in classify(list(texts))]
    return pd.DataFrame(scores)[list(classify.model.config.id2label.values())]


def trained(folder, config):
    """The run's test metrics. `train` itself checks the written model against the run."""
    folder.mkdir(exist_ok=True)
    record = train(write_job(folder, config), 0, folder / "out", None, lambda note: None)
    return record.splits["test"].metrics


def test_the_loss_of_several_columns_is_the_librarys(shared, tmp_path):
    config, _ = read_config(write_job(tmp_path, config_of(shared, label=OUTPUTS[::-1])))
    inputs = InputLoader(None, Document("test")).inputs(config)
    run = Run(config, 0, inputs, CPU)
    batch = inputs.corpus.shuffled("train", 1, CPU, 0, "")[0]
    row = pd.read_csv(shared / "train.csv").iloc[batch.rows_n[0]]
    library = transformers.AutoModelForSequenceClassification.from_pretrained(shared / "several")
    labels = torch.tensor([[float(row[name]) for name in OUTPUTS]])
    with run.model.evaluating("fp32"):
        expected = library(input_ids=torch.tensor(batch.ids_t)[None], labels=labels).loss
        torch.testing.assert_close(run.model.losses(run.model(batch), batch)[0], expected)


FORMS = {name: {name: {}} for name in catalogue.components("terms")} | {
    "bias_model": {"bias_model": {"source": "shallow", "combine": "confidence"}},
    "xrm": {"xrm": {"steps": 2}, "dfr": {"fits": 1}},
    "dfr": {"dfr": {"fits": 1}},
    "threshold": {"threshold": {"candidates": 20}},
}


@pytest.mark.parametrize("label", ["label", OUTPUTS[:2]], ids=["one output", "columns"])
@pytest.mark.parametrize("form", FORMS)
def test_every_term_trains_and_is_scored_as_its_export_runs(shared, tmp_path, form, label):
    config = config_of(shared, method=FORMS[form], label=label, swap_gender=form == "augmentation")
    if form == "mixed_capacity":
        config["method"] = {form: {"encoder": str(shared / "encoder")}}
    if form == "pairing":
        (tmp_path / "words.txt").write_text(WORDS[3])
        config["task"]["word_list"] = str(tmp_path / "words.txt")
    if form == "augmentation":
        del config["task"]["splits"]["aux"]
    scores, test = trained(tmp_path, config), pd.read_csv(shared / "test.csv")
    after = piped(tmp_path / "out/model", test.text)
    assert list(after) == OUTPUTS
    assert scores["accuracy"] == metrics.accuracy_score(test.toxic, after.toxic > 0.5)
    assert scores["auroc"] == pytest.approx(
        metrics.roc_auc_score(test.toxic, after.toxic), abs=1e-3
    )


@pytest.mark.parametrize("model", ["several", "decoder"])
def test_a_refit_leaves_the_other_outputs_exactly(shared, tmp_path, model):
    trained(tmp_path, config_of(shared, model, FORMS["dfr"], {"steps": 0}))
    texts = pd.read_csv(shared / "test.csv").text
    moved = (piped(tmp_path / "out/model", texts) - piped(shared / model, texts)).abs().max()
    assert moved.toxic > 0.05
    assert max(moved.threat, moved.insult) < 1e-6


def test_training_one_output_holds_the_others(shared, tmp_path, monkeypatch):
    config, texts = config_of(shared, train={"steps": 60}), pd.read_csv(shared / "test.csv").text
    before = piped(shared / "several", texts)
    assert trained(tmp_path / "held", config)["accuracy"] > 0.9
    monkeypatch.setattr(
        "despur.terms.auxiliary.other_outputs.OtherOutputs.penalty", lambda *_: None
    )
    trained(tmp_path / "free", config)
    held, free = (
        (piped(tmp_path / name / "out/model", texts) - before)[["threat", "insult"]].abs().mean()
        for name in ("held", "free")
    )
    assert held.mean() < free.mean() / 2


def test_a_term_about_classes_needs_a_positive_column(shared, tmp_path):
    config = config_of(shared, method={"jtt": {}}, label=OUTPUTS, positive=None, attribute=None)
    with pytest.raises(InputError, match=r"name that with task\.positive"):
        trained(tmp_path, config)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"positive": "toxik"}, "no output 'toxik'; did you mean 'toxic'"),
        ({"model": "encoder"}, "no label is 'toxic'"),
        ({"positive": None, "train": {"steps": 0}}, "which output they are about"),
        ({"label": OUTPUTS, "positive": "other"}, "one of the label columns"),
        ({"label": OUTPUTS, "positive": None}, "groups are about one of the label columns"),
        ({"label": ["toxic", "toxic"]}, "one column twice"),
        ({"label": ["toxic", "text"]}, "also a `text` column"),
    ],
)
def test_bad_input_is_refused_before_training(shared, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        trained(tmp_path, config_of(shared, **changes))


def test_a_label_column_holds_only_yes_or_no(shared, tmp_path):
    table = rows(20, 0).astype({"insult": object})
    table.loc[3, "insult"] = "maybe"
    table.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(InputError, match=r"line 5.*'insult' is 'maybe'"):
        despur.audit(tmp_path / "rows.csv", model=shared / "several", label=OUTPUTS)


@pytest.mark.parametrize(
    ("model", "output", "names", "options"),
    [
        ("several", "toxic", (0, 1), {"positive": "toxic"}),
        ("several", "toxic", ("ok", "toxic"), {}),
        ("several", "insult", ("noHate", "hate"), {"positive": "insult"}),
        ("several", "toxic", ("good", "bad"), {"labels": {"toxic": "bad"}}),
        ("one", "LABEL_0", (0, 1), {}),
        ("one", "LABEL_0", ("good", "bad"), {"positive": "bad"}),
    ],
)
def test_an_audit_scores_the_output_that_the_labels_are_about(
    shared, model, output, names, options
):
    table = rows(120, 5)
    given = table.assign(label=[names[value] for value in table.label])
    audit = despur.audit(given, model=shared / model, label="label", attribute="gay", **options)
    score, scores = piped(shared / model, table.text)[output], audit["model"]["metrics"]
    assert scores["accuracy"] == metrics.accuracy_score(table.label, score > 0.5)
    assert scores["auroc"] == pytest.approx(metrics.roc_auc_score(table.label, score), abs=1e-3)
    false_alarms = (score > 0.5)[table.label == 0].groupby(table.gay).mean()
    assert scores["fpr_gap"] == pytest.approx(np.ptp(false_alarms))


def test_an_audit_takes_rows_of_one_label_or_several_columns(shared):
    table, model = rows(60, 5), shared / "several"
    said = piped(model, table.text) > 0.5
    audit = despur.audit(table.assign(label=0), model=model, label="label", positive="toxic")
    assert audit["model"]["metrics"]["accuracy"] == (~said.toxic).mean()
    for positive in (None, "threat"):
        audit = despur.audit(table, model=model, label=OUTPUTS[::-1], positive=positive)
        expected = metrics.f1_score(table[OUTPUTS], said, average="macro", zero_division=0)
        assert audit["model"]["metrics"]["macro_f1"] == pytest.approx(expected)
    assert audit["model"]["metrics"]["accuracy"] == (said.threat == table.threat).mean()


def test_shifted_rows_may_spell_their_label_columns_as_true_and_false(shared):
    options = {"model": shared / "several", "label": OUTPUTS, "positive": "toxic"}

    def verdicts(spelling):
        shifted = rows(200, 6)[["text"]].assign(toxic=spelling)
        audit = despur.audit(rows(200, 5), shifted=shifted, words=WORDS[:4], **options)
        return [word["on_shifted"] for word in audit["model"]["reliance"]]

    assert verdicts("false") == verdicts("0") != verdicts("true")


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ((0, 1), {}, "Name the one that the labels are about"),
        ((0, 1), {"positive": "toxik"}, "did you mean 'toxic'"),
        (("good", "bad"), {"positive": "toxic"}, "which label means yes"),
        (("good", "bad"), {"labels": {"toxic": "bda"}}, "'bda' is no label"),
        (("a", "b", "c"), {"positive": "toxic"}, "needs two labels"),
    ],
)
def test_an_audit_never_guesses_what_an_output_means(shared, names, options, cause):
    table = rows(30, 5).assign(label=[*names] * (30 // len(names)))
    with pytest.raises(InputError, match=cause):
        despur.audit(table, model=shared / "several", label="label", **options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("several", "--label label --positive toxic --attribute gay"),
        ("one", "--label label --attribute gay"),
        ("several", "--label insult --label toxic"),
    ],
)
def test_an_export_keeps_the_outputs_of_the_audited_model(shared, tmp_path, capsys, model, options):
    files = [shared / "train.csv", "--dev", shared / "dev.csv", "--test", shared / "test.csv"]
    printed = call(capsys, "audit", *files, "--model", shared / model, *options.split()).out
    call(capsys, *shlex.split(printed.splitlines()[-1])[1:], "--out", tmp_path / "job.yaml")
    job = yaml.safe_load((tmp_path / "job.yaml").read_text())
    job["arms"] = {name: job["arms"][name] for name in ("untouched", "trained")}
    job["train"] |= {"steps": 30, "threads": 1}
    job |= {"space": {"train.lr": [3e-3]}, "seeds": 1, "confirm_seeds": 2}
    study = despur.run(write_job(tmp_path, job), out=tmp_path / "study", in_process=True)
    [exported] = despur.export(study, tmp_path / "out", arm="trained")
    call(capsys, "report", study)

    configs = [
        json.loads((m / "config.json").read_text()) for m in (shared / model, exported / "model")
    ]
    for key in ("id2label", "problem_type"):
        assert configs[0].get(key) == configs[1].get(key)
    test = pd.read_csv(shared / "test.csv")
    before, after = piped(shared / model, test.text), piped(exported / "model", test.text)
    predicted = despur.predict(exported / "model", test[["text"]])
    np.testing.assert_allclose(predicted[[f"probability_{n}" for n in after]], after, atol=1e-5)
    said = [", ".join(after.columns[row > 0.5]) for row in after.to_numpy()]
    assert list(predicted.prediction) == said
    if model == "several":
        row = rf"threat +\| +{(after - before).threat.abs().mean():.4f}"
        assert re.search(row, (exported / "model/README.md").read_text())
