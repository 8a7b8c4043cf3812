"""Has terms refit the head's last layer, and sees that no row is scored by a layer fitted on it.

The layer that is exported, and that scores every other split, is fitted on all of the `select`
split. That split itself is scored in folds, each by a layer fitted on the others.

A decoder's last layer has no bias. Its inputs are nearly constant along some direction, and the
weights along that direction stand in for one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from despur import catalogue
from despur.data.tokens import Integers
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Floats
from despur.metrics.grouped import Grouped, attribute_of
from despur.metrics.metric import WORST, Metric
from despur.streams import stream
from despur.terms.auxiliary.held_out import HeldOut, LastLayer, folds
from despur.terms.base import Need
from despur.training.config import Config
from despur.training.corpus import Corpus
from despur.training.evaluation import NotFiniteError
from despur.training.method import found_attribute
from despur.training.trained import Trained

FOLDS = 5
_RIDGE = 1e-4

Refit = Callable[[LastLayer, HeldOut], LastLayer]


def refitted(trained: Trained, config: Config, seed: int, corpus: Corpus) -> Trained:
    """With the outputs and the weights that the new layer gives."""
    if not config.refits():
        return trained
    target, head, name = corpus.target, trained.for_refit, corpus.selecting(config.select)[0]
    if not all(np.isfinite(x).all() for x in (trained.inputs[name], head.get("inputs", 0))):
        raise NotFiniteError("the model's outputs on held-out rows are not finite")
    inputs_nh, weight_ch = (x.astype(np.float64) for x in (trained.inputs[name], head["weight"]))
    layer = LastLayer(weight_ch, head.get("bias", np.zeros(len(weight_ch))).astype(np.float64))
    ones_h = None if "bias" in head else _constant_direction(inputs_nh)

    def by_terms(need: Need) -> Refit:
        def refit(layer: LastLayer, rows: HeldOut) -> LastLayer:
            weight_hk, bias_k = layer.weight_ch.T, layer.bias_c
            of_classes = LastLayer(target.class_logits(weight_hk).T, target.class_logits(bias_k))
            for term, settings in sorted(config.method.items()):
                kind = catalogue.component("terms", term)
                if need in kind.needs_with(settings) and len(rows.labels_n):
                    of_classes = kind.refit(settings, of_classes, rows, partial(stream, seed, term))
            weight_hk = target.with_class_logits(weight_hk, of_classes.weight_ch.T)
            bias_k = target.with_class_logits(bias_k, of_classes.bias_c)
            return _as_stored(LastLayer(weight_hk.T, bias_k), ones_h)

        return refit

    if "held_out" in head:
        train = corpus.with_role("train")
        assert train is not None
        assert isinstance(train.gold, Labels)
        labels_n = train.gold.labels[head["held_out"]].astype(np.int64)
        rows = HeldOut(head["inputs"].astype(np.float64), labels_n)
        layer = by_terms("fit_on_train")(layer, rows)
    known = {}
    if "fit_on_dev" in config.needs():
        given = (inputs_nh, head.get("inferred"), config, seed, corpus)
        layer, known[name] = _in_folds(by_terms("fit_on_dev"), layer, *given)
    logits = {split: layer.logits(own_nh) for split, own_nh in trained.inputs.items()} | known
    values = zip(trained.layer_names, (layer.weight_ch, layer.bias_c), strict=True)
    changed = {name: value.astype(np.float32) for name, value in values if name and trained.weights}
    return replace(
        trained,
        outputs={split: own_nc.astype(np.float32) for split, own_nc in logits.items()},
        weights={**trained.weights, **changed},
    )


def _in_folds(
    refit: Refit,
    layer: LastLayer,
    inputs_nh: Floats,
    inferred_n: Integers | None,
    config: Config,
    seed: int,
    corpus: Corpus,
) -> tuple[LastLayer, Floats]:
    """The layer fitted on all rows, and each row's logits from one that was fitted without it."""
    _, split, metric = corpus.selecting(config.select)
    gold, classes = split.gold, corpus.labels
    assert isinstance(gold, Labels)
    if inferred_n is not None:
        gold = Grouped(gold.labels, classes=classes, attribute=found_attribute(inferred_n))
        gold, metric = gold.with_group_metrics(), Metric(WORST, "higher")
    attribute = attribute_of(gold)
    groups_n = attribute.groups_n(gold.labels, len(classes)) if attribute else None

    def fitted(rows: Integers) -> LastLayer:
        own = gold.take(rows)

        def score(classes_n: Integers) -> float:
            # No threshold moves a metric that ranks rows, and classes alone don't give one.
            return metric.sign * (own.score_of(classes_n, metric.name) or 0.0)

        own_groups_n = None if groups_n is None else groups_n[rows]
        return refit(layer, HeldOut(inputs_nh[rows], own.labels, own_groups_n, score))

    strata_n = gold.labels if groups_n is None else groups_n
    folds_n = folds(strata_n, split.clusters, FOLDS, stream(seed, "folds"))
    logits_nc = np.zeros((len(folds_n), len(layer.bias_c)))
    for fold in np.unique(folds_n):
        others = fitted(np.flatnonzero(folds_n != fold))
        logits_nc[folds_n == fold] = others.logits(inputs_nh[folds_n == fold])
    return fitted(np.arange(len(folds_n))), logits_nc


def _constant_direction(inputs_nh: Floats) -> Floats:
    """The v for which each row's x·v is nearest to 1. It is fitted without labels."""
    gram_hh = inputs_nh.T @ inputs_nh
    ridge_hh = _RIDGE * (gram_hh.diagonal().mean() + 1e-12) * np.eye(len(gram_hh))
    return np.asarray(np.linalg.solve(gram_hh + ridge_hh, inputs_nh.sum(0)))


def _as_stored(layer: LastLayer, ones_h: Floats | None) -> LastLayer:
    if ones_h is not None:
        weight_ch = layer.weight_ch + np.outer(layer.bias_c, ones_h)
        layer = LastLayer(weight_ch, np.zeros_like(layer.bias_c))
    parts = (layer.weight_ch, layer.bias_c)
    return LastLayer(*(part.astype(np.float32).astype(np.float64) for part in parts))
