import csv
import datetime
import io
import json
import os
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers

from despur.cli.main import app
from despur.commands import predict as predicting
from despur.data.tables.reading import TableFile
from despur.errors import InputError
from despur.models.export import encoder_files, write_model
from despur.models.inputs import Inputs
from support.documents import document_corpus, toy_tokenizer
from support.own_files import WORDS, call, pairs, write_csv
from support.runs import SMALL, make_run, random_pretrained

LABELS = ["=yes", "no", "-1"]


PAIR = ("premise", "hypothesis")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "arm" / "model"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS[:290]]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary, model_max_length=20).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(**SMALL, id2label=dict(enumerate(LABELS)))
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    Inputs(2, ("premise", "hypothesis")).write(folder)
    return folder


def printed_rows(printed):
    return list(csv.DictReader(io.StringIO(printed.out, newline="")))


@pytest.mark.parametrize("text", [["premise", "hypothesis"], ["hypothesis"]])
def test_it_equals_the_pipeline_row_for_row(model, tmp_path, capsys, monkeypatch, text):
    monkeypatch.setattr(predicting, "_CHUNK_ROWS", 16)
    model = shutil.copytree(model, tmp_path / "model", ignore=shutil.ignore_patterns("despur.json"))
    rows = [*pairs(40), ["", "NA", "a"], ['=w1,"w2"\nw3', "w4", ""]]
    path = write_csv(tmp_path / "a.csv", rows)
    done = call(capsys, "predict", model, path, "--text", *text, "--out", tmp_path / "out.jsonl")
    assert "Predicted 42 rows" in done.err
    written = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [list(row.values())[:3] for row in written] == rows

    classify = transformers.pipeline("text-classification", str(model), device="cpu", top_k=None)
    inputs = [{"text": p, "text_pair": h} if len(text) == 2 else h for p, h, _ in rows]
    for row, answers in zip(written, classify(inputs, truncation=True), strict=True):
        assert row["prediction"] == answers[0]["label"]
        for answer in answers:
            assert row[f"probability_{answer['label']}"] == pytest.approx(answer["score"], abs=1e-5)
    assert len({round(row["probability_no"], 3) for row in written}) > 10


def test_an_export_knows_its_columns_and_no_text_becomes_a_formula(model, tmp_path, capsys):
    header = ["Hypothesis", "", "Prediction", "PREMISE"]
    path = write_csv(tmp_path / "a.csv", [["=w1", "-3", "old", "@w2"]], header)
    done = call(capsys, "predict", model.parents[1], path)
    [row] = printed_rows(done)
    assert list(row)[:5] == ["Hypothesis", "", "input_Prediction", "PREMISE", "prediction"]
    assert list(row.values())[:4] == ["'=w1", "-3", "old", "'@w2"]
    assert row["prediction"] in ("'=yes", "no", "-1")
    assert "'Prediction' is written as 'input_Prediction'" in done.err


def test_parquet_keeps_its_types_and_json_rows_may_differ_in_keys(model, tmp_path, capsys):
    columns = {"premise": ["w1", None], "hypothesis": ["w2", "w3"], "n": [2**60 + 1, None]}
    table = pa.table(columns | {"day": [datetime.date(2024, 3, 1)] * 2, "tags": [["x"], []]})
    pq.write_table(table, tmp_path / "a.parquet")
    call(capsys, "predict", model, tmp_path / "a.parquet", "--out", tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.select(table.column_names).equals(table)

    lines = [
        '{"premise": "w1", "hypothesis": "w2"}',
        '{"Hypothesis": "w3", "premise": null, "n": 1}',
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    rows = printed_rows(call(capsys, "predict", model, tmp_path / "a.jsonl"))
    assert [(row["hypothesis"], row["n"]) for row in rows] == [("w2", ""), ("w3", "1")]
    assert [float(row["probability_no"]) for row in rows] == written["probability_no"].to_pylist()


def test_a_guard_is_counted_and_neither_piles_up_nor_reaches_the_model(model, tmp_path, capsys):
    path = write_csv(tmp_path / "a.csv", [("@w1 w2", "=w3"), ("-w4", "w5")], PAIR)
    first = call(capsys, "predict", model, path)
    assert "3 cells got an apostrophe" in first.err
    (tmp_path / "b.csv").write_text(first.out)
    second = call(capsys, "predict", model, tmp_path / "b.csv")
    for before, after in zip(printed_rows(first), printed_rows(second), strict=True):
        assert before["premise"][0] == "'"
        assert before.items() <= after.items()


@pytest.mark.parametrize("last", ["cut short", '"stray,w1\nw1,w1\nw2 mark",w1'])
def test_a_fault_in_the_last_row_is_found_before_any_answer_is_written(
    model, tmp_path, capsys, monkeypatch, last
):
    monkeypatch.setattr(predicting, "_CHUNK_ROWS", 4)
    path = write_csv(tmp_path / "a.csv", [(f"w{i}", "w1") for i in range(9)], PAIR)
    path.write_text(path.read_text() + last)
    with pytest.raises(InputError, match="line 11"):
        call(capsys, "predict", model, path)
    assert capsys.readouterr().out == ""
    with pytest.raises(InputError, match="line 11"):
        call(capsys, "predict", model, path, "--out", tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
def test_texts_that_parquet_stores_as_bytes_are_written_as_text(model, tmp_path, capsys, out):
    table = pa.table({"premise": ["=é".encode()], "hypothesis": [b"w2"]})
    pq.write_table(table, tmp_path / "a.parquet")
    call(capsys, "predict", model, tmp_path / "a.parquet", "--out", tmp_path / out)
    written = TableFile(tmp_path / out).read(["premise", "hypothesis"]).columns
    assert written == {"premise": ["=é"], "hypothesis": ["w2"]}


def test_a_key_that_is_no_valid_text_is_written_as_its_escape(model, tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text('{"premise": "w1", "hypothesis": "w2", "\\ud83d": 1}')
    for out in ("out.csv", "out.parquet"):
        call(capsys, "predict", model, tmp_path / "a.jsonl", "--out", tmp_path / out)
        assert TableFile(tmp_path / out).column_names()[2] == "\\ud83d"


def test_it_ends_quietly_when_its_reader_has_had_enough(model, tmp_path, capsys, monkeypatch):
    path, (reading, writing) = write_csv(tmp_path / "a.csv", pairs(3)), os.pipe()
    os.close(reading)
    # Closing it flushes what is left, as Python does at exit.
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert app(["predict", str(model), str(path)], standalone_mode=False) == 141
    assert capsys.readouterr().err == ""


def test_a_coreference_model_writes_its_clusters_in_any_locale(tmp_path, capsys, monkeypatch):
    pretrained, folder = random_pretrained("bert"), tmp_path / "arm" / "model"
    run = make_run({}, corpus=document_corpus(singletons=True), pretrained=pretrained)
    write_model(folder, encoder_files(pretrained, toy_tokenizer()), run.model.weights(), None, 16)
    text = "the king saw her café . he saw it ."
    path = write_csv(tmp_path / "a.csv", [[text]], ["story"])
    arguments = ["predict", folder.parent, path, "--text", "story"]

    call(capsys, *arguments, "--out", tmp_path / "out.jsonl")
    written = json.loads((tmp_path / "out.jsonl").read_bytes())
    assert (list(written), written["text"]) == (["text", "clusters"], text)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
        call(capsys, *arguments)
        assert json.loads(printed.getvalue()) == written
    with pytest.raises(InputError, match="writes JSON Lines or CoNLL, not a table"):
        call(capsys, *arguments, "--out", tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv", "--out", "./a.csv"], "this is the input"),
        (["a.csv", "--out", "b.xlsx"], "ends in .csv, .jsonl, .parquet"),
        (["a.csv", "--out", "nowhere/b.csv"], "no such folder"),
        (["a.csv", "--text", "premise"], "the number of distinct columns must be 2"),
        (["other.csv"], "was trained on .'premise', 'hypothesis'., and the file has .'text'."),
    ],
)
def test_refusals(model, tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "a.csv", pairs(1))
    write_csv(tmp_path / "other.csv", [["w1"]], ["text"])
    with pytest.raises(InputError, match=message):
        call(capsys, "predict", model, *arguments)


def test_only_a_whole_classifier_in_safetensors_is_loaded(model, tmp_path, capsys):
    path, copy = write_csv(tmp_path / "a.csv", pairs(1)), shutil.copytree(model, tmp_path / "model")
    encoder = transformers.AutoModel.from_pretrained(model)
    encoder.save_pretrained(copy)
    with pytest.raises(InputError, match="not a trained classifier"):
        call(capsys, "predict", copy, path)
    (copy / "model.safetensors").unlink()
    torch.save(encoder.state_dict(), copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="Pickled weights"):
        call(capsys, "predict", copy, path)
