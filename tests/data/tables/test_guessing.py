import pytest

from despur.data.tables.guessing import guess_columns
from despur.data.tables.reading import TableFile
from despur.errors import InputError

CELLS = {
    "id": "{0}",
    "prose": "the row numbered {0}",
    "few": "kind {1}",
    "han": "今天天气很好啊呀真的{1}天{0}",
}


def guess(folder, columns, text=(), label=None):
    rows = (";".join(CELLS[kind].format(i, i % 2) for kind in columns.values()) for i in range(20))
    (folder / "a.csv").write_text("\n".join(["My export", ";".join(columns), *rows]), "utf-8")
    return guess_columns(TableFile(folder / "a.csv"), text, label, ())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"nr": "id", "Antwort": "prose", "Urteil": "few"}, (("Antwort",), "Urteil")),
        ({"句子": "han", "类": "few"}, (("句子",), "类")),
        (
            {"Hypothesis": "prose", "genre": "few", "Premise": "prose", "gold_label": "few"},
            (("Premise", "Hypothesis"), "gold_label"),
        ),
        ({"text": "id", "y": "few"}, (("text",), "y")),
    ],
)
def test_a_plain_case_is_guessed(tmp_path, columns, expected):
    assert guess(tmp_path, columns) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": "prose", "remark": "prose", "label": "few"}, r"--text.*\['text', 'remark'\]"),
        ({"text": "prose", "category": "few", "stars": "few"}, r"--label.*\['category', 'stars'\]"),
        ({"text": "prose", "nr": "id"}, r"--label. It has \['text', 'nr'\]"),
    ],
)
def test_a_doubtful_case_is_not(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        guess(tmp_path, columns)


def test_what_was_given_stays(tmp_path):
    columns = {"text": "prose", "remark": "prose", "stars": "few"}
    assert guess(tmp_path, columns, ["Remark"]) == (("Remark",), "stars")


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Export, May\ntext,label\na,x\nb,y\n", ["text", "label"]),
        ("p;q\nwell, yes;1\nno, no;2\nso;3\n", ["p", "q"]),
        (",p,q\n0,a,x\n1,b,y\n", ["", "p", "q"]),
        ("p\nwell, yes\nno\n", ["p"]),
    ],
)
def test_a_header_is_found_without_knowing_its_names(tmp_path, content, names):
    (tmp_path / "a.csv").write_text(content)
    assert TableFile(tmp_path / "a.csv").column_names() == names


def test_an_empty_text_in_a_file_of_one_column_is_a_row(tmp_path):
    (tmp_path / "a.csv").write_text('text\na\n""\n\nb\n')
    assert TableFile(tmp_path / "a.csv").read(["text"]).columns["text"] == ["a", "", "b"]
