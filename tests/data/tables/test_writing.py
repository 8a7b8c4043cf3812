import csv
import json
import random

import pyarrow.parquet as pq
import pytest

from despur.data.tables.writing import guarded, unguarded, write_table
from despur.errors import InputError


def test_a_formula_is_guarded_and_a_number_is_not():
    for text in ("=1+1", " @SUM(A1)", "-2+3", "+", "\tx", "＝1"):
        assert guarded(text) == "'" + text
    for text in ("-1", "+3.5", "-1e-3", "a=b", "'quoted'", "'=guarded", ""):
        assert guarded(text) == text
    generator = random.Random(0)
    for _ in range(2000):
        text = "".join(generator.choices("'=-1a \t", k=generator.randint(0, 4)))
        assert guarded(guarded(text)) == guarded(text)
        assert text.startswith("'") or unguarded(guarded(text)) == text


def test_each_format_holds_the_values(tmp_path):
    header, types = ["=name", "extra", "p"], ["string", "string", "double"]
    batches = [[["=1+1", {"a": [float("nan")]}, -0.5]], [['a;"b"\nc\ud83d', None, 1.0]]]
    for suffix in ("csv", "jsonl", "parquet"):
        write_table(tmp_path / f"a.{suffix}", header, types, batches)
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "extra", "p"],
            ["'=1+1", '{"a": [null]}', "-0.5"],
            ['a;"b"\nc\\ud83d', "", "1.0"],
        ]
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == [
        {"=name": "=1+1", "extra": {"a": [None]}, "p": -0.5},
        {"=name": 'a;"b"\nc\ud83d', "extra": None, "p": 1.0},
    ]
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "=name": ["=1+1", 'a;"b"\nc\\ud83d'],
        "extra": ['{"a": [null]}', None],
        "p": [-0.5, 1.0],
    }


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def batches():
        yield [["one"]]
        raise InputError("a bad row")

    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="a bad row"):
        write_table(tmp_path / name, ["text"], ["string"], batches())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
