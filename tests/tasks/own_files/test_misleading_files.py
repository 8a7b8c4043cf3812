"""Files that would train without complaint, and on the wrong thing."""

import json

import pytest

from despur.data.tables.reading import TableFile
from despur.errors import InputError
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile

TEXTS = [f"The lamp on shelf {i} was {['dim', 'bright'][i % 2]} all week." for i in range(120)]


def load(folder, content, name="all.csv", **settings):
    (folder / name).write_text(content)
    splits = {"train": SplitFile(role="train", path=name), "dev": SplitFile(role="dev", share=0.3)}
    settings = {"text": "text", "label": "label", "splits": splits} | settings
    return Files(name="files", **settings).anchored(folder).load(None)


def labelled(labels):
    return "text,label\n" + "".join(f"{t},{labels[i % len(labels)]}\n" for i, t in enumerate(TEXTS))


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    content = "".join(f"src\t{i % 2}\t\t{text}\n" for i, text in enumerate(TEXTS))
    data = load(tmp_path, content, "all.tsv", text="4", label="2")
    assert TableFile(tmp_path / "all.tsv").column_names() == ["1", "2", "3", "4"]
    assert {text for split in data.splits.values() for text in split.texts[0]} == set(TEXTS)


@pytest.mark.parametrize(
    ("labels", "named"),
    [
        (["0", "1", "None"], "None"),
        (["0", "1", "True", "False"], "True"),
        (["+1", "-1", "1"], r"'1' where other rows have '\+1'"),
        (["rude", "kind", "threat", "rude|threat"], r"rude\|threat"),
    ],
)
def test_labels_that_are_no_classes_are_refused(tmp_path, labels, named):
    with pytest.raises(InputError, match=rf"all\.csv, line \d+: .*{named}"):
        load(tmp_path, labelled(labels))


def test_none_among_words_is_a_class(tmp_path):
    assert len(load(tmp_path, labelled(["None", "Mild", "Severe"])).labels) == 3


def test_text_that_spills_into_unnamed_columns_is_named_as_the_cause(tmp_path):
    content = "label,text,,,\n0,a lamp,,,\n1,a desk, and a chair,,\n"
    with pytest.raises(InputError, match=r"line 3: the text 'and a chair' spills"):
        load(tmp_path, content)


def test_in_json_of_one_line_a_place_is_a_row(tmp_path):
    rows = [{"text": text, "label": "01"[i % 2]} for i, text in enumerate(TEXTS)]
    rows[6]["label"] = "NA"
    with pytest.raises(InputError, match=r"all\.json, row 7:"):
        load(tmp_path, json.dumps(rows), "all.json")


def test_a_text_that_ends_in_a_line_break_is_no_stray_quotation_mark(tmp_path):
    (tmp_path / "a.csv").write_text('text,label\n"a lamp\n",0\n"a desk\n",1\na chair,0\n')
    table = TableFile(tmp_path / "a.csv").read(["text", "label"])
    assert (len(table.columns["text"]), list(table.notes)) == (3, [])
