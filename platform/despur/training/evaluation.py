"""Predictions and metrics of a model on the splits of a corpus."""

from functools import partial
from typing import Any

import torch

from despur.data.batches import BUDGET, by_length
from despur.data.parts import some_rows
from despur.data.tokens import Tokens
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.metrics.label_columns import LabelColumns
from despur.models.base import Model
from despur.models.close_rows import Boundary, Rescorer, Sigmoids, Softmax
from despur.models.hardware import Precision
from despur.targets.merged_classes import MergedClasses
from despur.targets.several_labels import SeveralLabels
from despur.tasks.base import Role
from despur.training.corpus import EDITS, Corpus, Outputs

Metrics = dict[str, dict[str, float]]
"""Values by split, then by metric."""


class NotFiniteError(ArithmeticError):
    """The model's outputs or its loss are infinite or NaN."""


def head_outputs(model: Model, tokens: Tokens, device: torch.device) -> Any:
    return model.predict(by_length(tokens, BUDGET[device.type], device))


def predict(model: Model, tokens: Tokens, device: torch.device) -> Any:
    """Each row's prediction, in the form that its task's `Evaluator` reads."""
    return model.target.predictions(head_outputs(model, tokens, device))


def split_outputs(
    model: Model, corpus: Corpus, role: Role, device: torch.device, precision: Precision
) -> dict[str, Any]:
    """The head's outputs on each split with this role."""
    by_split = {}
    with model.evaluating(precision):
        for name, split in corpus.splits.items():
            if split.role == role:
                by_split[name] = head_outputs(model, split.tokens, device)
                # On a test split such rows only count as wrong, lest it disqualify a config.
                if role == "dev" and not model.all_finite(by_split[name]):
                    raise NotFiniteError(f"the model's outputs on {name} are not finite")
    if precision == "mixed":
        with model.evaluating("fp32"):
            for name, rough_nk in by_split.items():
                exact = partial(_some_outputs, model, corpus.splits[name].tokens, device)
                by_split[name] = Rescorer().rescored(rough_nk, _boundary(corpus, name), exact)
    return by_split


def _some_outputs(model: Model, tokens: Tokens, device: torch.device, chosen_n: Any) -> Any:
    return head_outputs(model, some_rows(tokens, chosen_n), device)


def can_be_mixed(corpus: Corpus) -> bool:
    """Whether it is known where each scored split's decisions change."""
    golds = [split.gold for split in corpus.splits.values() if split.gold is not None]
    return all(isinstance(gold, Labels | LabelColumns) for gold in golds)


def _boundary(corpus: Corpus, name: str) -> Boundary:
    target, gold = corpus.target, corpus.splits[name.removesuffix(EDITS)].gold
    if not isinstance(gold, Labels | LabelColumns):
        raise InputError("train.eval_precision: this task can't be scored in `mixed`; use `fp32`")
    threshold, positive = gold.threshold, gold.positive
    if isinstance(target, SeveralLabels):
        if threshold is not None and not target.columns and positive not in (None, target.yes):
            threshold = 1 - threshold
        outputs = range(len(target.names)) if target.positive is None else [target.positive]
        return Sigmoids(target.columns or outputs, threshold)
    if isinstance(target, MergedClasses):
        return Softmax(target.class_of_output, positive, threshold)
    return Softmax(range(len(target.outputs)), positive, threshold)


def outputs(
    model: Model, corpus: Corpus, role: Role, device: torch.device, precision: Precision
) -> Outputs:
    return corpus.with_gold(split_outputs(model, corpus, role, device, precision))


def evaluate(
    model: Model, corpus: Corpus, role: Role, device: torch.device, precision: Precision = "fp32"
) -> Metrics:
    by_split = outputs(model, corpus, role, device, precision)
    return {name: gold.checked_score(predictions) for name, (gold, predictions) in by_split.items()}
