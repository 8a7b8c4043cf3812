"""For `train.keep: best`: remembers the model and its terms at their best step on dev so far."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from despur.models.base import Model
from despur.terms.base import Term
from despur.training.config import TrainSettings

_FEWEST_SCORES = 5


def scoring_interval(settings: TrainSettings, rows: int) -> int:
    """After each epoch, or more often in a short run. `eval_every` is free, so it has no say."""
    epoch = math.ceil(rows / settings.batch_size / settings.accumulation)
    return min(epoch, math.ceil(settings.total_steps(rows) / _FEWEST_SCORES))


class BestStep:
    def __init__(self, model: Model, terms: Mapping[str, Term[Any]]) -> None:
        self._model, self._terms = model, terms
        self.state: dict[str, Tensor] = {}
        """On the CPU. A checkpoint holds it."""

    def consider(self, score: float, step: int) -> None:
        """Of two steps that score alike, the later is kept."""
        if self.state and not score >= self.state["score"].item():
            return
        tensors = {f"model/{n}": p for n, p in self._model.trained().items()}
        for name, term in self._terms.items():
            tensors |= {f"term.{name}/{key}": value for key, value in term.state().items()}
        self.state = {key: value.detach().to("cpu", copy=True) for key, value in tensors.items()}
        self.state |= {
            "score": torch.tensor(score, dtype=torch.float64),
            "step": torch.tensor(step),
        }

    @torch.no_grad()
    def go_back(self, device: torch.device) -> int:
        """Returns the step."""
        for name, value in self._part("model/", device).items():
            self._model.parameters[name].copy_(value)
        for name, term in self._terms.items():
            term.restore(self._part(f"term.{name}/", device))
        return int(self.state["step"].item())

    def _part(self, prefix: str, device: torch.device) -> dict[str, Tensor]:
        keys = (key for key in self.state if key.startswith(prefix))
        return {key.removeprefix(prefix): self.state[key].to(device) for key in keys}
