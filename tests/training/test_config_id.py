from dataclasses import replace

import numpy as np
import pytest

from despur.metrics.classification import Labels
from despur.models.pretrained import ModelSettings
from despur.tasks.base import Split, TaskData
from despur.tasks.planted import Planted
from despur.training.config import config_id
from support.runs import ALL_TERMS, make_config

DATA = Planted(name="planted", train_rows=80).load(None)


def identify(method=ALL_TERMS, data=DATA, weights="w", model=None, **train):
    config = make_config(method, **train)
    return config_id(replace(config, model=model or config.model), data, weights)


def with_split(name, split):
    return replace(DATA, splits={**DATA.splits, name: split})


def test_ids_are_the_same_in_every_release():
    """Studies on disk depend on this value. A new setting must default to None to keep it."""
    train = Split("train", (["a b", "c é"],), Labels(np.array([0, 1])))
    data = TaskData(("x", "y"), {"train": train}, None)
    assert identify({}, data) == "d291289c7c05e44b"
    assert identify(ALL_TERMS, data) == "e400da6c820ac007"


def test_what_training_doesnt_read_is_no_part_of_it():
    same = [
        identify(),
        identify(model=ModelSettings(name="/moved")),
        identify(data=with_split("test", DATA.splits["dev"])),
        identify(log_every=5, eval_every=2, threads=3),
        identify(clip=1, head_lr=1e-3),
        identify(steps=None, epochs=0.6, warmup_steps=1),
        identify(dict(reversed(ALL_TERMS.items())) | {"alignment": {"critic_ratio": 4}}),
    ]
    assert len(set(same)) == 1


def test_what_training_reads_is():
    train = DATA.splits["train"]
    different = [
        identify(),
        identify({}),
        identify(ALL_TERMS | {"purification": {"ratio": 0.6}}),
        identify(weights="v"),
        identify(model=ModelSettings(name="random", max_length=64)),
        identify(data=with_split("train", replace(train, gold=Labels(1 - train.gold.labels)))),
        identify(data=with_split("aux", Split("aux", train.texts, None))),
        identify(accumulation=2),
        identify(top_layers=0),
        identify(lr=1.0001e-3),
    ]
    assert len(set(different)) == len(different)


@pytest.mark.parametrize(("epochs", "steps"), [(None, 15), (1, 5), (0.01, 1)])
def test_epochs_count_whole_passes_over_the_rows(epochs, steps):
    assert make_config(steps=None, epochs=epochs, accumulation=2).train.total_steps(75) == steps
