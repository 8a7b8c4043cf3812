"""`--threshold` and `--against`, checked against `pipeline` and scikit-learn."""

import random

import numpy as np
import pandas as pd
import pytest
import transformers
from sklearn import metrics

import despur
from despur.cli.main import app
from despur.commands.train import train
from despur.errors import InputError
from support.families import WORDS, save_model
from support.own_files import call
from support.studies import write_job

OUTPUTS = ("rude", "loud", "long")
GIVEN = {"text": "text", "label": "label", "attribute": "shop", "positive": "rude"}


def chances(model, texts):
    answers = transformers.pipeline("text-classification", str(model), top_k=None)(list(texts))
    return pd.DataFrame([{one["label"]: one["score"] for one in row} for row in answers])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two multi-label models, and rows whose label mostly follows the old one."""
    folder, chance = tmp_path_factory.mktemp("point"), random.Random(0)
    for name, spread in (("old", 0.5), ("new", 0.45)):
        kind = {"problem_type": "multi_label_classification", "initializer_range": spread}
        save_model(folder / name, "bert", OUTPUTS, **kind)
    texts = sorted({" ".join(chance.choices(WORDS, k=chance.randint(5, 9))) for _ in range(900)})
    rude = chances(folder / "old", texts).rude
    rows = pd.DataFrame({"text": texts, "shop": chance.choices("ab", k=len(texts))})
    rows["label"] = [int(chance.random() < share) for share in rude.rank(pct=True)]
    rows["split"] = chance.choices(["train", "dev", "test"], k=len(texts))
    rows.to_csv(folder / "all.csv", index=False)
    rows[rows.split == "test"].drop(columns="split").to_csv(folder / "test.csv", index=False)
    return folder


def test_every_figure_is_at_the_threshold(folder):
    rows = pd.read_csv(folder / "test.csv")
    old, new = (chances(folder / name, rows.text).rude for name in ("old", "new"))
    threshold = round(float(old.quantile(0.7)), 3)
    audit = despur.audit(
        rows, model=folder / "new", against=folder / "old", threshold=threshold, **GIVEN
    )["model"]
    flagged, before, is_rude = new >= threshold, old >= threshold, rows.label == 1
    fpr, recall, _ = metrics.roc_curve(is_rude, new, drop_intermediate=False)
    expected = {
        "accuracy": metrics.accuracy_score(is_rude, flagged),
        "recall": metrics.recall_score(is_rude, flagged),
        "fpr": flagged[~is_rude].mean(),
        "fpr/a": flagged[~is_rude & (rows.shop == "a")].mean(),
        "recall/b": flagged[is_rude & (rows.shop == "b")].mean(),
        "fpr_at_recall": fpr[np.argmax(recall >= before[is_rude].mean() - 1e-12)],
        "agreement": (flagged == before).mean(),
    }
    assert {name: audit["metrics"][name] for name in expected} == pytest.approx(expected)
    against = audit["against"]
    assert against["changed"] == pytest.approx(1 - expected["agreement"])
    change = against["differences"]["fpr"]
    assert change["before"] == pytest.approx(before[~is_rude].mean())
    assert change["low"] < expected["fpr"] - change["before"] < change["high"]
    gains = ((flagged == is_rude) * 1 - (before == is_rude)).groupby([rows.shop, rows.label]).mean()
    fell = {f"{shop},{label}" for (shop, label), gain in gains.items() if gain < 0}
    assert fell and {group["name"] for group in against["worse"]} - {"all"} == fell


def test_a_comparison_can_be_a_gate(folder):
    def status(model, *gate):
        given = [folder / "test.csv", "--model", folder / model, "--against", folder / "old"]
        given += [f"--{key}={value}" for key, value in GIVEN.items()]
        return app(["audit", *map(str, given), *gate], standalone_mode=False) or 0

    for gate in (["--fail-if-worse"], ["--fail-under", "agreement=0.99"]):
        assert (status("old", *gate), status("new", *gate)) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", "80"], "between 0 and 1"),
        (["--threshold", "0.8"], "--positive"),
        (["--fail-under", "agreement=0.9"], "--against"),
        (["--fail-if-worse"], "--against"),
    ],
)
def test_bad_input_is_refused(tmp_path, capsys, options, message):
    model = save_model(tmp_path / "model", "bert", ("warm", "cold"))
    (path := tmp_path / "a.csv").write_text("text,label\nw1 w2,warm\nw3 w4,cold\n")
    with pytest.raises(InputError, match=message):
        call(capsys, "audit", path, "--text=text", "--label=label", "--model", model, *options)


@pytest.mark.parametrize("arm", ["threshold", "dfr"])
def test_a_refitted_export_works_at_the_threshold(folder, tmp_path, capsys, arm):
    given = [f"--{key}={value}" for key, value in GIVEN.items()]
    given += ["--model", folder / "old", "--threshold=0.9", "--hours=0"]
    call(capsys, "init", folder / "all.csv", *given, "--out", job := tmp_path / "job.yaml")
    short = ["--set=confirm_seeds=2", "--set=search.runs=2", "--set=train.threads=1"]
    call(capsys, "run", job, "--out", study := tmp_path / "study", "--in-process", *short)
    [exported] = despur.export(study, tmp_path / "to", arm=arm, seed=1_000_000)
    rows = pd.read_csv(folder / "test.csv")
    flagged = chances(exported / "model", rows.text).rude >= 0.9
    stored = {
        row["metric"]: row["by_seed"]["1000000"]
        for row in despur.results(study)["conditions"][0]["rows"]
        if (row["arm"], row["split"]) == (arm, "test")
    }
    assert stored["recall"] == pytest.approx(flagged[rows.label == 1].mean())
    assert stored["fpr"] == pytest.approx(flagged[rows.label == 0].mean())
    assert stored["recall"] > 0.5 > stored["fpr"]
    assert "At the threshold of 0.9" in (exported / "model/README.md").read_text()
    said = despur.predict(exported / "model", rows).prediction.str.contains("rude")
    assert said.tolist() == flagged.tolist()


@pytest.mark.parametrize(
    ("names", "positive"),
    [(["cool", "warm", "dry"], ["w"]), (["warm", "cool", "warm"], ["c", "d"])],
)
def test_predict_flags_from_the_threshold_of_the_models_config(folder, tmp_path, names, positive):
    """The model's labels are in another order than the task's, and two may count as one."""
    model = save_model(tmp_path / "model", "bert", ("c", "w", "d"), initializer_range=0.5)
    rows = pd.read_csv(folder / "test.csv")
    rows.assign(label=np.resize(names, len(rows))).to_csv(path := tmp_path / "a.csv", index=False)
    before = chances(model, rows.text)
    threshold = round(float(before[positive].sum(axis=1).quantile(0.8)), 4)
    splits = {"train": {"role": "train", "path": str(path)}, "dev": {"role": "dev", "share": 0.3}}
    task = {"name": "files", "text": "text", "label": "label", "splits": splits}
    config = {
        "task": task | {"positive": "warm", "threshold": threshold},
        "model": {"name": str(model), "labels": names},
        "train": {"steps": 0},
    }
    train(write_job(tmp_path, config), 0, tmp_path / "out", None, print)

    flagged = before[positive].sum(axis=1) >= threshold
    others = before.drop(columns=positive)
    expected = before[positive].idxmax(axis=1).where(flagged, others.idxmax(axis=1))
    assert (expected != before.idxmax(axis=1)).any()
    for precision in ("fp32", "mixed"):
        said = despur.predict(tmp_path / "out/model", rows, precision=precision).prediction
        assert said.tolist() == expected.tolist()
