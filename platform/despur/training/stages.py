"""A run is a list of stages, such as a pass through frozen layers, a teacher and its own training.

Each stage makes an artifact, and hands it on in the inputs of the next. An artifact is cached under
its stage's key, so runs that differ only in a later stage share it. The first run that needs a key
makes the artifact, and the others wait.

A term that needs only a helper model's logits on `train` needs no new stage: it returns a `Recipe`
from `Term.recipes`, as terms/jtt.py does. Otherwise follow tests/runner/test_new_stage.py:
1. Write training/NAME.py, with a subclass of `Stage`. Leave the seed out of its `key` unless it
   changes the artifact, so that all seeds share it. training/timing.py helps with `seconds`.
2. Add a `Need` in terms/base.py, and declare it in the term's `needs`. Have `stages_of`, in
   runner/stages.py, list the stage before training if the config has that need.
3. The term finds the artifact in `context.artifacts`, under the stage's name. The default `hand_on`
   puts it there, so don't override that.

A stage loads no model itself. The run's encoder is `inputs.pretrained`. For another, derive the
term's settings from `WeakLearnerSettings`. `inputs.weak_encoders` then holds that encoder's lowest
`layers`, without its head, and `train` in its tokens.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar

import torch

from despur.models import hardware
from despur.training.config import Config
from despur.training.inputs import Artifact, RunInputs
from despur.training.loop import Run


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

    def hand_on(self, artifact: Artifact) -> RunInputs:
        """The inputs of the next stage."""
        return replace(self.inputs, artifacts={**self.inputs.artifacts, self.name: artifact})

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
