"""The methods for groups, each against a plain twin written from its formula."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from despur import catalogue
from despur.stats.folds import folds
from despur.streams import stream
from despur.targets.last_layer import LastLayer
from despur.terms.base import HeldOut
from despur.terms.xrm import worse_twin
from despur.training.evaluation import split_outputs
from despur.training.refitting import refitted
from despur.training.trained import trained_so_far
from support.runs import (
    CPU,
    DECODERS,
    assert_same_weights,
    finish,
    grouped_corpus,
    make_config,
    make_run,
    random_pretrained,
)

CLASSES = pytest.mark.parametrize("classes", [2, 3])


def watched(method, classes, **train):
    """The run, each training row's (attribute, label), and each step's rows, logits and loss."""
    corpus, seen = grouped_corpus(200, classes), []
    run = make_run(method, corpus=corpus, **train)
    losses = run.model.losses
    run.model.losses = lambda *given: seen.append(given) or losses(*given)
    totals = [loss for _, loss in finish(run).logbook.curves["loss/total"]]
    gold = corpus.splits["train"].gold
    groups = list(zip(gold.groups.values_n.tolist(), gold.labels.tolist(), strict=True))
    steps = [
        (batch.rows_n.tolist(), output.logits_nc.detach().double().numpy(), total)
        for (output, batch), total in zip(seen, totals, strict=True)
    ]
    return run, groups, steps


def loss(logits, label):
    return math.log(sum(map(math.exp, logits))) - logits[label]


@CLASSES
@pytest.mark.parametrize("name", ["balanced_classes", "balanced_groups"])
def test_balancing_weights_a_row_by_one_over_its_groups_size(name, classes):
    _, groups, steps = watched({name: {"by": "weights"}}, classes)
    keys = groups if name == "balanced_groups" else [y for _, y in groups]
    sizes = Counter(keys)
    for rows, logits, total in steps:
        weights = [len(keys) / len(sizes) / sizes[keys[row]] for row in rows]
        losses = [loss(z, groups[row][1]) for row, z in zip(rows, logits, strict=True)]
        assert total == pytest.approx(np.dot(weights, losses) / len(rows), rel=1e-4)


@pytest.mark.parametrize("name", ["balanced_classes", "balanced_groups", "group_dro"])
def test_sampling_draws_each_group_equally_often_and_every_row(name):
    run, groups, _ = watched({name: {}}, 3, steps=1)
    rows = np.concatenate([run.terms[name].rows(number) for number in range(1500)])
    drawn = Counter(groups[row][name == "balanced_classes" :] for row in rows)
    assert np.array([*drawn.values()]) == pytest.approx(len(rows) / len(drawn), rel=0.08)
    assert len(set(rows)) == len(groups)


@CLASSES
def test_logit_adjustment_adds_the_log_of_the_labels_share_given_the_attribute(classes):
    _, groups, steps = watched({"logit_adjustment": {"tau": 1.5}}, classes)
    sizes = Counter(groups)
    for rows, logits, total in steps:
        losses = []
        for (a, y), z in zip((groups[row] for row in rows), logits, strict=True):
            counts = np.array([sizes[a, c] + 1 for c in range(classes)])
            losses.append(loss(z + 1.5 * np.log(counts / counts.sum()), y))
        assert total == pytest.approx(np.mean(losses), rel=1e-4)


@CLASSES
def test_group_dro_follows_its_update(classes):
    _, groups, steps = watched({"group_dro": {"step_size": 0.5, "adjustment": 2}}, classes)
    sizes = Counter(groups)
    q = dict.fromkeys(sizes, 1.0)
    for rows, logits, total in steps:
        own = {group: [] for group in sizes}
        for row, z in zip(rows, logits, strict=True):
            own[groups[row]].append(loss(z, groups[row][1]))
        means = {group: np.mean(losses or 0) for group, losses in own.items()}
        q = {g: q[g] * math.exp(0.5 * (means[g] + 2 / sizes[g] ** 0.5)) for g in q}
        assert total == pytest.approx(sum(q[g] * means[g] for g in q) / sum(q.values()), rel=1e-4)


@CLASSES
def test_jtt_weights_the_first_models_errors(classes):
    run, groups, steps = watched({"jtt": {"weight": 5}}, classes)
    [first] = run.terms["jtt"].context.prepared.values()
    weights = [
        1 if z.argmax() == y else 5 for z, (_, y) in zip(first.logits_nc, groups, strict=True)
    ]
    assert set(weights) == {1, 5}
    for rows, logits, total in steps:
        losses = [weights[r] * loss(z, groups[r][1]) for r, z in zip(rows, logits, strict=True)]
        assert total == pytest.approx(np.mean(losses) / np.mean(weights), rel=1e-4)


def held_out(classes, rows=1200, seed=0):
    """The first input tells the label with noise. The second is an attribute that mostly does."""
    generator = np.random.default_rng(seed)
    labels = generator.choice(classes, rows, p=[0.7, 0.3] if classes == 2 else [0.5, 0.3, 0.2])
    has = generator.random(rows) < np.where(labels == classes - 1, 0.85, 0.1)
    noise = generator.normal(0, [0.6, 0.05, 1], (rows, 3))
    return HeldOut(np.column_stack([labels, has, 0 * has]) + noise, labels, has * classes + labels)


def plain_layer(rows):
    fitted = LogisticRegression().fit(rows.inputs_nh, rows.labels_n)
    first = len(fitted.coef_) == 1
    return LastLayer(
        np.pad(fitted.coef_, ((first + 0, 0), (0, 0))), np.pad(fitted.intercept_, (first + 0, 0))
    )


def worst(classes_n, rows):
    right = classes_n == rows.labels_n
    return min(right[rows.groups_n == group].mean() for group in set(rows.groups_n))


def refit(name, layer, rows, **settings):
    term = catalogue.component("terms", name)
    return term.refit(term.settings_type(**settings), layer, rows, partial(stream, 0, name))


@CLASSES
def test_dfr_by_weights_is_a_weighted_l1_regression_on_standardised_inputs(classes):
    rows = held_out(classes)
    found = refit("dfr", plain_layer(rows), rows, by="weights", c=0.5)
    x, sizes = StandardScaler().fit_transform(rows.inputs_nh), np.bincount(rows.groups_n)
    for c in range(classes == 2, classes):
        twin = LogisticRegression(C=0.5, l1_ratio=1, solver="liblinear", tol=1e-6)
        twin.fit(x, rows.labels_n == c, sizes.min() / sizes[rows.groups_n])
        assert found.logits(rows.inputs_nh)[:, c] == pytest.approx(
            twin.decision_function(x), abs=0.05
        )


@pytest.mark.parametrize("by", ["sampling", "weights", "worst_group"])
def test_dfr_gives_up_the_attribute_and_raises_the_worst_group_of_new_rows(by):
    rows, new = held_out(2), held_out(2, 5000, 1)
    plain = plain_layer(rows)
    found = refit("dfr", plain, rows, by=by)
    assert abs(found.weight_ch[1, 1]) < abs(plain.weight_ch[1, 1]) / 5
    before, after = (worst(layer.logits(new.inputs_nh).argmax(1), new) for layer in (plain, found))
    assert after > max(0.7, before + 0.3)


@CLASSES
def test_afr_reaches_the_minimum_of_its_objective(classes):
    rows = held_out(classes, 300)
    plain, x, y = plain_layer(rows), np.column_stack([rows.inputs_nh, np.ones(300)]), rows.labels_n
    found = refit("afr", plain, rows, gamma=3, penalty=0.05)
    start, theta = (np.column_stack([one.weight_ch, one.bias_c]) for one in (plain, found))

    def chances(theta):
        return np.exp(x @ theta.T) / np.exp(x @ theta.T).sum(1, keepdims=True)

    mu = np.exp(-3 * chances(start)[range(300), y])
    mu /= np.bincount(y, mu)[y] * classes
    gradient = (mu[:, None] * (chances(theta) - np.eye(classes)[y])).T @ x + 0.1 * (theta - start)
    assert abs(gradient).max() < 1e-4 < abs(theta - start).max()


def test_afr_never_trains_on_the_rows_that_it_refits_on():
    run, _, steps = watched({"afr": {}}, 3, steps=25)
    kept = run.terms["afr"].holds_out()
    assert {row for rows, _, _ in steps for row in rows} == set(np.flatnonzero(~kept))
    assert kept.mean() == pytest.approx(0.2, abs=0.02)


@CLASSES
def test_the_threshold_is_as_good_as_the_best_of_a_sweep_and_moves_only_the_bias(classes):
    rows = held_out(classes, 400)
    plain = plain_layer(rows)
    scored = replace(rows, score=lambda classes_n: worst(classes_n, rows))
    found = refit("threshold", plain, scored, candidates=400)
    logits = plain.logits(rows.inputs_nh)
    shifts = [step * np.eye(classes)[c] for c in range(classes) for step in np.linspace(-4, 4, 200)]
    best = max(worst((logits + shift).argmax(1), rows) for shift in shifts)
    assert worst(found.logits(rows.inputs_nh).argmax(1), rows) >= best - 0.05 * (classes > 2)
    assert (found.weight_ch == plain.weight_ch).all()


def test_xrm_marks_the_rows_that_defy_the_easiest_pattern():
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(2, (1500,), generator=generator)
    defies = torch.rand(1500, generator=generator) < 0.1
    states = torch.column_stack([labels, labels ^ defies]).float()
    states += torch.randn(1500, 2, generator=generator) * torch.tensor([1.0, 0.05])
    states = torch.column_stack([states, torch.randn(1500, 30, generator=generator)])
    marked = worse_twin(states, labels, 1000, 2, 0, steps=100).argmax(1) != labels
    assert marked[defies].float().mean() > 0.9
    assert marked[~defies].float().mean() < 0.3


def before_and_after(run, method):
    trained = trained_so_far(run, ["dev", "test"], for_refit=True, with_weights=True)
    return trained, refitted(trained, make_config(method), 0, run.corpus)


@pytest.mark.parametrize("name", ["threshold", "dfr"])
def test_no_row_of_dev_is_scored_by_a_layer_that_was_fitted_on_it(name, monkeypatch):
    run, fits = finish(make_run(corpus=grouped_corpus(100))), []

    def marking(settings, layer, rows, stream):
        """It answers with its own number, whatever it reads."""
        fits.append({tuple(row) for row in rows.inputs_nh})
        return LastLayer(0 * layer.weight_ch, np.full(3, len(fits) - 1.0))

    monkeypatch.setattr(catalogue.component("terms", name), "refit", marking)
    trained, after = before_and_after(run, {name: {}})
    scorers = after.outputs["dev"][:, 0].astype(int)
    *by_fold, whole = fits
    assert len(whole) == 100
    assert [len(whole - seen) for seen in by_fold] == np.bincount(scorers).tolist()
    inputs = trained.inputs["dev"].astype(float)
    assert {*map(tuple, inputs)} == whole
    assert not any(tuple(row) in fits[fit] for row, fit in zip(inputs, scorers, strict=True))


@pytest.mark.parametrize("kind", ["bert", "llama"])
@pytest.mark.parametrize("method", [{"threshold": {}}, {"dfr": {"fits": 2}}, {"afr": {}}], ids=str)
def test_a_refit_is_scored_as_its_exported_weights_would_be(method, kind):
    pretrained = random_pretrained(kind, **DECODERS.get(kind, {}))
    run = finish(make_run(method, corpus=grouped_corpus(100, 2), pretrained=pretrained))
    trained, after = before_and_after(run, method)
    for name in filter(None, after.layer_names):
        run.model.parameters[name].detach().copy_(torch.tensor(after.weights[name]))
    exported = split_outputs(run.model, run.corpus, "test", CPU, "fp32")["test"]
    np.testing.assert_allclose(exported, after.outputs["test"], atol=1e-4)
    assert not np.allclose(exported, trained.outputs["test"], atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_clusters_whole_and_spread_each_stratum(seed):
    generator = np.random.default_rng(seed)
    strata, clusters = (
        generator.choice(3, 300, p=[0.8, 0.15, 0.05]),
        generator.integers(90, size=300),
    )
    found = folds(strata, clusters, 5, generator)
    assert len(set(zip(clusters, found, strict=True))) == len(set(clusters))
    alone = folds(strata, None, 5, generator)
    assert all(np.ptp(np.bincount(alone[strata == s], minlength=5)) <= 1 for s in range(3))


def test_keep_best_ends_with_the_model_of_the_best_step_on_dev():
    given = {
        "corpus": replace(grouped_corpus(), select="dev/auroc"),
        "lr": 1e-2,
        "steps": 20,
        "seed": 1,
    }
    run = finish(make_run(keep="best", **given))
    scores, [(_, step)] = dict(run.logbook.curves["keep/score"]), run.logbook.curves["keep/step"]
    assert scores[step] == max(scores.values()) == run.metrics()["dev"]["auroc"]
    assert step < 20
    stopped = make_run(**given)
    while stopped.steps_done < step:
        stopped.step()
    assert_same_weights(run, stopped)
