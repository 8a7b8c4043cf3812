"""Has terms refit the head's last layer, and sees that no row is scored by a layer fitted on it.

The layer that is exported, and that scores every other split, is fitted on all of the `select`
split. That split itself is scored in folds, each by a layer fitted on the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from despur.data.batches import Batch
from despur.data.parts import some_rows
from despur.data.tokens import Integers, Tokens
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Floats
from despur.metrics.grouped import Grouped, attribute_of
from despur.metrics.metric import WORST, Metric
from despur.models.base import Model, Output
from despur.models.head import for_every_row, head_layer
from despur.streams import stream
from despur.terms.auxiliary.held_out import HeldOut, LastLayer, folds
from despur.training.config import Config
from despur.training.corpus import Corpus
from despur.training.evaluation import NotFiniteError
from despur.training.method import Method

FOLDS = 5


class Refitting:
    def __init__(
        self, config: Config, seed: int, corpus: Corpus, method: Method, device: torch.device
    ) -> None:
        self._config, self._seed, self._corpus, self._device = config, seed, corpus, device
        self._on_train = [method.terms[name] for name in method.needing("fit_on_train")]
        self._on_dev = [method.terms[name] for name in method.needing("fit_on_dev")]
        self._inferred = method.inferred.get("dev")

    @contextmanager
    def applied(self, model: Model) -> Iterator[dict[str, NDArray[Any]]]:
        """Gives the logits of the split that the model can't score by itself, if there is one."""
        if not (self._on_train or self._on_dev):
            yield {}
            return
        parameters = [model.parameters[name].detach() for name in head_layer(model, -1)]
        trained = [parameter.clone() for parameter in parameters]
        layer = self._fitted_on_train(model, LastLayer(*map(_on_host, trained)))
        layer, logits = self._fitted_on_dev(model, layer) if self._on_dev else (layer, {})
        try:
            for parameter, value in zip(parameters, (layer.weight_ch, layer.bias_c), strict=True):
                parameter.copy_(torch.tensor(value))
            yield logits
        finally:
            for parameter, before in zip(parameters, trained, strict=True):
                parameter.copy_(before)

    def _fitted_on_train(self, model: Model, layer: LastLayer) -> LastLayer:
        for term in self._on_train:
            tokens, labels_n = term.context.train_tokens, term.context.train_labels
            assert labels_n is not None
            if (rows_n := term.holds_out()).any():
                inputs_nh = self._inputs(model, some_rows(tokens, rows_n))
                layer = term.refit(layer, HeldOut(inputs_nh, labels_n[rows_n].astype(np.int64)))
        return layer

    def _fitted_on_dev(
        self, model: Model, layer: LastLayer
    ) -> tuple[LastLayer, dict[str, NDArray[Any]]]:
        name, split, metric = self._corpus.selecting(self._config.select)
        gold, classes = split.gold, self._corpus.labels
        assert isinstance(gold, Labels)
        if self._inferred is not None:
            gold = Grouped(gold.labels, classes=classes, attribute=self._inferred)
            gold, metric = gold.with_group_metrics(), Metric(WORST, "higher")
        inputs_nh, attribute = self._inputs(model, split.tokens), attribute_of(gold)
        groups_n = attribute.groups_n(gold.labels, len(classes)) if attribute else None

        def fitted(rows: Integers) -> LastLayer:
            own, found = gold.take(rows), layer

            def score(classes_n: Integers) -> float:
                # No threshold moves a metric that ranks rows, and classes alone don't give one.
                return metric.sign * (own.score_of(classes_n, metric.name) or 0.0)

            held_out = HeldOut(inputs_nh[rows], own.labels, None, score)
            if groups_n is not None:
                held_out = replace(held_out, groups_n=groups_n[rows])
            for term in self._on_dev if len(rows) else ():
                found = term.refit(found, held_out)
            return found

        strata_n = gold.labels if groups_n is None else groups_n
        folds_n = folds(strata_n, split.clusters, FOLDS, stream(self._seed, "folds"))
        logits_nc = np.zeros((len(folds_n), len(classes)), np.float32)
        for fold in np.unique(folds_n):
            others = fitted(np.flatnonzero(folds_n != fold))
            logits_nc[folds_n == fold] = others.logits(inputs_nh[folds_n == fold])
        return fitted(np.arange(len(folds_n))), {name: logits_nc}

    def _inputs(self, model: Model, tokens: Tokens) -> Floats:
        precision = self._config.train.scored_in
        found_nh = _on_host(for_every_row(model, tokens, self._device, _last_input, precision))
        if not np.isfinite(found_nh).all():
            raise NotFiniteError("the model's outputs on held-out rows are not finite")
        return found_nh


def _last_input(output: Output, _: Batch) -> Tensor:
    assert output.last_input_nh is not None
    return output.last_input_nh


def _on_host(values: Tensor) -> Floats:
    return values.cpu().double().numpy()
