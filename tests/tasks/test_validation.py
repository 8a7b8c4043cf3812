"""A user's own task that loads the wrong thing is told so before any training."""

from dataclasses import replace

import numpy as np
import pytest

from despur.config.yaml_files import parse_yaml
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.runner.inputs import InputLoader
from despur.tasks.base import Split, Task, TaskData

TRAIN = Split("train", (["a", "b"],), Labels(np.array([0, 1])))


def loaded(data):
    class Own(Task):
        def load(self, folder):
            return data

    return InputLoader(None, parse_yaml("task: {name: own}", "job")).data(Own(name="own"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"role": "dev"}, "one split with role train"),
        ({"role": "validation"}, "has the role 'validation'"),
        ({"texts": ["a", "b"]}, r"as \(column,\)"),
        ({"texts": ([],)}, "no rows"),
        ({"texts": (["a", "b"], ["c"])}, "2 first texts and 1 second"),
        ({"gold": None}, "no labels"),
        ({"gold": Labels([0, 1])}, "labels as a NumPy array"),
        ({"gold": Labels(np.array([0, 1, 1]))}, "of 2 integers"),
        ({"gold": Labels(np.array([0.0, 0.5]))}, "of 2 integers"),
        ({"gold": Labels(np.array([1, 2]))}, "from 1 to 2, not from 0 to 1"),
        ({"clusters": [0, 0]}, "clusters as a NumPy array"),
    ],
)
def test_a_split_of_the_wrong_form_is_refused(changes, cause):
    with pytest.raises(InputError, match=f"task: .*{cause}"):
        loaded(TaskData(("x", "y"), {"rows": replace(TRAIN, **changes)}, None))


def test_only_task_data_is_taken():
    data = TaskData(("x", "y"), {"rows": TRAIN}, None)
    assert loaded(data).splits == data.splits
    with pytest.raises(InputError, match="not a dict"):
        loaded(data.splits)
