"""Rows that a model trained on, or that chose it, never count toward a later split's figure."""

import json
import random
from dataclasses import dataclass

import numpy as np
import pytest

from despur.config.yaml_files import Document
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.runner.inputs import InputLoader
from despur.tasks.base import Split, Task, TaskData
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile
from despur.text.carving import group_split
from despur.text.copies import codes, plain_rows
from support.own_files import call, write_csv

DISGUISES = [
    str,
    str.upper,
    lambda text: f"{text}.",
    lambda text: f"“{text}”!?",
    lambda text: f"« {text} »…",
    lambda text: text.replace("'", "’"),
    lambda text: text.replace("'", "´"),
    lambda text: text.replace("'", " '").replace(",", " ,"),
    lambda text: text.replace(" ", "\u00a0 \u200b").replace(",", "，") + "。",
    lambda text: "``" + text.replace(",", " —") + "''",
]


def rows(first, count, disguise=str):
    return [
        [disguise(f"she's row {i}, isn't she"), "ab"[i % 2]] for i in range(first, first + count)
    ]


def load(folder, swap_gender=False, **contents):
    splits = {}
    for name, own in contents.items():
        path = write_csv(folder / f"{name}.csv", own, ["text", "label"])
        splits[name] = SplitFile(role=name, path=str(path))
    task = Files(name="files", text="text", label="label", splits=splits, swap_gender=swap_gender)
    return task.load(None)


@pytest.mark.parametrize("disguise", DISGUISES)
def test_copies_are_left_out_and_counted(tmp_path, capsys, disguise):
    data = load(tmp_path, train=rows(0, 100), test=rows(70, 80, disguise))
    assert data.splits["test"].texts[0] == [text for text, _ in rows(100, 50, disguise)]
    assert data.copies == {"test": 30}
    assert data.notes == ("test: 30 of 80 rows are also in train, and are left out.",)
    files = (tmp_path / "train.csv", "--test", tmp_path / "test.csv")
    found = json.loads(call(capsys, "audit", *files, "--format", "json").out)
    assert found["leaks"] == [{"split": "test", "also_in": "train", "rows": 30}]


@pytest.mark.parametrize(
    "texts", [("ok 👍", "ok 👎"), (":)", ":("), ("a < b", "a > b"), ("ไม่", "ไม้"), ("año", "ano")]
)
def test_symbols_and_accents_make_another_row(texts):
    assert len(set(plain_rows([texts]))) == 2


def test_aux_and_dev_are_earlier_splits_too(tmp_path):
    contents = {
        "train": rows(0, 50),
        "aux": rows(50, 50),
        "dev": rows(90, 60),
        "test": rows(130, 80),
    }
    assert load(tmp_path, **contents).copies == {"dev": 10, "test": 20}


def test_so_is_the_gender_swapped_copy(tmp_path):
    test = rows(40, 50, lambda text: text.replace("she", "he"))
    assert load(tmp_path, train=rows(0, 50), test=test).copies == {}
    assert load(tmp_path, swap_gender=True, train=rows(0, 50), test=test).copies == {"test": 10}


@pytest.mark.parametrize(
    ("test", "left"),
    [(rows(0, 100), "0"), (rows(20, 100), "20"), (rows(0, 9) + rows(100, 80)[::2], "40, all with")],
)
def test_a_split_with_too_little_left_is_refused(tmp_path, test, left):
    with pytest.raises(InputError, match=f"'test' can't be scored.* also in train.*leaves {left}"):
        load(tmp_path, train=rows(0, 100), test=test)


@pytest.mark.parametrize("seed", range(3))
def test_carving_keeps_copies_in_one_split(seed):
    generator = random.Random(seed)
    numbers = [generator.randrange(150) for _ in range(400)]
    texts = [rows(number, 1, generator.choice(DISGUISES))[0][0] for number in numbers]
    parts = group_split([texts], plain_rows([texts]), np.array(numbers) % 2, None, [0.2, 0.2])
    assert len(set(zip(numbers, parts.tolist(), strict=True))) == len(set(numbers))
    assert np.bincount(parts).min() > 60


@dataclass(frozen=True, kw_only=True)
class Own(Task):
    def load(self, folder):
        splits = {}
        for role, first in (("train", 0), ("test", 60)):
            texts, labels = zip(*rows(first, 100), strict=True)
            slices = {"seen": np.arange(40), "last": np.arange(30, 100)[-45:]}
            splits[role] = Split(role, (texts,), Labels(codes(labels), slices), np.arange(100) // 4)
        return TaskData(("a", "b"), splits, None)


class OwnBenchmark(Own):
    keeps_rows = True


def test_a_users_task_loses_its_copies_unless_it_is_a_benchmark():
    loader = InputLoader(None, Document("job"))
    test = loader.data(Own(name="own")).splits["test"]
    assert list(test.texts[0]) == [text for text, _ in rows(100, 60)]
    assert test.clusters.tolist() == [row // 4 for row in range(40, 100)]
    assert {name: own.tolist() for name, own in test.gold.slices.items()} == {
        "last": list(range(15, 60))
    }
    assert len(loader.data(OwnBenchmark(name="benchmark")).splits["test"]) == 100
