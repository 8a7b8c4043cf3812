"""A file within the limits streams in constant memory, and one past them is refused in little."""

import gzip
import json
import tracemalloc
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from despur.data.tables import json_rows
from despur.data.tables.limits import MAX_NESTING, MAX_ROW, MAX_SEPARATORS
from despur.data.tables.reading import TableFile
from despur.errors import InputError


@contextmanager
def at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "opening", "piece", "times", "message"),
    [
        ("a.csv", "", "a", 5 * MAX_ROW, "line 1: a row is longer than 20,000,000 characters"),
        ("a.csv", "text\n", '"' + "a" * 9999 + '\n",', MAX_ROW // 9000, "line 2: a row is longer"),
        ("a.csv", "text\n", ",", 5 * MAX_SEPARATORS, "line 2: a row has more than 1,000,000 sep"),
        ("a.jsonl", '{"text": "', "a", 5 * MAX_ROW, "line 1: a row is longer"),
        ("a.jsonl", '{"text": [', "null,", 3 * MAX_SEPARATORS, "more than 1,000,000 separators"),
    ],
    ids=["line", "lines", "fields", "string", "values"],
)
def test_a_gigantic_row_is_never_held_whole(tmp_path, name, opening, piece, times, message):
    (tmp_path / name).write_text(opening + piece * times)
    with at_most(80), pytest.raises(InputError, match=message):
        TableFile(tmp_path / name).read(["text"])
    (tmp_path / name).unlink()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_gzip_bomb_is_refused_at_its_start(tmp_path, encoding):
    rows = gzip.compress(("a" * 9999 + "\n").encode(encoding) * 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("text\n".encode(encoding)) + rows * 500)
    with at_most(80), pytest.raises(InputError, match="unpacks to more than 200 times its size"):
        TableFile(tmp_path / "a.csv.gz").read(["text"])


@pytest.mark.parametrize(("rows", "length"), [(5_000_000, 1), (100_000, 50_000)])
def test_a_parquet_bomb_is_refused_at_its_start(tmp_path, rows, length):
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), ["a" * length])
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", store_schema=False)
    with at_most(80), pytest.raises(InputError, match="unpacks to more than 200 times its size"):
        TableFile(tmp_path / "a.parquet").read(["text"])


def test_the_limit_on_nesting(tmp_path):
    def nested(depth):
        (tmp_path / "a.json").write_text(f'{{"text": "a", "x": {"[" * depth}{"]" * depth}}}')
        return TableFile(tmp_path / "a.json").read(["text"])

    assert len(nested(MAX_NESTING - 1)) == 1
    with pytest.raises(InputError, match="may be 100 deep"):
        nested(MAX_NESTING)


@pytest.mark.parametrize(
    "name", ["a.csv", "a.tsv", "a.jsonl", "a.json", "wrapped.json", "a.parquet"]
)
def test_a_stream_holds_a_small_part_of_its_file(tmp_path, name):
    texts, path = [f"{row} " * 2000 for row in range(1000, 3000)], tmp_path / name
    if name == "a.parquet":
        pq.write_table(pa.table({"text": texts}), path)
    elif "json" in name:
        rows = [{"text": text} for text in texts]
        values = {"a.jsonl": rows, "a.json": [rows], "wrapped.json": [{"data": rows}]}[name]
        path.write_text("\n".join(map(json.dumps, values)))
    else:
        path.write_text("\n".join(["text", *texts]))
    with at_most(7):
        stream = TableFile(path).stream(["text"], whole=True)
        for (place, values), text in zip(stream.rows, texts, strict=True):
            assert stream.texts(place, values) == [text.strip()]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("block", range(20, 60, 3))
def test_json_may_be_cut_into_blocks_anywhere(tmp_path, monkeypatch, block, wrapped):
    monkeypatch.setattr(json_rows, "_BLOCK", block)
    rows = [{"text": f'é"🙂\\{i}', "x": [True, None, -1.5e-7, float("-inf")] * i} for i in range(9)]
    content = {"before": -1234.5678e-70, "rows": rows, "after": 123456789} if wrapped else rows
    (tmp_path / "a.json").write_text(json.dumps(content, indent=1))
    table = TableFile(tmp_path / "a.json").read(["text"])
    assert table.columns["text"] == [row["text"] for row in rows]
    lines = (tmp_path / "a.json").read_text().split("\n")
    assert table.places == [n for n, line in enumerate(lines, 1) if line.endswith(" {")]
