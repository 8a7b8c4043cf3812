import itertools
import re
from dataclasses import MISSING, fields
from pathlib import Path

import numpy as np
import pytest

from despur.config.yaml_files import parse_yaml
from despur.errors import InputError
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile
from despur.tasks.validation import no_such_metric

TRAIN = "text,label\na,yes\nb,no\nc,yes\nd,no\n"
NUMBERS = itertools.count()
DEV = "text,label\ne,no\nf,yes\n"


def load(folder, cluster=None, **contents):
    """Each split's name is its role."""
    splits = {}
    for name, content in ({"train": TRAIN, "dev": DEV} | contents).items():
        (folder / f"{name}.csv").write_text(content, encoding="utf-8")
        splits[name] = SplitFile(role=name, path=f"{name}.csv")
    task = Files(name="files", text="text", label="label", splits=splits, cluster=cluster)
    return task.anchored(folder).load(None)


def labelled(*labels):
    return "text;label\n" + "".join(f"row {next(NUMBERS)};{label}\n" for label in labels)


def test_clean_files(tmp_path):
    data = load(tmp_path, aux="text\ng\n")
    assert (data.labels, data.select, data.notes) == (("no", "yes"), "dev/accuracy", ())
    assert data.splits["train"].texts == (["a", "b", "c", "d"],)
    assert data.splits["dev"].gold.labels.tolist() == [0, 1]
    assert data.splits["aux"].gold is None


def test_a_fingerprint_follows_the_content_and_not_the_form(tmp_path):
    def fingerprint(train):
        return load(tmp_path, train=train).splits["train"].fingerprint

    assert fingerprint("Label;Text\r\nYES;a\r\nno;b\r\nyes;c\r\nNo;d") == fingerprint(TRAIN)
    assert fingerprint(TRAIN.replace("a,yes", "a,no")) != fingerprint(TRAIN)
    assert fingerprint(TRAIN.replace("a,yes", "z,yes")) != fingerprint(TRAIN)


def test_numbers_are_one_class_however_they_are_written(tmp_path):
    data = load(
        tmp_path, train=labelled("1.0", "1.0", "1,0", "１", "1e+00", 0, 0), dev=labelled(1, 0)
    )
    assert data.labels == ("0", "1")
    assert data.splits["train"].gold.labels.tolist() == [1, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("labels", [("1", "1,000"), ("1.1", "1.10"), ("EU", "NA"), ("01", "1")])
def test_labels_that_only_look_alike_or_missing_stay_classes(tmp_path, labels):
    assert load(tmp_path, train=labelled(*labels), dev=labelled(*labels)).labels == labels


def test_clusters(tmp_path):
    rows = "text,label,doc\na,yes,7\nb,no,3\nc,no,7\n"
    dev = "text,label,doc\nx,yes,7\ny,no,3\nz,no,7\n"
    assert load(tmp_path, "doc", train=rows, dev=dev).splits["dev"].clusters.tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="line 5: 'doc' is empty"):
        load(tmp_path, "doc", train=rows + "d,no,\n", dev=dev)


@pytest.mark.parametrize(
    ("contents", "note"),
    [
        ({"train": TRAIN + ",no\n"}, "train: 1 row has an empty text"),
        ({"train": TRAIN + "z,yse\n"}, "may be slips: 'yse' (1)"),
        ({"train": TRAIN + "z,Yes\n"}, "'yes' = 'Yes'"),
        ({"train": TRAIN + "z,yes.\n"}, "'yes' = 'yes.'"),
        ({"train": TRAIN + "y,-\nz,-\n"}, "'-' is read as a class"),
        ({"dev": labelled("no", "no")}, "dev: every row has the same label"),
        ({"dev": "Title\n" + DEV}, "dev.csv: skipped 1 line above the header"),
    ],
)
def test_what_is_doubtful_is_noted(tmp_path, contents, note):
    [found] = load(tmp_path, **contents).notes
    assert note in found


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"dev": DEV + "g,yess\n"}, "dev.csv, line 4: the label 'yess' is not in the train split"),
        ({"dev": DEV + "g,\n"}, "dev.csv, line 4: 'label' is empty"),
        ({"dev": "text,label\n"}, "dev.csv: no rows"),
        ({"dev": "text,label\n,no\n"}, "'text' is empty in every row"),
        ({"train": labelled(0, 1, 1, 1) + ";3\n"}, "line 6: it has no text, and no other row has"),
        ({"train": labelled("yes", "YES")}, "has 1 distinct value"),
        ({"train": labelled(*range(10_001))}, "has 10,001 distinct value"),
        ({"train": labelled(0, 1, "#N/A")}, "line 4: 'label' is '#N/A' where other rows have a"),
    ],
)
def test_refusals(tmp_path, contents, message):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, **contents)
    assert message in str(refusal.value)


def test_paths_are_relative_to_the_job_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    paths = {"train": "data\\a.csv", "dev": "~/b.csv", "test": "~draft.csv"}
    splits = {role: SplitFile(role=role, path=path) for role, path in paths.items()}
    task = Files(name="files", text="text", label="label", splits=splits).anchored(tmp_path)
    assert task.files() == [tmp_path / name for name in ("data/a.csv", "home/b.csv", "~draft.csv")]


def one_file(folder, content, **settings):
    (folder / "all.csv").write_text(content, encoding="utf-8")
    splits = {"train": SplitFile(role="train", path="all.csv")}
    splits |= {role: SplitFile(role=role, share=0.25) for role in ("dev", "test")}
    settings = {"text": "text", "label": "label", "splits": splits} | settings
    return Files(name="files", **settings).anchored(folder)


# "no" goes with the label "bad" on four rows in five.
REVIEWS = "text,label,site\n" + "".join(
    f"{'no' if (i % 2) == (i % 5 > 0) else 'so'} row {i},"
    f"{['good', 'bad'][i % 2]},{'ab'[i % 3 > 0]}\n"
    for i in range(1000)
)


def test_one_file_is_carved_and_only_it_travels(tmp_path):
    task = one_file(tmp_path, REVIEWS)
    data = task.load(None)
    assert [len(split) for split in data.splits.values()] == [500, 250, 250]
    assert len({text for split in data.splits.values() for text in split.texts[0]}) == 1000
    assert task.files() == [tmp_path / "all.csv"]
    with pytest.raises(InputError, match="too few independent rows to give"):
        one_file(tmp_path, REVIEWS, cluster="site").load(None)


def test_following_the_shortcut_gains_nothing_on_dev_or_test(tmp_path):
    data = one_file(tmp_path, REVIEWS, shortcut="words", shortcut_words=("No",)).load(None)
    assert data.select == "dev/shifted_accuracy"
    for split in (data.splits["dev"], data.splits["test"]):
        following = [data.labels.index("bad" if "no" in t else "good") for t in split.texts[0]]
        scores = split.gold.score(np.array(following))
        assert scores["accuracy"] == pytest.approx(0.8, abs=0.06)
        assert (scores["shifted_accuracy"], scores["worst_group_accuracy"]) == (0.5, 0)
    with pytest.raises(InputError, match="no training row has 'nay' in 'text'"):
        one_file(tmp_path, REVIEWS, shortcut="words", shortcut_words=("nay",)).load(None)


def test_a_shortcut_that_no_row_defies_leaves_plain_accuracy(tmp_path):
    rows = "text,label\n" + "".join(f"{['so', 'no'][i % 2]} {i},{i % 2}\n" for i in range(200))
    data = one_file(tmp_path, rows, shortcut="words", shortcut_words=("no",)).load(None)
    assert data.select == "dev/accuracy"
    assert "needs rows that defy" in no_such_metric(data, "dev/shifted_accuracy", "dev")
    assert "did you mean" in no_such_metric(data, "dev/acuracy", "dev")


def test_groups(tmp_path):
    data = one_file(tmp_path, REVIEWS.replace(",a\n", ",A\n", 50), group="site").load(None)
    dev = data.splits["dev"]
    in_a = np.array([int(text.split()[2]) % 3 == 0 for text in dev.texts[0]])
    scores = dev.gold.score(np.where(in_a, 0, dev.gold.labels))
    expected = np.mean(dev.gold.labels[in_a] == 0)
    assert data.select == "dev/worst_group_accuracy"
    grouped = {name: score for name, score in scores.items() if "group" in name}
    assert grouped == {"worst_group_accuracy": expected, "group/a": expected, "group/b": 1}
    moved = one_file(tmp_path, REVIEWS.replace(",a\n", ",b\n", 50), group="site").load(None)
    assert moved.splits["dev"].fingerprint != dev.fingerprint
    assert moved.splits["train"].fingerprint == data.splits["train"].fingerprint
    with pytest.raises(InputError, match="`group` takes at most 200"):
        one_file(tmp_path, REVIEWS, group="text").load(None)


def test_gender_swapping_supplies_aux(tmp_path):
    data = one_file(tmp_path, REVIEWS.replace("row", "he"), swap_gender=True).load(None)
    swapped = [text.replace("he", "she") for text in data.splits["train"].texts[0]]
    assert list(data.with_role("aux").texts[0]) == swapped


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shortcut": "words"}, "need each other"),
        ({"shortcut_words": ("no",)}, "need each other"),
        ({"shortcut": "words", "shortcut_words": ("no way",)}, "one word or mark"),
        ({"shortcut": "overlap"}, "needs two `text` columns"),
        ({"shortcut": "length", "text": ("a", "b")}, "`shortcut_column` must be one of"),
        ({"shortcut_column": "text"}, "needs a `shortcut`"),
        ({"anonymise": True}, "needs `swap_gender"),
    ],
)
def test_settings_that_contradict_each_other(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        one_file(tmp_path, "", **settings)


@pytest.mark.parametrize(
    "keys",
    [{}, {"path": "a", "hub": "b/c"}, {"hub": "b/c", "sheet": "d"}, {"path": "a", "split": "b"}],
)
def test_a_split_has_one_source(keys):
    with pytest.raises(ValueError, match=r"`path`|`hub`"):
        SplitFile(role="dev", **keys)


def test_a_hub_data_set_gives_its_class_names(tmp_path, monkeypatch):
    """`datasets` takes a local folder of a data set's name for that data set."""
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    kind = datasets.ClassLabel(names=["yes", "no"])
    (tmp_path / "some/set").mkdir(parents=True)
    for name, labels in {"train": [0, 1, -1, 0, 1], "validation": [1, 0], "test": [-1]}.items():
        rows = {"text": [f"{name} {i}" for i in range(len(labels))], "label": labels}
        table = datasets.Dataset.from_dict(rows).cast_column("label", kind)
        table.to_parquet(tmp_path / f"some/set/{name}.parquet")

    def load_with(**dev):
        splits = {
            "train": SplitFile(role="train", hub="some/set"),
            "dev": SplitFile(role="dev", **{"hub": "some/set"} | dev),
        }
        task = Files(name="files", text="text", label="label", splits=splits).anchored(tmp_path)
        assert task.files() == []
        return task.load(None)

    data = load_with(split="validation")
    assert data.splits["train"].gold.answers(data.labels) == ["yes", "no", "yes", "no"]
    assert data.splits["dev"].gold.answers(data.labels) == ["no", "yes"]
    assert data.notes == ("train: 1 row without a label is left out.",)
    (tmp_path / "some/script").mkdir()
    (tmp_path / "some/script/script.py").write_text("open('ran', 'w')")
    for dev, message in [
        ({"split": "test"}, "its labels are withheld"),
        ({}, "split dev: could not be loaded"),
        ({"hub": "pandas"}, "as OWNER/NAME"),
        ({"hub": "some/script"}, "scripts are no longer supported"),
    ]:
        with pytest.raises(InputError, match=message):
            load_with(**dev)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("heading", "kind"), [("## `files`", Files), ("### Splits", SplitFile)])
def test_the_docs_list_every_setting_with_its_default(heading, kind):
    page = (Path(__file__).parents[2] / "docs/own-files.md").read_text(encoding="utf-8")
    table = page.split(f"\n{heading}\n")[1].split("| Key | Default |")[1].split("\n\n")[0]
    documented = {
        key: MISSING if default == "required" else parse_yaml(default.strip("`"), "page").data
        for key, default in re.findall(r"^\| `(\w+)` \| ([^|]*?) ?\|", table, re.MULTILINE)
    }
    assert documented == {f.name: f.default for f in fields(kind) if f.name != "name"}
