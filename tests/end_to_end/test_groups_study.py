"""A file with an attribute goes through a study, its answer, its report and an export."""

import csv
import io
import random

import pytest

from despur import api
from support.own_files import call, write_csv
from support.studies import small_job, write_job


def posts(count, name):
    """The adjective gives the label of four rows in five, and "cats" goes with "rude"."""
    draw = random.Random(name)
    for number in range(count):
        rude = draw.random() < 0.4
        topic = "cats" if (draw.random() < 0.85) == rude else "dogs"
        adjective = "awful" if (draw.random() < 0.8) == rude else "lovely"
        yield f"{topic} are {adjective} {name} {number}", "rude" if rude else "kind"


def test_the_harm_leads_and_the_export_has_the_reported_groups(tmp_path, capsys):
    splits = {}
    for role, count in (("train", 600), ("dev", 300), ("test", 400)):
        write_csv(tmp_path / f"{role}.csv", posts(count, role), ("text", "label"))
        splits[role] = {"role": role, "path": f"{role}.csv"}
    task = {"name": "files", "text": "text", "label": "label", "attribute_words": ["cats"]}
    methods = ("threshold", "logit_adjustment")
    job = small_job(
        task=task | {"splits": splits},
        train={"steps": 40, "batch_size": 16, "lr": 1e-3, "threads": 1},
        arms={"baseline": {}} | {name: {"method": {name: {}}} for name in methods},
        seeds=0,
    )
    study = tmp_path / "study"
    printed = call(capsys, "run", write_job(tmp_path, job), "--in-process", "--out", study).out
    assert printed.startswith("Accuracy in each group of test")

    found = api.results(study)
    [condition] = found["conditions"]
    rows = {(r["arm"], r["metric"]): r for r in condition["rows"] if r["split"] == "test"}
    groups = {
        name: rows["baseline", f"group/{name}"]["estimate"]["mean"] for name in condition["groups"]
    }
    value, label = min(groups, key=groups.get).split(",")
    having = "with" if value == "yes" else "without"
    assert f"right in its worst group, the {label!r} rows {having} 'cats'" in found["answer"]
    assert condition["control"] == "threshold"
    against, ranking = condition["against_control"]
    assert (against["metric"], ranking["metric"]) == ("worst_group_accuracy", "worst_pair_auc")
    control, method = (rows[arm, "worst_group_accuracy"]["estimate"]["mean"] for arm in methods)
    assert against["difference"]["mean"] == pytest.approx(method - control)

    call(capsys, "report", study)
    assert "no better than a moved threshold" in (study / "report.html").read_text()

    call(capsys, "export", study, "--arm", "threshold", "--seed", 1_000_000, "--to", tmp_path / "m")
    said = call(capsys, "predict", tmp_path / "m/threshold", tmp_path / "test.csv").out
    right = [
        row["prediction"] == "kind"
        for row in csv.DictReader(io.StringIO(said))
        if row["label"] == "kind" and "cats" in row["text"]
    ]
    assert sum(right) / len(right) == rows["threshold", "group/yes,kind"]["by_seed"]["1000000"]
