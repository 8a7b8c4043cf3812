"""The settings of a term that uses a second, smaller pretrained encoder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from despur.models.choosing import BERT_TINY
from despur.models.pretrained import ModelSettings
from despur.settings import Settings, setting


class WeakLearner(NamedTuple):
    encoder: str
    layers: int | None


@dataclass(frozen=True, kw_only=True)
class WeakLearnerSettings(Settings):
    encoder: str = setting(
        BERT_TINY, "The smaller model: a hub name, or a folder.", scope="content"
    )
    layers: int | None = setting(
        None, "Its lowest layers to keep; by default, at most half the main model's.", ge=1
    )

    @property
    def weak_learner(self) -> WeakLearner | None:
        """None if, as it is set, the term doesn't use the encoder."""
        return WeakLearner(self.encoder, self.layers)


def weak_learner_of(settings: Settings) -> WeakLearner | None:
    return settings.weak_learner if isinstance(settings, WeakLearnerSettings) else None


def anchored(settings: Settings, folder: Path) -> Settings:
    """Any term's settings with their paths made absolute, given the job file's folder."""
    if not isinstance(settings, WeakLearnerSettings):
        return settings
    return replace(settings, encoder=ModelSettings(name=settings.encoder).anchored(folder).name)
