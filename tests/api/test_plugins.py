"""Terms and tasks from another package, in this process."""

import importlib
import shutil
import sys
import textwrap
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import despur
from despur import catalogue, plugins
from despur.commands.train import train
from despur.extend import Labels, Metric
from despur.models.classifier import Classifier
from despur.reports.exports.optuna_journal import write_journal
from despur.storage.reopening import stored_job
from support.encoder import TINY
from support.examples import example, install_plugins
from support.own_files import call
from support.studies import small_job, write_job
from support.trained import trained


@pytest.fixture(autouse=True)
def own(tmp_path, monkeypatch):
    install_plugins(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("DESPUR_REGISTERED", "")
    monkeypatch.setattr(plugins, "_loaded", {})
    plugins._installed.cache_clear()
    yield
    plugins._installed.cache_clear()
    for name in ("focal", "parity"):
        sys.modules.pop(name, None)


def test_entry_points_are_listed_without_being_imported():
    assert catalogue.components("terms")["focal"] == "From focal:Focal."
    assert "parity" in catalogue.components("tasks")
    assert not {"focal", "parity"} & set(sys.modules)
    assert (plugins.sources(), plugins.variables()) == ([], {})


def test_the_docs_term_trains_on_the_docs_task(tmp_path):
    config = {
        "task": {"name": "parity", "rows": 64},
        "model": {"name": TINY, "max_length": 8},
        "train": {"steps": 2, "threads": 1},
        "method": {"focal": {"gamma": 1}},
    }
    record = train(write_job(tmp_path, config), 0, None, None, print)
    [(_, weight)] = record.curves["focal/mean_weight"]
    assert weight == pytest.approx(0.5, abs=0.1)
    assert plugins.sources() == [tmp_path / "focal.py", tmp_path / "parity.py"]


def test_a_plugin_that_is_broken_is_named(tmp_path):
    (tmp_path / "focal.py").write_text("import absent_library")
    with pytest.raises(despur.InputError, match=r"'focal' \(focal:Focal\).*absent_library"):
        catalogue.component("terms", "focal")
    (tmp_path / "parity.py").write_text("class Parity: pass")
    with pytest.raises(despur.InputError, match=r"not a subclass of despur\.extend\.Task"):
        catalogue.component("tasks", "parity")


def test_what_workers_could_not_import_or_tell_apart_is_refused():
    focal = importlib.import_module("focal").Focal

    class Local(focal):
        pass

    refused = {"alignment": "despur has a term", "a.b": "letters, digits", "local": "top level"}
    for name, cause in refused.items():
        with pytest.raises(despur.InputError, match=cause):
            despur.register(name, Local if name == "local" else focal)
    with pytest.raises(despur.InputError, match="not a subclass"):
        despur.register("path", Path)
    with pytest.raises(despur.InputError, match="the class itself"):
        despur.register("path", Path())
    assert not {"local", "path"} & set(catalogue.components("terms"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seeds": np.int64(-1)}, "the job: seeds: should be greater than or equal to 0"),
        ({"train": {"lr": float("nan")}}, "plain values"),
        ({"model": object()}, "plain values.*holds a object"),
        ({"arms": {"a": {"method": {"os:system": {}}}}}, "unknown term"),
    ],
)
def test_a_job_given_as_a_mapping_is_checked_like_a_file(tmp_path, changes, cause):
    with pytest.raises(despur.InputError, match=cause):
        despur.run(small_job(**changes), out=tmp_path / "study")
    assert not (tmp_path / "study").exists()


def own_job(**changes):
    train = small_job()["train"] | {"steps": 40}
    arms = {"baseline": {}, "focal": {"method": {"focal": {}}}}
    return small_job(**{"train": train, "arms": arms, "seeds": 0, "confirm_seeds": 1} | changes)


def test_stored_weights_are_exported_without_the_terms_code(tmp_path, capsys):
    trained(study := tmp_path / "study", own_job(), None)
    shutil.rmtree(tmp_path / "own-1.dist-info")
    plugins._installed.cache_clear()
    assert "focal" not in catalogue.components("terms")
    call(capsys, "export", study, "--to", tmp_path / "out")
    assert "focal:\n    gamma: 2" in (tmp_path / "out/focal/config.yaml").read_text()
    assert Classifier(tmp_path / "out/focal/model").labels == ["negative", "positive"]
    call(capsys, "report", study)
    call(capsys, "analyse", "saliency", study, "--arm", "baseline")


def test_runs_of_a_changed_term_dont_join_the_earlier_ones(tmp_path):
    trained(study := tmp_path / "study", own_job(), None, most=1)
    with (tmp_path / "focal.py").open("a") as file:
        file.write("# Before its first run, it may change.\n")
    trained(study, own_job(), None)
    with (tmp_path / "focal.py").open("a") as file:
        file.write("# Now it may not.\n")
    with pytest.raises(despur.InputError, match="defines the term focal has changed"):
        trained(study, own_job(confirm_seeds=2), None)


@pytest.fixture
def errors(tmp_path):
    (tmp_path / "errors.py").write_text(
        example("python.md", "class WithErrors(")
        + textwrap.dedent("""
        from dataclasses import replace
        from despur.tasks.planted import Planted

        class Errors(Planted):
            def load(self, folder):
                data = super().load(folder)
                return replace(data, splits={
                    n: replace(s, gold=s.gold and WithErrors(s.gold.labels, {"bias_gap": [0, 1]}))
                    for n, s in data.splits.items()
                })
        """)
    )
    module = importlib.import_module("errors")
    despur.register("errors", module.Errors)
    yield module
    del sys.modules["errors"]


def test_a_metric_that_is_better_lower_is_minimised_and_shown_as_it_is(tmp_path, errors, capsys):
    task = small_job()["task"] | {"name": "errors"}
    arms = {"slow": {"space": {"train.lr": 1e-6}}, "a": {"space": {"train.lr": [1e-6, 1e-3, 1e-5]}}}
    search = {"sampler": "grid", "racing": True, "halving": True}
    job = own_job(task=task, arms=arms, seeds=1, confirm_seeds=3, search=search, select="dev/error")
    store = trained(study := tmp_path / "study", job, None)
    [condition] = despur.results(study)["conditions"]
    winner, found = condition["winners"][1], condition["searches"][1]
    assert winner["settings"] == {"train.lr": 1e-3}
    assert winner["search_score"] == min(
        config["score"] for config in found["tried"] if config["score"]
    )
    assert 0 < found["expected_best"][-1] < found["expected_best"][0]
    rows = {row["metric"]: row for row in condition["rows"] if row["split"] == "test"}
    assert rows["error"]["difference"]["mean"] < 0 and "better" in rows["error"]["verdict"]
    assert (rows["bias_gap"]["direction"], rows["bias_gap"]["unit"]) == ("higher", "share")
    assert f" {100 * winner['search_score']:.1f} " in call(capsys, "status", study).out
    write_journal(store, stored_job(study, store.manifest))
    storage = JournalStorage(JournalFileBackend(str(study / "optuna/journal.log")))
    assert optuna.load_study(study_name="a", storage=storage).best_value == winner["search_score"]
    call(capsys, "report", study)


def test_a_metric_without_a_direction_is_refused(tmp_path, errors, monkeypatch):
    job = own_job(task={"name": "errors"}, select="dev/error")
    zero = [Metric("error", "zero")]
    for added, cause in (([], "'error' without saying which way is better"), (zero, "best at 0")):
        monkeypatch.setattr(
            errors.WithErrors, "declarations", lambda s, a=added: Labels.declarations(s) + a
        )
        with pytest.raises(despur.InputError, match=cause):
            trained(tmp_path / "study", job, None)
