"""A run that is scored in `mixed` makes the decisions of fp32."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import despur
from despur.storage.store import Store
from despur.training.trained import trained_so_far
from support.families import save_model
from support.runs import finish, grouped_corpus, make_run
from support.swayed import posts


def outputs(corpus, precision, *, for_refit=False, **train):
    run = finish(make_run(corpus=corpus, eval_precision=precision, steps=2, **train))
    return trained_so_far(run, ["test"], for_refit=for_refit).outputs["test"]


@pytest.mark.parametrize("top_layers", [None, 1])
def test_decisions_equal_fp32s_at_a_threshold_where_bf16_errs(top_layers):
    corpus = grouped_corpus(rows=500, classes=2)
    exact_nk, rough_nk = (outputs(corpus, p, top_layers=top_layers) for p in ("fp32", "bf16"))
    exact_n, rough_n = softmax(exact_nk, 1)[:, 1], softmax(rough_nk, 1)[:, 1]
    worst, test = abs(exact_n - rough_n).argmax(), corpus.splits["test"]
    gold = replace(test.gold, threshold=float(exact_n[worst] + rough_n[worst]) / 2)
    corpus = replace(corpus, splits={**corpus.splits, "test": replace(test, gold=gold)})

    mixed_nk = outputs(corpus, "mixed", top_layers=top_layers)
    assert (gold.decisions(rough_nk) != gold.decisions(exact_nk)).any()
    assert (gold.decisions(mixed_nk) == gold.decisions(exact_nk)).all()
    assert (abs(mixed_nk - exact_nk) > 1e-4).any(1).mean() > 0.3
    shared_nk = outputs(corpus, "mixed", top_layers=top_layers, for_refit=True)
    np.testing.assert_array_equal(shared_nk, mixed_nk)


@pytest.mark.parametrize(("method", "scored_in"), [({}, "mixed"), ("threshold", "auto")])
def test_a_study_in_bf16_is_scored_in_mixed_unless_it_refits(tmp_path, method, scored_in):
    job = {
        "task": {"name": "files", "text": "text", "label": "label", "positive": "toxic"}
        | {"splits": {role: posts(100, n) for n, role in enumerate(["train", "dev", "test"])}},
        "model": {"name": save_model(tmp_path / "model", "distilbert")},
        "train": {"steps": 2, "precision": "bf16", "threads": 1},
        "arms": {"only": {"method": method}},
        "seeds": 0,
        "confirm_seeds": 1,
    }
    study = despur.run(job, out=tmp_path / "study", in_process=True)
    assert Store.open(study).manifest.job.train["eval_precision"] == scored_in
    assert despur.export(study, tmp_path / "exported", seed=10**6)
