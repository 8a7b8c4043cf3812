"""Studies that despur 0.1.2 stored, with their jobs, rows and models. The fixture is never edited.

It was made in another folder, so every test here also finds a study's files after a move.

    plain    three of its four seeds collapsed, and the study holds the first one's weights
    headed   starts from a classifier that cuts rows on the left; 0.1.2 used neither head nor side
    leaky    its test split has rows of train and dev, which 0.1.2 counted; it was scored in bf16
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from despur import api
from despur.commands.export import export
from despur.commands.predict import predict
from despur.commands.run import locate
from despur.errors import InputError
from despur.reports.html.document import page
from despur.storage.store import Store
from support.own_files import call
from support.studies import contents, holds, truth
from support.trained import trained

STUDIES = ["plain", "headed", "leaky"]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.delenv("DESPUR_DATA", raising=False)
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "fixtures/0.1.2", tmp_path / "a"))


def accuracy(model, study, split):
    """Of an exported model, on the rows that the study stores."""
    facts = Store.open(study).manifest.conditions[0].splits[split]
    predict(
        model, study / f"predictions/rows/{facts.fingerprint}.parquet", Path("a.csv"), (), print
    )
    with Path("a.csv").open() as file:
        right = [row["prediction"] == row["answer"] for row in csv.DictReader(file)]
    return sum(right) / len(right)


@pytest.mark.parametrize("name", STUDIES)
def test_each_opens_whole_and_unchanged(name, capsys):
    before, study = contents("studies"), Path("studies", name)
    assert holds(api.results(study), json.loads(Path(f"{name}-results.json").read_text()))
    assert "(complete)" in call(capsys, "status", study).out
    assert name in page(Store.open(study))[0]
    assert contents("studies") == before


@pytest.mark.parametrize("name", STUDIES)
def test_its_export_scores_what_its_run_did(name):
    study = Path("studies", name)
    [folder] = export(study, Path("out"), None, None, print)
    seed = (folder / "config.yaml").read_text().splitlines()[1].split()[-1]
    row = api.results(study)["conditions"][0]["rows"][0]
    assert accuracy(folder, study, "dev") == row["by_seed"][seed] == max(row["by_seed"].values())


def test_its_exported_model_still_predicts(capsys):
    assert call(capsys, "predict", "exported", "overlapping.csv").out.count("\n") == 61


def test_the_answer_says_what_was_wrong_with_it():
    plain = api.results("studies/plain")
    assert "3 of 4 runs of baseline collapsed" in plain["answer"]
    assert "collapsed to one class" in " ".join(plain["conditions"][0]["cautions"])
    assert "since the figures for test count rows" in api.results("studies/leaky")["answer"]
    assert locate("studies/leaky", (), None, None)[0].train.eval_precision == "bf16"


@pytest.mark.parametrize("job", ["./studies/{}", "{}.yaml"])
@pytest.mark.parametrize(
    ("name", "cause"), [("headed", "would now train otherwise"), ("leaky", "'test' is not what")]
)
def test_runs_of_the_old_kind_are_never_joined_by_new_ones(capsys, job, name, cause):
    before = contents("studies")
    with pytest.raises(InputError, match=rf"(?s){cause}.*despur 0\.1\.2 stored this study"):
        call(capsys, "run", job.format(name), "--set", "confirm_seeds=3")
    assert contents("studies") == before


@pytest.mark.parametrize("options", [[], ["--data", "."]])
def test_a_study_that_no_fix_touches_goes_on(capsys, options):
    study = Path("studies/plain").resolve()
    before = truth(study)[0]
    assert "3 of 4 runs of baseline" in call(capsys, "run", study, *options).out
    job = json.loads((study / "study.json").read_text())["job"]
    assert job["task"]["splits"]["train"]["path"] == str(Path("rows.csv").resolve())
    trained(study, job | {"confirm_seeds": 5}, None)
    after = truth(study)[0]
    assert len(after) == 5 and before.items() <= after.items()


def test_data_that_moved_elsewhere_is_found_and_other_data_is_refused(tmp_path, capsys):
    (elsewhere := tmp_path / "b").mkdir()
    shutil.move("rows.csv", elsewhere)
    with pytest.raises(InputError, match=r"rows\.csv: no such file"):
        call(capsys, "run", "studies/plain")
    shutil.copyfile("overlapping.csv", "rows.csv")
    with pytest.raises(InputError, match="'train' is not what it was"):
        call(capsys, "run", "studies/plain")
    call(capsys, "run", "studies/plain", "--data", elsewhere)
