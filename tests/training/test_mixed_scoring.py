"""A run that is scored in `mixed` makes the decisions of fp32."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from despur.training.trained import trained_so_far
from support.runs import finish, grouped_corpus, make_run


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
