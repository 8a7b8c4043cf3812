"""Every row here has a marker word, and every path a marker folder."""

import base64
import re
from dataclasses import replace

import pytest

from despur.commands.explain import analyse_saliency
from despur.commands.export import export
from despur.config.space import brief
from despur.reports.analyses.stored import write_analysis
from despur.reports.html.document import page
from despur.reports.sharing import Redaction
from despur.storage.store import Store
from support.families import save_model
from support.own_files import call, write_csv
from support.trained import trained

WORD, FOLDER = "w29", "marker's folder"


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("sharing") / FOLDER).mkdir()
    rows = [[f"w{i % 7} w{i % 11} w{i % 13} {WORD} w{i % 2}", "ab"[i % 2]] for i in range(160)]
    write_csv(folder / "rows.csv", rows, ["text", "label"])
    for place in ("one", "two", "three"):
        save_model(
            folder / place / "model",
            "bert",
            ["b", "a"],
            tokenizer={"vocab_file": str(folder / "vocab.txt"), "notes": str(folder / "notes")},
            output_dir=str(folder),
        )
    return folder


@pytest.fixture(scope="module")
def store(private):
    splits = {role: {"role": role, "share": 0.2} for role in ("dev", "test")}
    splits["train"] = {"role": "train", "path": str(private / "rows.csv")}
    models = [str(private / place / "model") for place in ("one", "two", "three")]
    job = {
        "task": {"name": "files", "text": "text", "label": "label", "splits": splits},
        "model": {"name": models[0]},
        "train": {"steps": 30, "batch_size": 8, "lr": 3e-3, "threads": 1},
        "arms": {
            "untouched": {"space": {"train.steps": 0}},
            "tuned": {"space": {"model.name": models}},
        },
        "seeds": 1,
        "confirm_seeds": 2,
    }
    store = trained(private / "study", job, None)
    *_, last = store.recorded()
    error = f"KeyError: 'w1 {WORD}' in {private}/cache"
    for key in (key for key in store.recorded() if key.seed == last.seed):
        store.add_record(replace(store.whole_record(key), status="failed", error=error, splits={}))
        break
    store = Store.open(private / "study")
    write_analysis(store, analyse_saliency(store, [], None, rows=[1], data=None, tell=print))
    return store


def everything_in(html):
    embedded = re.findall(r"base64,([^\"]+)", html)
    visible = re.sub(r"base64,[^\"]+", "", html)
    return "\n".join([visible, *(base64.b64decode(one).decode() for one in embedded)])


def test_the_report_has_rows_and_paths_only_on_request(store, capsys):
    html, figures = page(store)
    shared = everything_in(html) + "".join(svg.decode() for svg in figures.values())
    assert WORD not in shared and "marker" not in shared and "folder/" not in shared
    assert "path: rows.csv" in shared and "3-model" in shared and "KeyError" in shared
    assert re.search("<b>untouched</b> <span>the model as it is", html)
    call(capsys, "report", store.folder.path, "--examples")
    asked = everything_in((store.folder.path / "report.html").read_text())
    assert "token saliency" in asked and f"{WORD} w" in asked and "marker" in asked


def test_an_exported_models_folder_has_neither(store, tmp_path):
    folders = export(store.folder.path, tmp_path, None, None, print, seed=1_000_000)
    assert len(folders) == 2
    for path in tmp_path.glob("*/model/*"):
        assert b"marker" not in path.read_bytes(), path
        if path.name not in ("tokenizer.json", "model.safetensors"):
            assert not re.search(rf"\b{WORD}\b", path.read_text()), path
    assert "fine-tuned" not in (tmp_path / "untouched/model/README.md").read_text()


@pytest.mark.parametrize("typed", ["{}", "..", "./../" + FOLDER])
def test_an_audits_page_has_no_path(private, tmp_path, monkeypatch, capsys, typed):
    monkeypatch.chdir(private / "one" if typed == ".." else private)
    folder, html = typed.format(private), tmp_path / "audit.html"
    call(capsys, "audit", f"{folder}/rows.csv", "--model", f"{folder}/two/model", "--html", html)
    assert "An audit of model<" in html.read_text()
    assert "marker" not in html.read_text() and "two/" not in html.read_text()


def test_names_with_slashes_are_no_paths():
    text = "test/accuracy of google/bert, and 3 / 4 of https://example.org/a/b"
    assert Redaction()(f"{text} in /srv/data/a.csv") == f"{text} in a.csv"


def test_two_learning_rates_never_share_a_name():
    assert brief({"train.lr": 0.1}) == "lr=0.1"
    assert brief({"method.bias_model.lr": 0.1}) == "bias_model.lr=0.1"
