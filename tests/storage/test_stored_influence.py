"""A study whose runs counted a fixed mix of labels as noise is corrected when it is opened."""

import numpy as np

from despur.metrics.classification import FixedMix
from despur.runner import resume
from despur.storage.predictions import influence_path, read_influence
from despur.tasks.public.nli import LABELS
from support.corpora import write
from support.encoder import TINY
from support.trained import trained

JOB = {
    "task": {"name": "mnli_negation"},
    "model": {"name": TINY},
    "train": {"steps": 1, "batch_size": 4},
    "arms": {"plain": {}},
    "seeds": 0,
    "confirm_seeds": 2,
}


def pairs(name, size):
    for i in range(size):
        hypothesis = f"{'never' if i % 4 == 0 else 'often'} x{i}."
        yield {"sentence1": f"{name} {i}", "sentence2": hypothesis, "gold_label": LABELS[i % 3]}


def opened(path, data):
    return {key: read_influence(path, key) for key in trained(path, JOB, data).recorded()}


def test_an_earlier_study_gets_the_influence_of_a_new_one(tmp_path, monkeypatch):
    data, study = tmp_path / "data", tmp_path / "earlier"
    for name, size in {"train": 300, "dev_matched": 144, "dev_mismatched": 30}.items():
        write(data / f"mnli/{name}.jsonl", list(pairs(name, size)))
    with monkeypatch.context() as earlier:
        earlier.setattr(resume, "__version__", "0.1.1")
        earlier.setattr(FixedMix, "strata", lambda self: None)
        before = opened(study, data)
    after, new = opened(study, data), opened(tmp_path / "new", data)

    assert len(new) == 2
    np.testing.assert_equal(after, new)
    for key in new:
        name = ("negation", "accuracy")
        assert not np.allclose(before[key][name], after[key][name])

    files = [study / influence_path(key) for key in new]
    nodes = [file.stat().st_ino for file in files]
    opened(study, data)
    assert [file.stat().st_ino for file in files] == nodes
