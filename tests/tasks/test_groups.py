"""The tasks with a natural shortcut, and groups in a user's own files."""

import numpy as np
import pytest

from despur import catalogue
from despur.errors import InputError
from despur.metrics.attribute import Attribute
from despur.metrics.classification import groups_of
from despur.metrics.groups import Groups
from despur.runner.requirements import unmet_need
from despur.tasks.civilcomments import IDENTITIES
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile
from support.own_files import pairs, write_csv
from support.runs import make_config


def load(name, folder, **settings):
    return catalogue.component("tasks", name)(name=name, **settings).load(folder)


def sizes(split):
    return {group.name: group.rows for group in groups_of(split.gold)}


@pytest.mark.parametrize(
    ("name", "rows"),
    [("stormfront", [5837, 1582, 3115]), ("edos", [14000, 2000, 4000]), ("cebab", [705, 638, 666])],
)
def test_the_makers_files_give_four_groups_and_no_cluster_in_two_splits(real_data, name, rows):
    data = load(name, real_data)
    assert [len(split) for split in data.splits.values()] == rows
    assert data.select == "dev/worst_group_accuracy"
    assert len(sizes(data.splits["dev"])) == len(sizes(data.splits["test"])) == 4
    clusters = [set(s.clusters) for s in data.splits.values() if s.clusters is not None]
    assert sum(map(len, clusters)) == len(set().union(*clusters))


def test_an_attribute_that_train_lacks_leaves_the_methods_that_need_it_only_in_dev(real_data):
    data = load("cebab", real_data, attribute_in_train=False)
    assert groups_of(data.splits["train"].gold) is None
    assert unmet_need(make_config({"dfr": {}}), data) is None
    assert "use dfr, jtt, afr or xrm" in unmet_need(make_config({"group_dro": {}}), data)[1]


def comments(folder, toxicity="0.5"):
    rows = [
        [f"comment {i}", [toxicity, "0.49"][i % 2], ["train", "val", "test"][i % 3]]
        + [0.6 * (k in (i // 6 % 8, 0)) for k in range(8)]
        for i in range(96)
    ]
    (folder / "civilcomments").mkdir()
    path = folder / "civilcomments/all_data_with_identities.csv"
    write_csv(path, rows, ["comment_text", "toxicity", "split", *IDENTITIES])


def test_civilcomments_has_sixteen_groups_that_overlap(tmp_path):
    comments(tmp_path)
    found = sizes(load("civilcomments", tmp_path).splits["test"])
    assert (len(found), found["male,toxic"], found["white,non-toxic"]) == (16, 16, 2)


def test_a_cell_that_is_no_share_is_named(tmp_path):
    comments(tmp_path, "high")
    with pytest.raises(InputError, match=r"identities\.csv.* 2: 'toxicity' is 'high'"):
        load("civilcomments", tmp_path)


def own(tmp_path, **keys):
    rows = [[*row[1:], ["North", "south ", ""][i % 3]] for i, row in enumerate(pairs(600))]
    path = write_csv(tmp_path / "a.csv", rows, ["text", "label", "region"])
    splits = {
        "train": SplitFile(role="train", path=str(path)),
        "dev": SplitFile(role="dev", share=0.5),
    }
    return Files(name="files", text="text", label="label", splits=splits, **keys).load(None)


def test_rows_without_a_value_are_groups_of_their_own(tmp_path):
    data = own(tmp_path, attribute="region")
    found, values = sizes(data.splits["dev"]), ("north", "south", "(no value)")
    assert set(found) == {f"{value},{label}" for value in values for label in "abc"}
    assert sum(found.values()) == len(data.splits["dev"])


def test_a_stray_value_gets_no_group_to_itself_in_training():
    labels = np.arange(101) % 2
    attribute = Attribute("a", ("x", "y", "z"), np.append(np.arange(100) // 50, 2))
    groups = Groups.of([attribute.pooled(attribute.rare_values(labels))], labels, "ab")
    assert sorted(np.unique(groups.partition_n, return_counts=True)[1]) == [25, 25, 25, 26]


def test_words_match_whole_and_in_any_case(tmp_path):
    train = own(tmp_path, attribute_words=("W1", "nope")).splits["train"]
    expected = [bool({"w1", "nope"} & set(text.split())) for text in train.texts[0]]
    assert train.gold.groups.values_n.tolist() == expected
