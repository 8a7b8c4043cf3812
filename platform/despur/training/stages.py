"""A run is a list of stages, such as a pass through frozen layers, a teacher and its own training.

Each stage makes an artifact, and hands it on in the inputs of the next. An artifact is cached under
its stage's key, so runs that differ only in a later stage share it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray

from despur.models import hardware
from despur.models.pretrained import Pretrained
from despur.terms.auxiliary.recipes import Prepared
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.training.config import Config
from despur.training.corpus import EDITS, Corpus
from despur.training.loop import Run
from despur.training.trained import Trained
from despur.training.weak_learner import WeakEncoder

Artifact = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class RunInputs:
    """What a run reads besides its config and seed. Its stages add to it."""

    corpus: Corpus
    pretrained: Pretrained
    weak_encoders: Mapping[WeakLearner, WeakEncoder] = field(default_factory=dict)
    frozen_shards: tuple[NDArray[Any], ...] = ()
    """The frozen states of a split that isn't whole yet. Once it is, they are in the corpus."""
    prepared: Mapping[tuple[str, str], Prepared] = field(default_factory=dict)
    """What came of the terms' recipes, by term and name."""
    untouched: Artifact = field(default_factory=dict)
    """By split, the head's outputs before any training."""
    trained: Trained | None = None

    def with_untouched(self, outputs: Artifact) -> "RunInputs":
        """Those splits are then scored against these outputs too."""
        splits, target = dict(self.corpus.splits), self.corpus.target
        for name, outputs_nk in outputs.items():
            split = splits[scored := name.removesuffix(EDITS)]
            if split.gold is None or split.role == "train":
                continue
            if name == scored:
                gold = split.gold.with_untouched(target.predictions(outputs_nk))
            else:
                logits_ec = target.of_classes().predictions(outputs_nk)
                gold = split.gold.with_edited(logits_ec, untouched=True)
            splits[scored] = replace(split, gold=gold)
        corpus = replace(self.corpus, splits=splits)
        return replace(self, corpus=corpus, untouched={**self.untouched, **outputs})


class Retention(Enum):
    """How a stage's artifact is kept."""

    DURABLE = auto()
    """It is small, and stays with the study."""
    RESIDENT = auto()
    """It is large and most runs read it, so it stays at hand until the study is complete."""
    EVICTABLE = auto()
    """It is large and few runs read it, so the oldest make room for new ones."""


@dataclass(frozen=True)
class Stage(ABC):
    name: str
    """For messages and estimates, such as "teacher"."""
    config: Config
    seed: int
    inputs: RunInputs

    retention: ClassVar[Retention] = Retention.DURABLE
    is_shard: ClassVar[bool] = False
    """It needs no earlier stage, so waiting runs each make one such stage side by side."""
    is_main: ClassVar[bool] = False
    """It trains the run's own model. With its artifact, no earlier stage is needed."""

    @property
    @abstractmethod
    def key(self) -> str | None:
        """A hash of all that the artifact depends on, or None if no other run could need it."""

    @property
    def size(self) -> int:
        """Of the stages with one name only the first is timed, and the rest are scaled by this."""
        return 1

    def start(self, device: torch.device, *, recompute: bool = False) -> Run | None:
        """The run to train before `finish`, if it takes one."""
        hardware.configure(device, self.config.train.threads or torch.get_num_threads())
        return None

    def advance(self, run: Run) -> None:
        """Trains up to the next moment at which a checkpoint may be taken."""
        run.advance()

    @abstractmethod
    def finish(self, run: Run | None, device: torch.device) -> Artifact: ...

    @abstractmethod
    def hand_on(self, artifact: Artifact) -> RunInputs:
        """The inputs of the next stage."""

    @abstractmethod
    def stand_in(self) -> Artifact:
        """An artifact that costs nothing, with which later stages are checked and timed."""

    @abstractmethod
    def seconds(self, device: torch.device) -> float:
        """How long it would take on this machine, judged from a small part of it."""

    def rehearse(self, device: torch.device) -> None:
        """Does just enough to raise whatever the config would make it raise."""
        run = self.start(device)
        if run and not run.finished:
            run.step()
