"""Studies that despur 0.2.0 stored, with their jobs, rows and models. The fixture is never edited.

It was made in another folder, so every test here also finds a study's files after a move.

    refitted  `dfr`, raced, on a classifier whose labels are `shipping`, `billing` in that order;
              0.2.0 stored them sorted, and took the rarer, `billing`, for the positive
    ragged    carved by `share`; its attribute has blanks, a stray value and a value with a comma,
              and its positive is `urgent`, the rarer
    frozen    trains only the classifier's head, without dropout below it
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from despur import api
from despur.errors import InputError
from despur.storage.store import Store
from support.own_files import call
from support.studies import contents, holds, truth

STUDIES = ["refitted", "ragged", "frozen"]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.delenv("DESPUR_DATA", raising=False)
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures/0.2.0", tmp_path / "a"))


def stored_results(name):
    return json.loads(Path(f"{name}-results.json").read_text())


def scores_by_seed(name, arm, split):
    [rows] = [condition["rows"] for condition in stored_results(name)["conditions"]]
    [row] = [r for r in rows if (r["arm"], r["split"], r["metric"]) == (arm, split, "accuracy")]
    return row["by_seed"]


def accuracy(capsys, model, name):
    """Of an exported model, on the test rows that the study stores."""
    study = Path("studies", name)
    fingerprint = Store.open(study).manifest.conditions[0].splits["test"].fingerprint
    output = call(capsys, "predict", model, study / f"predictions/rows/{fingerprint}.parquet").out
    right = [row["prediction"] == row["answer"] for row in csv.DictReader(output.splitlines())]
    return sum(right) / len(right)


@pytest.mark.parametrize("name", STUDIES)
def test_each_opens_whole_and_unchanged(name, capsys):
    before, study = contents("studies"), Path("studies", name)
    assert holds(api.results(study), stored_results(name))
    assert "(complete)" in call(capsys, "status", study).out
    assert contents("studies") == before
    call(capsys, "report", study)
    assert name in (study / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "arm"), [("refitted", "dfr"), ("ragged", "dfr"), ("frozen", "baseline")]
)
def test_its_export_scores_what_its_run_did(name, arm, capsys):
    study = Path("studies", name)
    call(capsys, "export", study, "--arm", arm, "--seed", 1_000_000, "--to", "out")
    expected = scores_by_seed(name, arm, "test")["1000000"]
    assert accuracy(capsys, f"out/{arm}", name) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "arm"), [("refitted", "dfr"), ("frozen", "baseline")])
def test_its_exported_model_and_config_are_what_they_were(name, arm, capsys):
    config = Path("exported", arm, "config.yaml")
    text = config.read_text().replace("/srv/tickets", str(Path.cwd()))
    config.write_text(text)
    chosen, command = text.splitlines()[:2]
    seed = command.split()[-1]
    expected = pytest.approx(scores_by_seed(name, arm, "test")[seed])
    assert accuracy(capsys, config.parent, name) == expected

    call(capsys, "train", config, "--seed", seed, "--out", "again")
    again = json.loads(Path("again/metrics.json").read_text())
    assert again["metrics"]["test/accuracy"] == expected
    assert f"Config {again['config_id']}," in chosen


@pytest.mark.parametrize("job", ["./studies/refitted", "refitted.yaml"])
def test_a_study_that_no_fix_touches_is_extended(job, capsys):
    before = truth("studies/refitted")[0]
    call(capsys, "run", job, "--in-process", "--set", "confirm_seeds=3")
    after = truth("studies/refitted")[0]
    assert before.items() <= after.items()
    assert [key.seed for key in after.keys() - before.keys()] == [1_000_002] * 2


@pytest.mark.parametrize("change", ["more runs", "no choice", "lost turns"])
def test_a_race_by_the_earlier_rule_takes_no_more_turns(change):
    job, search = Path("refitted.yaml"), Path("studies/refitted/proposals/dfr")
    if change == "more runs":
        job.write_text(job.read_text().replace("runs: 6", "runs: 9"))
    else:
        (search / ("choice-001.json" if change == "no choice" else "turn-000002.json")).unlink()
    before = contents("studies")
    with pytest.raises(InputError, match=r"search\.start_from=.*refitted"):
        api.run(job, in_process=True)
    assert before.items() <= contents("studies").items()
