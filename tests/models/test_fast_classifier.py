"""The classifier that audits use, against the plain one."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import despur
from despur.models import hardware
from despur.models.classifier import Classifier
from despur.models.close_rows import Rescorer
from despur.models.fast_classifier import FastClassifier
from despur.targets.boundaries import Sigmoids, Softmax
from support.families import WORDS, save_model


@pytest.fixture(autouse=True)
def as_if_bf16_were_faster(monkeypatch):
    monkeypatch.setattr(hardware, "best_precision", lambda device, narrow=False: "bf16")


def random_texts(rows, seed=0):
    generator = np.random.default_rng(seed)
    return [" ".join(generator.choice(WORDS, generator.integers(1, 12))) for _ in range(rows)]


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "distilbert", "electra", "deberta", "modernbert", "gpt2"]
)
def test_every_family_gives_the_plain_classifiers_outputs_and_decisions(tmp_path, family):
    folder = save_model(tmp_path, family, ["a", "b", "c"])
    texts = [random_texts(120), random_texts(120, seed=1)]
    plain_nk, done = Classifier(folder).outputs(texts), []
    exact_nk = FastClassifier(folder, precision="fp32").outputs(texts)
    np.testing.assert_allclose(exact_nk, plain_nk, atol=1e-4)
    mixed_nk = FastClassifier(folder).outputs(texts, done.append)
    assert (mixed_nk.argmax(1) == plain_nk.argmax(1)).all()
    assert sum(done) == 120
    # A decoder without a padding token still needs a batch for each length.
    assert (len(done) > 2) == (family == "gpt2")


def test_a_repeated_text_is_scored_once(tmp_path):
    classifier, done = Classifier(save_model(tmp_path, "bert", ["a", "b"])), []
    outputs_nk = classifier.outputs([["w1 w2", "w3 w4", "w1 w2", "w1  w2", "w3 w4"]], done.append)
    assert done == [2, 3]
    expected_nk = classifier.outputs([["w1 w2", "w3 w4"]])
    assert (expected_nk[0] != expected_nk[1]).all()
    np.testing.assert_array_equal(outputs_nk, expected_nk[[0, 1, 0, 0, 1]])


@pytest.mark.parametrize("problem", ["single_label_classification", "multi_label_classification"])
def test_an_audit_decides_as_fp32_does_at_a_threshold_where_bf16_errs(tmp_path, problem):
    folder = save_model(tmp_path, "bert", ["no", "yes"], problem_type=problem)
    rows = pd.DataFrame({"text": [*dict.fromkeys(random_texts(600))]})
    exact_n = despur.predict(folder, rows)["probability_yes"]
    rough_n = despur.predict(folder, rows, precision="bf16")["probability_yes"]
    worst = (exact_n - rough_n).abs().idxmax()
    threshold = float(exact_n[worst] + rough_n[worst]) / 2
    rows["label"] = np.where(exact_n >= threshold, "yes", "no")

    def accuracy(precision):
        given = {"positive": "yes", "threshold": threshold, "precision": precision}
        audit = despur.audit(rows, model=folder, label="label", words="w1", **given)
        return audit["model"]["metrics"]["accuracy"]

    assert accuracy("bf16") < accuracy("mixed") == 1


def at_threshold(outputs_nk):
    """Outputs 0 and 2 are the positive class."""
    shares_nk = softmax(outputs_nk, 1)
    is_flagged_n = shares_nk[:, [0, 2]].sum(1) >= 0.8
    return np.where(is_flagged_n[:, None] == [True, False, True, False], shares_nk, 0).argmax(1)


@pytest.mark.parametrize("error", [0.01, 0.1])
@pytest.mark.parametrize(
    ("boundary", "decide"),
    [
        (Softmax(range(4)), lambda outputs_nk: outputs_nk.argmax(1)),
        (Softmax([0, 1, 1, 1]), lambda outputs_nk: softmax(outputs_nk, 1)[:, 0] > 0.5),
        (Softmax([1, 0, 1, 2], 1, 0.8), at_threshold),
        (Sigmoids([1, 3], 0.9), lambda outputs_nk: expit(outputs_nk[:, [1, 3]]) >= 0.9),
    ],
)
def test_the_margin_follows_the_models_error(boundary, decide, error):
    generator = np.random.default_rng(0)
    exact_nk = generator.normal(0, 4, (20_000, 4))
    rough_nk = exact_nk + generator.uniform(-error, error, exact_nk.shape)
    rough_nk[7, 0] = np.nan
    rescorer = Rescorer()
    mixed_nk = rescorer.rescored(rough_nk[8:], boundary, exact_nk[8:].__getitem__)
    assert (decide(rough_nk[8:]) != decide(exact_nk[8:])).any()
    assert (decide(mixed_nk) == decide(exact_nk[8:])).all()
    assert rescorer.checked < 5 * error * len(exact_nk)
    assert np.isfinite(rescorer.rescored(rough_nk[:8], boundary, exact_nk[:8].__getitem__)).all()
