"""Labels that aren't written as classes: numbers that `datasets` names, and shares of votes."""

import datasets
import pandas as pd
import pytest

from despur.commands.audit import name_files
from despur.data.tables.frames import Frame
from despur.errors import InputError
from despur.storage.frames import without_frames
from despur.tasks.own_files.columns import Columns
from despur.tasks.own_files.sources import SplitFile, read_splits

TEXTS = [f"The lamp on shelf {i} was on all week." for i in range(36)]


def train_of(named):
    tables, classes = read_splits(named.splits, named.columns)
    return tables["train"], classes


@pytest.mark.parametrize("form", ["parquet", "dataset", "kept by a study"])
def test_a_class_label_gives_its_names_and_its_unlabelled_rows_are_left_out(tmp_path, form):
    data = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 1, -1] * 12})
    data = data.cast_column("label", datasets.ClassLabel(names=["lit", "dark"]))
    data, path = data.select(range(35, -1, -1)), tmp_path / "a.parquet"
    if form == "parquet":
        data.to_parquet(path)
    elif form == "kept by a study":
        job = {"task": {"text": "text", "label": "label", "splits": {"train": data}}}
        (content,) = without_frames(job, tmp_path)[1].values()
        path.write_bytes(content)
    table, classes = train_of(name_files(Frame(data) if form == "dataset" else path))
    assert classes.names == ("dark", "lit")
    assert table.columns["label"] == ["dark", "lit"] * 12
    assert table.columns["text"][:2] == [TEXTS[34], TEXTS[33]]
    assert table.notes == ["train: 12 rows without a label are left out."]


def votes(shares):
    return Frame(pd.DataFrame({"text": TEXTS, "score": shares * (36 // len(shares))}))


@pytest.mark.parametrize(("cut", "labels"), [(None, "000111"), (0.3, "001111"), (1, "000001")])
def test_shares_of_votes_are_cut_at_a_stated_point(cut, labels):
    rows = votes([0, 1 / 6, 1 / 3, 0.5, "0,75", 1])
    table, _ = train_of(name_files(rows, label="score", label_cut=cut))
    assert "".join(table.columns["score"]) == labels * 6
    assert f"'score' is cut at {cut or 0.5}" in table.notes[0]


@pytest.mark.parametrize("grades", [[0, 0.5, 1], [0, 1, 2, 3], [1, 1.5, 2, 2.5]])
def test_grades_stay_classes(grades):
    assert len(train_of(name_files(votes(grades), label="score"))[1].names) == len(grades)


def test_a_share_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="row 6: 'score' is 'n/a', which can't be cut"):
        train_of(name_files(votes([0, 0.2, 0.4, 0.6, 1, "n/a"]), label="score"))


def test_a_job_trains_on_no_class_for_each_share(tmp_path):
    votes([i / 17 for i in range(18)]).rows.to_csv(tmp_path / "a.csv")
    splits = {"train": SplitFile(role="train", path=str(tmp_path / "a.csv"))}
    with pytest.raises(InputError, match=r"set `label_cut: 0\.5`"):
        read_splits(splits, Columns(("text",), "score"))


@pytest.mark.parametrize("split", ["development", "train"])
def test_ids_that_name_a_split_dont_divide_the_rows(split):
    rows = votes([0, 1]).rows.assign(ID=[f"{split}-{i}" for i in range(36)])
    named = name_files(Frame(rows), ["text"], "score")
    assert (named.guesses, named.splits["train"].where) == ((), None)
