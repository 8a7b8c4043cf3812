"""DataFrames and Datasets as rows, and the example notebook."""

import datasets
import nbformat
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from nbclient import NotebookClient

import despur
from support.examples import ROOT
from support.families import WORDS, save_model
from support.studies import truth


def frame(rows, seed):
    generator = np.random.default_rng(seed)
    texts = [" ".join(generator.choice(WORDS, 6)) for _ in range(rows)]
    columns = {"text": texts, "label": np.array(["no", "yes"])[np.arange(rows) % 2]}
    return pd.DataFrame(columns | {"email": "private"}, index=np.arange(rows)[::-1] * 3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), "bert", ["no", "yes"])


def job(model, train, dev, **changes):
    splits = {"train": train, "held": {"role": "dev", "path": dev}}
    return {
        "task": {"name": "files", "text": "text", "label": "label", "splits": splits},
        "model": {"name": model},
        "train": {"steps": 2, "threads": 1},
        "arms": {"<b>plain</b>": {}},
        "seeds": 1,
        "confirm_seeds": 2,
    } | changes


def test_a_study_of_frames_equals_one_of_files_and_resumes_without_them(model, tmp_path):
    train, dev = frame(60, 0), frame(40, 1)
    held = datasets.Dataset.from_pandas(dev).class_encode_column("label")
    study = despur.run(job(model, train, held), out=tmp_path / "frames", in_process=True)
    train.to_csv(tmp_path / "train.csv")
    dev.to_csv(tmp_path / "dev.csv")
    of_files = job(model, {"role": "train", "path": tmp_path / "train.csv"}, tmp_path / "dev.csv")
    assert truth(study) == truth(despur.run(of_files, out=tmp_path / "files", in_process=True))
    assert {tuple(pq.read_schema(path).names) for path in study.glob("frames/*")} == {
        ("text", "label")
    }

    with pytest.raises(despur.InputError, match="'train' is not what it was"):
        despur.run(job(model, frame(60, 2), held), out=study, in_process=True)
    assert len(list(study.glob("frames/*"))) == 2
    before, moved = truth(study), study.rename(tmp_path / "moved")
    next(moved.glob("runs/*")).unlink()
    assert truth(despur.run(moved, in_process=True)) == before
    assert "&lt;b&gt;plain" in despur.results(moved)._repr_html_()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.rename(columns={"text": "txt"}), "the split 'train': no column 'text'"),
        (lambda rows: rows.assign(text=rows.text.str.split()), "holds a list"),
        (
            lambda rows: rows.assign(label=rows.label.where(rows.index != 0)),
            "row 60: 'label' is empty",
        ),
    ],
)
def test_a_bad_frame_is_refused_and_its_folder_can_be_used_again(model, tmp_path, change, message):
    with pytest.raises(despur.InputError, match=message):
        despur.run(job(model, change(frame(60, 0)), frame(40, 1)), out=tmp_path, in_process=True)
    assert not list(tmp_path.glob("frames*"))
    despur.run(job(model, frame(60, 0), frame(40, 1)), out=tmp_path, in_process=True)


def test_predictions_keep_the_callers_index_and_types(model):
    rows = frame(20, 0).assign(count=range(20), prediction=0.5)
    found = despur.predict(model, rows)
    pd.testing.assert_frame_equal(found.iloc[:, :4], rows.iloc[:, :4])
    assert list(found.columns[4:]) == [
        "input_prediction",
        "prediction",
        "probability_no",
        "probability_yes",
    ]
    assert (
        despur.predict(model, list(rows.text)).probability_no.tolist()
        == found.probability_no.tolist()
    )


def test_predictions_follow_a_datasets_order_and_take_its_column(model):
    rows = datasets.Dataset.from_pandas(frame(20, 0)).shuffle(seed=0).select(range(9))
    expected = despur.predict(model, [row["text"] for row in rows])
    for given in (rows, rows["text"], np.array(rows["text"][:])):
        predicted = despur.predict(model, given)
        pd.testing.assert_frame_equal(predicted[expected.columns], expected)


def test_an_audit_of_a_frame_equals_that_of_its_file(model, tmp_path):
    rows = frame(80, 0).assign(label=np.arange(80) % 5 / 4, site=["é", "ü", "ü", "é"] * 20)
    rows.to_csv(tmp_path / "a.csv", index=False, encoding="cp850")
    options = {"model": model, "label": "label", "label_cut": 0.7, "labels": {"no": 0, "yes": 1}}
    options |= {"attribute": "site"}
    of_frame = despur.audit(rows, **options)["model"]
    of_file = despur.audit(tmp_path / "a.csv", encoding="cp850", **options)["model"]
    assert "despur init FILE" in of_frame.pop("command")
    assert "--encoding cp850 --label-cut 0.7" in of_file.pop("command")
    assert of_frame == of_file


def test_the_example_notebook_repairs_its_model(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("DESPUR_DATA", str(real_data))
    notebook = nbformat.read(ROOT / "examples/repair.ipynb", 4)
    check = """
test = rows.query("split == 'test' and label == 'Negative' and service == 'Positive'").text
a, b = ((despur.predict(m, test).prediction == "NEGATIVE").mean() for m in (model, repaired))
assert b > a + 0.1, (a, b)
"""
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(tmp_path)}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert sum("<table" in one.get("text/html", "") for one in shown) >= 4


@pytest.mark.parametrize("names", [["1", "0"], ["LABEL_0", "LABEL_1"]])
def test_predictions_have_the_labels_own_type(tmp_path, names):
    model = save_model(tmp_path / "model", "bert", names)
    frame = pd.DataFrame({"text": ["w1 w2", "w1 w2"], "label": [0, 1]})
    frame.to_parquet(tmp_path / "rows.parquet")
    for rows in (frame, tmp_path / "rows.parquet"):
        predicted = despur.predict(model, rows)
        assert (predicted["prediction"] == predicted["label"]).sum() == 1


def test_an_error_names_the_functions_keyword():
    frame = pd.DataFrame({"text": ["a b", "c d"] * 2, "one": [0, 1] * 2, "two": [1, 0] * 2})
    with pytest.raises(despur.InputError, match="with `label=`"):
        despur.audit(frame)
