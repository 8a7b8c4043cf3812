"""A table gives the same rows however it was saved, or a message that says why it can't."""

import csv
import gzip
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from despur.data.tables.limits import MAX_FIELD
from despur.data.tables.reading import TableFile
from despur.errors import InputError

NAMES = ["text", "other text", "label"]
WESTERN = [*'"",;|\t\n\'\\#= ', '""', '" \n', "NA", "null", "1.0", "word", "é", "’", "été\xa0»"]
WORLD = [*WESTERN, "日本語", "слово", "🙂", "\u2028", "\x0c", "\x85"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def rows_of(table):
    return list(zip(*table.columns.values(), strict=True))


def read(tmp_path, name, content, wanted=("text", "label"), encoding=None):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return TableFile(tmp_path / name, encoding=encoding).read(wanted)


def awkward_rows(generator, pieces):
    def text():
        return "".join(generator.choices(pieces, k=generator.randint(0, 6))).strip()

    return [
        (text(), text(), generator.choice(["yes", "NA"])) for _ in range(generator.randint(1, 6))
    ]


def delimited(delimiter, quoting=csv.QUOTE_MINIMAL):
    def write(rows):
        out = io.StringIO()
        writer = csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n")
        writer.writerows([NAMES, *rows])
        return out.getvalue()

    return write


def records(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


WRITERS = {
    "commas.csv": delimited(","),
    "semicolons.csv": delimited(";"),
    "bars.txt": delimited("|"),
    "all-quoted.csv": delimited(",", csv.QUOTE_ALL),
    "tabs.tsv": delimited("\t"),
    "all-quoted.tsv": delimited("\t", csv.QUOTE_ALL),
    "escaped.json": lambda rows: json.dumps(records(rows)),
    "indented.json": lambda rows: json.dumps(records(rows), indent=2, ensure_ascii=False),
    "wrapped.json": lambda rows: json.dumps({"v": 1, "data": records(rows)}, ensure_ascii=False),
    "lines.jsonl": lambda rows: "\n".join(json.dumps(r, ensure_ascii=False) for r in records(rows)),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", WRITERS)
def test_awkward_text_survives(tmp_path, name, encoding):
    generator = random.Random(f"{name} {encoding}")
    for _ in range(25):
        rows = awkward_rows(generator, WESTERN if encoding == "cp1252" else WORLD)
        line_end, gzipped = generator.choice(["\n", "\r\n", "\r"]), generator.random() < 0.3
        content = WRITERS[name](rows).replace("\n", line_end).encode(encoding)
        content = gzip.compress(content) if gzipped else content
        # A code page is told by the language of the text, and these are in none.
        named = encoding if encoding == "cp1252" else None
        table = read(tmp_path, f"{name}.gz" if gzipped else name, content, NAMES, named)
        assert rows_of(table) == rows


@pytest.mark.parametrize("plain_rows", [0, 25_000])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "The café’s “special” costs £5 – and it’s cold"),
        ("cp1252", "Die Soße war köstlich, aber die Bedienung müde"),
        ("cp1254", "Kahvaltı çok güzeldi ama çay soğuk gelmişti"),
        ("cp1250", "Śniadanie było pyszne, choć kelner się spóźnił"),
        ("iso8859-2", "Śniadanie było pyszne, choć kelner się spóźnił"),
        ("cp1251", "Завтрак был вкусный, но чай остыл"),
        ("utf-32", "Die Soße war köstlich"),
        ("gbk", "早餐很好吃但是茶已经凉了"),
        ("utf-8", "\x1b[31mThe café was cold\x1b[0m"),
    ],
)
def test_the_encoding_is_detected_and_named_unless_it_is_unicode(
    tmp_path, encoding, text, plain_rows
):
    content = "text,label\n" + "Good soup,x\n" * plain_rows + f'"{text}",y\n' * 30
    table = read(tmp_path, "a.csv", content.encode(encoding))
    assert table.columns["text"][-1] == text
    assert len(table.notes) == (not encoding.startswith("utf"))
    assert all("is read as" in note and "--encoding" in note for note in table.notes)


def test_an_early_stray_byte_is_never_read_in_silence(tmp_path):
    table = read(tmp_path, "a.csv", ("text,label\n" + "café,x\n" * 3).encode() + b"th\xe9,y\n")
    assert len(table.notes) == 1 and "a.csv is read as" in table.notes[0]


def test_a_named_encoding_is_used_as_it_is(tmp_path):
    content = "text,label\ncafé,x\n".encode("cp1252")
    table = read(tmp_path, "a.csv", content, encoding="cp1251")
    assert (rows_of(table), table.notes) == ([("cafй", "x")], [])
    with pytest.raises(InputError, match="not all in utf-8, near"):
        read(tmp_path, "a.csv", content, encoding="utf-8")
    for name in ("windows", "hex"):
        with pytest.raises(InputError, match=f"'{name}' is no encoding"):
            read(tmp_path, "a.csv", content, encoding=name)


@pytest.mark.parametrize("lines", [2, 7, 150])
def test_texts_of_many_lines_dont_hide_the_columns(tmp_path, lines):
    text = "\n".join(["We waited."] * lines)
    content = 'id,text,"our\nlabel"\n' + "".join(f'{i},"{text}",x\n' for i in range(30))
    table = read(tmp_path, "a.csv", content, ["text", "our label"])
    assert rows_of(table) == [(text, "x")] * 30
    assert table.places[:2] == [3, 3 + lines]
    assert TableFile(tmp_path / "a.csv").column_names() == ["id", "text", "our\nlabel"]


def test_awkward_text_survives_parquet(tmp_path):
    generator = random.Random(0)
    rows = [row for _ in range(50) for row in awkward_rows(generator, WORLD)]
    pq.write_table(pa.Table.from_pylist(records(rows)), tmp_path / "a.parquet", row_group_size=7)
    assert rows_of(TableFile(tmp_path / "a.parquet").read(NAMES)) == rows


@pytest.mark.parametrize("kind", [pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), "utf8")])
def test_parquet_gives_the_same_rows_whatever_its_types(tmp_path, kind):
    columns = {
        "index": [7, 8],
        " Label": [1.0, 0.0],
        "TEXT": pa.array([" é\r\nb", "NA"]).cast(kind),
    }
    pq.write_table(pa.table(columns), tmp_path / "A.PARQUET", compression="gzip")
    assert rows_of(TableFile(tmp_path / "A.PARQUET").read(["text", "label"])) == [
        ("é\nb", "1"),
        ("NA", "0"),
    ]


def test_a_corpus_with_bare_quotation_marks_loses_no_row(tmp_path):
    generator = random.Random(0)
    for _ in range(300):
        texts = ["".join(generator.choices(['"', "a", ","], k=3)) for _ in range(6)]
        texts.insert(generator.randint(0, 6), 'he said "no" twice')
        table = read(tmp_path, "a.tsv", "text\tlabel\n" + "".join(f"{t}\tx\n" for t in texts))
        assert table.columns["text"] == texts


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", " Text , LABEL \n good day , yes \nNA,no"),
        ("a.csv", '\n\ntext,label\n\ngood day,"yes"  \n,\n  \nNA,no\n\n'),
        ("a.csv", ",label,text,,\n0,yes,good day,,\n1,no,NA,,\n"),
        ("a.csv", "text,label\ngood day\0\0,yes\u200b\nNA,no\n"),
        ("A.CSV", "text\tlabel\ngood day\tyes\nNA\tno\n"),
        ("a.json", '{"text": "good day", "label": "yes"}\n\n{"Label": "no", "text": "NA"}'),
        ("a.jsonl", '[{"text": "good day", "label": "yes"},\n{"text": "NA", "label": "no"},]'),
        ("a.jsonl", '{"text": "good day", "label": "yes"}\n\ufeff{"text": "NA", "label": "no"}'),
    ],
)
def test_ordinary_untidiness_changes_nothing(tmp_path, name, content):
    table = read(tmp_path, name, content)
    assert rows_of(table) == [("good day", "yes"), ("NA", "no")]
    assert table.notes == []


@pytest.mark.parametrize(
    ("name", "content", "rows", "note"),
    [
        ("a.csv", "Export, May\n\ntext;label\na;x\n", 1, "1 line above the header, on line 3"),
        ("a.csv", "a,x\nb,y\ntext,label\nz,x\n", 1, "2 lines above the header"),
        ("a.csv", "text,label\na,x\n\ufefftext,label\nb,y\n", 2, "repeating the header"),
        (
            "a.csv",
            'text,label\n"Stop,he said\nand so,it did",x\nd,y\n',
            2,
            "like a row, from line 2",
        ),
        ("a.tsv", 'text\tlabel\n"Stop\tx\nb\ty\nnow"\tx\n', 3, "each line is read as a row"),
    ],
)
def test_no_line_is_left_out_in_silence(tmp_path, name, content, rows, note):
    table = read(tmp_path, name, content)
    assert len(table) == rows
    assert len(table.notes) == 1 and note in table.notes[0]


@pytest.mark.parametrize(
    "content",
    ['text,label\n"Stop,x\nb,y\n5 inch",x\nd,y\n', 'label,text\nx,"Stop\ny,b\nx,5 inch"\ny,d\n'],
)
def test_rows_between_two_stray_quotation_marks_are_not_lost(tmp_path, content):
    with pytest.raises(InputError, match="line 2: a quoted text swallows 2 more row"):
        read(tmp_path, "a.csv", content)


ROWS = [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}]


@pytest.mark.parametrize(
    "content",
    [
        {"data": ROWS},
        {"schema": {"fields": [{"name": "text"}]}, "data": ROWS},
        {"label": "An export", "authors": [{"id": 1}], "data": ROWS, "classes": ["x", "y"]},
    ],
)
def test_rows_may_be_wrapped_in_an_object(tmp_path, content):
    table = read(tmp_path, "a.json", json.dumps(content, indent=1))
    assert rows_of(table) == [("a", "x"), ("b", "y")]
    assert table.notes == ["a.json: only the rows in its list 'data' are read."]
    assert TableFile(tmp_path / "a.json").column_names() == ["text", "label"]


@pytest.mark.parametrize(("count", "spans"), [(1, [{"text": "b"}]), (2, ROWS)])
def test_a_row_that_holds_a_list_of_objects_is_no_wrapping(tmp_path, count, spans):
    line = json.dumps({"spans": spans, "text": "whole", "label": "z"}) + "\n"
    assert rows_of(read(tmp_path, "a.jsonl", line * count)) == [("whole", "z")] * count


def test_a_stray_quotation_mark_changes_no_later_row(tmp_path):
    table = read(tmp_path, "a.csv", 'text,label\n5" nail,x\n"a  \nb","y" \n')
    assert rows_of(table) == [('5" nail', "x"), ("a  \nb", "y")]


def test_a_text_file_of_one_column_may_hold_commas(tmp_path):
    assert rows_of(read(tmp_path, "a.txt", "text\nWell, yes\n", ["text"])) == [("Well, yes",)]


def test_typed_values_read_as_a_csv_would_hold_them(tmp_path):
    lines = [json.dumps({"text": value}) for value in (1, 2.0, 0.5, None, float("nan"), "e\u0301")]
    table = read(tmp_path, "a.jsonl", "\n".join(lines), ["text"])
    assert table.columns["text"] == ["1", "2", "0.5", "", "", "é"]


ROW = '{"text": "a", "label": "x"}\n'
REFUSED = [
    ("a.csv", "", "the file is empty"),
    ("a.csv", "texts,label\na,x\n", "line 1: no column 'text'; did you mean 'texts'"),
    ("a.csv", "```csv\ntext,label\na,x\n```\n", "line 1: remove Markdown's fences"),
    ("a.csv", "a,x\nb,y\n", "no column 'text'; it has ['a', 'x']"),
    ("a.csv", "text,text,label\na,b,x\n", "2 columns are named 'text'"),
    ("a.csv", 'text,label\n"a\nb",x\nwell, no,y\n', "line 4: the header has 2 fields"),
    ("a.csv", "text,label\na,x\nb", "line 3: the header has 2"),
    ("a.csv", 'text,label\na,x\n"open,y\nc,x\n', "line 3: a field that opens with a quotation"),
    ("a.tsv", 'text\tlabel\n"a" b\tx\nc\ty\nbroken\n', "line 4: the header has 2"),
    ("a.tsv", 'text\tlabel\n"a\nb"\tx\nbroken\n', "line 4: the header has 2"),
    ("a.csv", ("text,label\n" + "café,x\n" * 29999).encode() + b"th\xe9,y\n", "x\\nth\ufffd,y"),
    ("a.csv", "text,label\na,x\n".encode("utf-16")[:-1], "damaged"),
    ("a.csv", b"PK\x03\x04...", "a workbook"),
    ("a.csv", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ("a.csv.gz", gzip.compress(b"text,label\n" + b"a,x\n" * 99)[:-9], "cut short"),
    ("a.ods", "", "expected a .csv"),
    ("a.parquet", "text,label\n", "not a readable Parquet file"),
    ("a.jsonl", ROW + '{"text": "cut\n' + ROW, "line 2: not valid JSON"),
    ("a.jsonl", ROW + '{"text": "a"}\n', "line 2: no column 'label'"),
    ("a.jsonl", ROW + '{"text": "a", "text": "b", "label": 1}', "line 2: 2 columns are named"),
    ("a.jsonl", ROW + '{"text": "\\ud83d", "label": 1}', "line 2: 'text' is not valid Unicode"),
    ("a.json", '{"text": {"0": "a"}, "label": {"0": 1}}', 'orient="records"'),
    ("a.json", json.dumps({"train": ROWS, "test": ROWS}), "'train', 'test' could each be the rows"),
    ("a.json", '{"data": [\n' + ROW + ',{"text": }]}', "line 3: not valid JSON"),
    ("a.json", '{"data": [' + ROW, "line 2: the file ends before its array"),
    ("a.json", '{"data": [' + ROW + "]", "line 2: not valid JSON (Expecting value"),
    ("a.json", '[["a", "x"]]', "a row must be an object"),
    ("a.json", "[" + ROW + ",", "ends before its array is closed"),
    ("a.json", '{"text": ' + "[" * 100_000, "too long or too nested"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_refusal_names_the_file_the_place_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, name, content)
    assert str(refusal.value).startswith(str(tmp_path / name))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "form"), [("a.csv", "text,label\n%s,x"), ("a.jsonl", '\n{"text":"%s","label":1}')]
)
def test_the_limit_on_a_field(tmp_path, name, form):
    assert len(read(tmp_path, name, form % ("a" * MAX_FIELD)).columns["text"][0]) == MAX_FIELD
    with pytest.raises(InputError, match=r"line 2: .* longer than 10,000,000 characters"):
        read(tmp_path, name, form % ("a" * (MAX_FIELD + 1)))


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "Train.csv").touch()
    with pytest.raises(InputError, match=r"no such file; did you mean 'Train\.csv'"):
        TableFile(tmp_path / "trian.csv").read(["text"])
