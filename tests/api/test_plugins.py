"""Terms and tasks from another package, in this process."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

import despur
from despur import catalogue, plugins
from despur.commands.train import train
from support.encoder import TINY
from support.examples import install_plugins
from support.studies import small_job, write_job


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
