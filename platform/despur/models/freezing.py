"""Which of an encoder's weights train: all, those of the top layers, or adapters beside them."""

import re
from dataclasses import dataclass
from functools import cached_property

from despur.errors import InputError
from despur.models.pretrained import Lora, Pretrained

LAYER = re.compile(r"(?:^|\.)(?:layers?|h)\.(\d+)\.")
"""Finds the number of the layer that a weight's name belongs to."""
_LAST_NORM = re.compile(r"final|^(?:\w+\.)?(?:ln_f|norm)\.\w+$")


@dataclass(frozen=True)
class Freezing:
    """The head always trains."""

    pretrained: Pretrained
    top_layers: int | None = None
    frozen_dropout: bool = False
    lora: Lora | None = None

    def __post_init__(self) -> None:
        if (count := self.top_layers) is not None and count > self.layers:
            raise InputError(
                f"train.top_layers is {count}, but the model has {self.layers} separate layers"
            )

    @cached_property
    def layers(self) -> int:
        return len({match[1] for name in self.pretrained.weights if (match := LAYER.search(name))})

    @property
    def is_fixed(self) -> bool:
        """Whether the part below the top layers gives a row the same states at every step."""
        return self.top_layers is not None and not self.frozen_dropout

    @property
    def fixed_layers(self) -> int:
        """How many layers that part has."""
        return self.layers - (self.top_layers or 0) if self.is_fixed else 0

    @property
    def mostly_frozen(self) -> bool:
        """If so, a run stores only the weights that it changed."""
        return self.is_fixed or self.lora is not None

    def reaches(self, name: str) -> bool:
        """Whether a weight of the encoder lies in the top layers."""
        if self.top_layers is None:
            return True
        # What is in no layer lies below them all, unless it is a norm after the last.
        outside = self.layers - 1 if _LAST_NORM.search(name) else -1
        level = int(match[1]) if (match := LAYER.search(name)) else outside
        return self.top_layers > 0 and level >= self.layers - self.top_layers

    def trains(self, name: str) -> bool:
        return ".lora_" in name if self.lora else self.reaches(name)
