"""A study goes on after its job file has gone, or the shipped ranges have changed."""

import shutil
from pathlib import Path

import pytest

from despur import catalogue
from despur.commands.run import as_resumed, locate
from despur.config.yaml_files import dump_yaml
from despur.errors import InputError
from despur.storage.manifest import Manifest
from despur.storage.reopening import with_stored_ranges
from support.simulated import simulate
from support.studies import small_job

BETA = "method.alignment.beta"


@pytest.fixture
def shipped_space(tmp_path, monkeypatch):
    """Stands for the shipped space `alignment`, which the method `js` brings."""
    path, shipped = tmp_path / "shipped.yaml", catalogue.shipped
    path.write_text(f"{BETA}: [1, 2]")
    monkeypatch.setattr(
        catalogue,
        "shipped",
        lambda kind: {"alignment": path} if kind == "search_spaces" else shipped(kind),
    )
    return path


def test_a_studys_folder_stands_for_its_job(tmp_path):
    study = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", tmp_path / "study")
    job, out, _ = locate(str(study), ["confirm_seeds=3"], None, None)
    assert out == study
    _, trained = simulate(study, job.document())
    assert [order.key.seed for order in trained] == [1_000_002] * 2
    assert locate(str(study), [], tmp_path / "other", None)[1] == tmp_path / "other"


def test_an_arm_added_to_a_stored_job_is_tuned_like_the_others(tmp_path):
    simulate(tmp_path, small_job(space={"train.lr": [1e-3, 2e-3]}), stop_after=0)
    job = locate(str(tmp_path), ["arms.new={method: {vae: {}}}"], None, None)[0]
    assert [list(arm.space) for arm in job.arms] == [["train.lr"], [BETA, "train.lr"], ["train.lr"]]
    job = locate(str(tmp_path), ["space.train.lr=3e-3"], None, None)[0]
    assert {arm.space["train.lr"].points()[0] for arm in job.arms} == {3e-3}


def test_a_hub_name_stays_one_beside_a_folder_of_that_name(tmp_path, monkeypatch):
    name = small_job()["model"]["name"]
    simulate(tmp_path / "study", small_job(), stop_after=0)
    (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert locate("study", [], None, None)[0].model.name == name


@pytest.mark.parametrize(
    "arm", [{"method": "js"}, {"method": {"alignment": {}}, "space": ["alignment"]}]
)
def test_a_study_keeps_a_shipped_range_that_has_changed(tmp_path, shipped_space, arm):
    study, file = tmp_path / "study", tmp_path / "job.yaml"
    file.write_text(dump_yaml(small_job(arms={"baseline": {}, "aligned": arm})))
    simulate(study, locate(str(file), [], study, None)[0].document())
    old = Manifest.read(study / "study.json")
    assert with_stored_ranges(locate(str(file), [], study, None)[0], old)[1] == []

    shipped_space.write_text(f"{BETA}: {{low: 3, high: 9}}")
    job = locate(str(file), [], study, None)[0]
    assert simulate(study, as_resumed(job, study).document())[1] == []
    assert f"aligned keeps the range of {BETA}" in with_stored_ranges(job, old)[1][0]
    assert as_resumed(job, tmp_path / "new").arms[1].space[BETA].edges() == (3, 9)


def test_a_range_that_the_user_changed_is_still_refused(tmp_path, shipped_space):
    study, file = tmp_path / "study", tmp_path / "job.yaml"
    arm = {"method": "js", "space": "own.yaml"}
    file.write_text(dump_yaml(small_job(arms={"baseline": {}, "aligned": arm})))
    (tmp_path / "own.yaml").write_text(f"{BETA}: [1, 2]")
    simulate(study, locate(str(file), [], study, None)[0].document())
    (tmp_path / "own.yaml").write_text(f"{BETA}: [1, 3]")
    with pytest.raises(InputError, match="would change what the study's runs mean"):
        simulate(study, as_resumed(locate(str(file), [], study, None)[0], study).document())
