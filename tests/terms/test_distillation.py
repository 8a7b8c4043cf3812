"""Distillation, and the metrics that compare a run with the untouched model."""

import numpy as np
import pytest
import torch
from scipy.special import expit, rel_entr, softmax

import despur
from despur.errors import InputError
from despur.targets.one_class import OneClass
from despur.targets.several_labels import SeveralLabels
from despur.training.untouched import Untouched
from support.families import save_model
from support.swayed import piped, posts


def test_the_divergence_is_the_equations():
    wanted, given = np.random.default_rng(0).normal(0, 3, (2, 5, 3))
    tensors, names = (torch.tensor(wanted), torch.tensor(given)), ("a", "b", "c")
    of_softmax = rel_entr(softmax(wanted, 1), softmax(given, 1)).sum(1)
    np.testing.assert_allclose(OneClass(names).divergences(*tensors), of_softmax)
    p, q = expit(wanted), expit(given)
    of_sigmoids = (rel_entr(p, q) + rel_entr(1 - p, 1 - q)).sum(1)
    np.testing.assert_allclose(SeveralLabels(names).divergences(*tensors), of_sigmoids)


def job_in(folder, labels):
    splits = {}
    for seed, role in enumerate(("train", "dev", "test")):
        posts(150, seed).to_csv(folder / f"{role}.csv", index=False)
        splits[role] = {"role": role, "path": folder / f"{role}.csv"}
    return {
        "task": {"name": "files", "text": "text", "label": "label", "splits": splits}
        | {"positive": "toxic"},
        "model": {"name": save_model(folder / "model", "bert", labels)},
        "train": {"steps": 15, "lr": 2e-3, "threads": 1},
        "arms": {
            "untouched": {"space": {"train.steps": 0}},
            "trained": {},
            "held": {"method": {"distillation": {"weight": 30}}},
        },
        "select": "dev/fpr_at_recall",
        "headline": "test/accuracy",
        "seeds": 1,
        "confirm_seeds": 2,
    }


def test_it_holds_the_outputs_and_each_split_is_computed_once(tmp_path, monkeypatch):
    made, finish = [], Untouched.finish
    job = job_in(tmp_path, ["ok", "toxic"])

    def counted(stage, *given):
        made.append(stage.split_name)
        return finish(stage, *given)

    monkeypatch.setattr(Untouched, "finish", counted)
    results = despur.results(despur.run(job, out=tmp_path / "study", in_process=True))
    assert sorted(made) == ["dev", "test", "train"]
    assert "of the untouched model's decisions" in results["answer"]

    texts = posts(150, 2).text
    before, agreement, drift = piped(tmp_path / "model", texts).toxic, {}, {}
    runs = despur.load_study(tmp_path / "study").to_pandas()
    runs = runs[(runs.seed == 1_000_000) & (runs.split == "test") & (runs.metric == "agreement")]
    for folder in despur.export(tmp_path / "study", tmp_path / "out", seed=1_000_000):
        after = piped(folder / "model", texts).toxic
        agreement[folder.name] = ((after > 0.5) == (before > 0.5)).mean()
        drift[folder.name] = (after - before).abs().mean()
        assert runs[runs.arm == folder.name].value.item() == pytest.approx(agreement[folder.name])
    assert agreement["untouched"] == 1
    # This random model's probabilities all lie near 0.5, where any drift changes decisions.
    assert drift["held"] < 0.7 * drift["trained"]


def test_it_is_refused_without_a_trained_classifier(tmp_path):
    job = job_in(tmp_path, None) | {"arms": {"held": {"method": "distillation"}}}
    with pytest.raises(InputError, match="no dev metric 'dev/fpr_at_recall'"):
        despur.run(job, out=tmp_path / "study", in_process=True)
    with pytest.raises(InputError, match="needs a model that is a trained classifier"):
        despur.run(job | {"select": "dev/accuracy"}, out=tmp_path / "study", in_process=True)
