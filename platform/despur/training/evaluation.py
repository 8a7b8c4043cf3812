"""A model's outputs and predictions on the splits of a corpus."""

from functools import partial
from typing import Any

import torch

from despur.data.batches import BUDGET, by_length
from despur.data.parts import some_rows
from despur.data.tokens import Tokens
from despur.errors import InputError
from despur.models.base import Model
from despur.models.close_rows import Rescorer
from despur.models.hardware import Precision
from despur.tasks.base import Role
from despur.training.corpus import Corpus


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
                if (boundary := corpus.boundary(name)) is None:
                    raise InputError(
                        "train.eval_precision: this task can't be scored in `mixed`; use `fp32`"
                    )
                exact = partial(_some_outputs, model, corpus.splits[name].tokens, device)
                by_split[name] = Rescorer().rescored(rough_nk, boundary, exact)
    return by_split


def _some_outputs(model: Model, tokens: Tokens, device: torch.device, chosen_n: Any) -> Any:
    return head_outputs(model, some_rows(tokens, chosen_n), device)
