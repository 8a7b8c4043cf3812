"""Studies on edited rows, with labels and without."""

from types import SimpleNamespace

import numpy as np
import pytest
from transformers import AutoTokenizer

import despur
from despur.config.job_file import parse_config
from despur.config.yaml_files import Document
from despur.data.batches import Batch
from despur.errors import InputError
from despur.models.packed.model import PackedModel
from despur.runner.executor import RunSpec
from despur.runner.in_process import train_here
from despur.runner.inputs import InputLoader
from despur.storage.records import RunKey
from despur.terms import pairing
from support.runs import CPU
from support.swayed import FAIR, INSULT, SWAYING, posts, save_swayed


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairing")
    posts(300, 0).to_csv(folder / "posts.csv", index=False)
    (folder / "words.txt").write_text(f"{SWAYING}\n{FAIR}\n")
    save_swayed(folder / "model")
    return folder


def keys_of(shared, **task):
    splits = {role: {"role": role, "share": 0.2} for role in ("dev", "test")}
    splits["train"] = {"role": "train", "path": str(shared / "posts.csv")}
    task = {"word_list": str(shared / "words.txt"), "positive": "toxic"} | task
    return {
        "task": {"name": "files", "text": "text", "splits": splits} | task,
        "model": {"name": str(shared / "model"), "max_length": 16},
        "train": {"steps": 60, "lr": 2e-3, "top_layers": 1, "threads": 1},
    }


def scores_of(shared, method, train=None, **task):
    keys = keys_of(shared, **task) | {"method": method}
    keys["train"] |= train or {}
    config = parse_config(source := Document("test", keys), shared)
    spec = RunSpec(RunKey("", 0), config)
    return train_here(spec, InputLoader(None, source), CPU, print)[0].splits["test"].metrics


DEPRO = {"decorrelation": {}, "purification": {}}
PAIRING = {"pairing": {"below": 1}, "distillation": {"rows": "unlisted", "balance": True}}


@pytest.mark.parametrize("label", [None, "label"])
@pytest.mark.parametrize("method", [PAIRING, PAIRING | DEPRO, {"augmentation": {}}], ids=" ".join)
def test_it_removes_flips_and_keeps_other_decisions(shared, method, label):
    before = scores_of(shared, {}, {"steps": 0}, label=label)
    after = scores_of(shared, method, {"top_layers": None}, label=label)
    assert before[f"flip_rate/{SWAYING}"] > 0.5
    assert after["flip_rate"] < before["flip_rate"] / 2
    assert after["agreement"] > 0.95
    assert ("accuracy" in after) == (label is not None)


@pytest.mark.parametrize("method", [PAIRING, {"augmentation": {}}, {"alignment": {}}], ids=" ".join)
def test_no_training_step_goes_through_the_frozen_layers(shared, method, monkeypatch):
    frozen_output, in_training = PackedModel.frozen_output, []

    def noted(model, batch):
        in_training.append(model.training)
        return frozen_output(model, batch)

    monkeypatch.setattr(PackedModel, "frozen_output", noted)
    assert np.isfinite(scores_of(shared, method, {"steps": 3})["probability_shift"])
    assert in_training
    assert not any(in_training)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_where_flags_are_rare_doubtful_excerpts_get_their_share_of_draws(
    shared, tmp_path, monkeypatch, share
):
    rows = posts(600, 1)
    rows[(rows.label == "ok") | (rows.index % 4 == 0)].to_csv(tmp_path / "posts.csv", index=False)
    for name in ("model", "words.txt"):
        (tmp_path / name).symlink_to(shared / name)
    insult = AutoTokenizer.from_pretrained(shared / "model").convert_tokens_to_ids(INSULT)
    gather, is_insult = Batch.gather, []

    def noted(tokens, rows_n, *others):
        is_insult.extend(
            insult in tokens.ids[tokens.offsets[n] : tokens.offsets[n + 1]] for n in rows_n
        )
        return gather(tokens, rows_n, *others)

    monkeypatch.setattr(pairing, "Batch", SimpleNamespace(gather=noted))
    method = PAIRING | {"pairing": {"doubtful_share": share}}
    assert scores_of(tmp_path, method, {"steps": 40})["agreement"] > 0.95
    assert np.mean(is_insult) == pytest.approx(share, abs=0.08)


def test_a_model_that_flags_nothing_has_no_flips_and_does_not_win(shared, tmp_path):
    silent = scores_of(shared, {"threshold": {"shift": -50}}, {"steps": 0})
    assert (silent["flip_rate"], silent["flags_kept"]) == (0, 0)
    assert silent["repair_error"] > 1

    space = {"train.steps": 0, "method.threshold.shift": [-50, -0.01]}
    job = keys_of(shared) | {"select": "dev/flip_rate", "seeds": 1, "confirm_seeds": 2}
    job["arms"] = {"untouched": {"space": {"train.steps": 0}}}
    job["arms"]["moved"] = {"method": "threshold", "space": space}
    results = despur.results(despur.run(job, out=tmp_path / "study", in_process=True))
    (condition,) = results["conditions"]
    assert condition["winners"][1]["settings"]["method.threshold.shift"] == -0.01
    (flips,) = (
        r
        for r in condition["rows"]
        if (r["arm"], r["split"], r["metric"]) == ("untouched", "test", "flip_rate")
    )
    assert flips["estimate"]["low"] < flips["estimate"]["mean"] < flips["estimate"]["high"]


@pytest.mark.parametrize(
    ("task", "method", "message"),
    [
        ({"word_list": None}, {}, "give `label`"),
        ({"word_list": "identiy"}, {}, "did you mean 'identity'"),
        ({"positive": "spam"}, {}, "no label is 'spam'"),
        ({"positive": None, "threshold": 0.8}, {}, "task.positive"),
        ({"attribute": "label"}, {}, "need `label`"),
        ({}, "balanced_classes", "needs a class label"),
        ({"label": "label", "word_list": None}, "pairing", "task.word_list"),
    ],
)
def test_what_cannot_work_is_refused(shared, tmp_path, task, method, message):
    job = keys_of(shared, **task) | {"arms": {"one": {"method": method}}}
    with pytest.raises(InputError, match=message):
        despur.run(job, out=tmp_path / "study", in_process=True)
