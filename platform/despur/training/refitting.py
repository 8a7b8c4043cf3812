"""Has terms refit the head's last layer, and sees that no row is scored by a layer fitted on it.

The layer that is exported, and that scores every other split, is fitted on all of the `select`
split. That split itself is scored in folds, each by a layer fitted on the others.

A decoder's last layer has no bias. Its inputs are nearly constant along some direction, and the
weights along that direction stand in for one.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from despur import catalogue
from despur.data.tokens import Integers
from despur.metrics.classification import Labels, decider_of, labels_of
from despur.metrics.decisions import logit
from despur.metrics.evaluator import Floats
from despur.metrics.label_columns import LabelColumns
from despur.metrics.metric import WORST, Metric
from despur.stats.folds import folds
from despur.streams import stream
from despur.targets.last_layer import LastLayer
from despur.terms.base import HeldOut, Need
from despur.training.config import Config
from despur.training.corpus import Corpus
from despur.training.evaluation import NotFiniteError
from despur.training.method import inferred_groups
from despur.training.trained import Arrays, Trained

FOLDS = 5
_RIDGE = 1e-4


def refitted(trained: Trained, config: Config, seed: int, corpus: Corpus) -> Trained:
    """With the outputs and the weights that the new layer gives."""
    if not config.refits():
        return trained
    kept, select_split = trained.for_refit, corpus.selecting(config.select)[0]
    inputs_nh = trained.inputs[select_split].astype(np.float64)
    if not (np.isfinite(inputs_nh).all() and np.isfinite(kept.get("inputs", 0)).all()):
        raise NotFiniteError("the model's outputs on held-out rows are not finite")
    bias_c = kept.get("bias", np.zeros(len(kept["weight"])))
    layer = LastLayer(kept["weight"].astype(np.float64), bias_c.astype(np.float64))
    refitter = _Refitter(
        config, seed, corpus, None if "bias" in kept else _constant_direction(inputs_nh)
    )

    if "fixed_refit" in config.needs():
        decider = decider_of(corpus.splits[select_split].gold)
        assert decider is not None
        rows = HeldOut(inputs_nh, decider.labels, positive=decider.positive)
        layer = refitter.refit("fixed_refit", layer, rows)
    if "held_out" in kept:
        assert corpus.train.labels_n is not None
        labels_n = corpus.train.labels_n[kept["held_out"]].astype(np.int64)
        rows = HeldOut(kept["inputs"].astype(np.float64), labels_n)
        layer = refitter.refit("fit_on_train", layer, rows)
    out_of_fold = {}
    if "fit_on_dev" in config.needs():
        layer, out_of_fold[select_split] = _in_folds(
            refitter, layer, inputs_nh, kept.get("inferred")
        )
    outputs = {split: layer.logits(inputs) for split, inputs in trained.inputs.items()}
    outputs |= out_of_fold
    return replace(
        trained,
        outputs={split: values.astype(np.float32) for split, values in outputs.items()},
        weights=_with_layer(trained, layer),
    )


@dataclass(frozen=True)
class _Refitter:
    config: Config
    seed: int
    corpus: Corpus
    ones_h: Floats | None
    """The direction that stands in for a bias, if the layer has none."""

    @cached_property
    def _dev(self) -> Labels | None:
        return labels_of(self.corpus.selecting(self.config.select)[1].gold)

    @cached_property
    def _offset_c(self) -> Floats:
        """Terms put their boundary where the classes' logits are equal. Adding this moves it to the
        user's threshold, so that a refitted model works there."""
        offset_c = np.zeros(len(self.corpus.labels))
        if self._dev and self._dev.threshold is not None:
            offset_c[self._dev.positive] = logit(self._dev.threshold)
        return offset_c

    def refit(self, need: Need, layer: LastLayer, rows: HeldOut) -> LastLayer:
        """By each term with this need in turn. They see a layer that gives the classes' logits."""
        if not len(rows.labels_n):
            return _as_stored(layer, self.ones_h)
        at_threshold = self._dev is not None and self._dev.threshold is not None
        view = self.corpus.target.class_layer(layer, rows.inputs_nh, at_threshold=at_threshold)

        def decide(logits_nc: Floats) -> Integers:
            assert self._dev is not None
            return self._dev.decisions(view.predictions(logits_nc + self._offset_c))

        if need == "fit_on_dev":
            rows = replace(rows, decide=decide)
        of_classes = view.as_linear()
        of_classes = replace(of_classes, bias_c=of_classes.bias_c - self._offset_c)
        for name, settings in sorted(self.config.method.items()):
            term = catalogue.component("terms", name)
            if need in term.needs_with(settings):
                of_classes = term.refit(
                    settings, of_classes, rows, partial(stream, self.seed, name)
                )
        of_classes = replace(of_classes, bias_c=of_classes.bias_c + self._offset_c)
        return _as_stored(view.replaced_by(of_classes), self.ones_h)


def _with_layer(trained: Trained, layer: LastLayer) -> Arrays:
    """The model's weights, if they were kept."""
    weights = dict(trained.weights)
    for name, value in zip(trained.layer_names, (layer.weight_ch, layer.bias_c), strict=True):
        if name and weights:
            weights[name] = value.astype(np.float32)
    return weights


def _in_folds(
    refitter: _Refitter, layer: LastLayer, inputs_nh: Floats, inferred_n: Integers | None
) -> tuple[LastLayer, Floats]:
    """The layer fitted on all rows, and each row's logits from one that was fitted without it."""
    _, split, metric = refitter.corpus.selecting(refitter.config.select)
    gold, classes = labels_of(split.gold), refitter.corpus.labels
    assert gold is not None
    if inferred_n is not None:
        gold = replace(gold, groups=inferred_groups(inferred_n, gold.labels, classes))
        metric = Metric(WORST, "higher")
    groups_n = gold.groups.partition_n if gold.groups else None

    before = refitter.corpus.target.predictions(layer.logits(inputs_nh))

    def fitted(rows: Integers) -> LastLayer:
        part = gold.take(rows)

        def score(classes_n: Integers) -> float:
            value = None
            if isinstance(split.gold, LabelColumns):
                value = split.gold.score_with(before, rows, classes_n, metric.name)
            if value is None:
                value = part.score_of(classes_n, metric.name)
            # No threshold moves a metric that ranks rows, and classes alone don't give one.
            return metric.sign * (value or 0.0)

        groups_m = None if groups_n is None else groups_n[rows]
        held_out = HeldOut(inputs_nh[rows], part.labels, groups_m, score)
        return refitter.refit("fit_on_dev", layer, held_out)

    strata_n = gold.labels if groups_n is None else groups_n
    folds_n = folds(strata_n, split.clusters, FOLDS, stream(refitter.seed, "folds"))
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
