"""Coreference: the answers are spans of a document. The head and its loss are in models/coref/."""

from dataclasses import asdict, dataclass
from typing import Any

from despur.settings import Settings, setting
from despur.targets.base import Target

HEAD_SETTINGS, HEAD_WEIGHTS = "coreference.json", "coreference.safetensors"
"""The head's files in an exported model's folder."""


@dataclass(frozen=True, kw_only=True)
class HeadSettings(Settings):
    max_width: int = setting(30, "Words in the longest candidate mention.", ge=1, le=200)
    spans_per_word: float = setting(0.4, "Candidates that pruning keeps.", gt=0, le=5)
    antecedents: int = setting(50, "Antecedents that each keeps for the fine score.", ge=1, le=1000)
    hidden: int = setting(256, "Hidden features of the two scorers.", ge=1, le=16_384)
    dropout: float = setting(0.1, "On the encoder's states.", ge=0, lt=1)
    mention_loss: float = setting(1.0, "Weight of a loss on the mention scores themselves.", ge=0)
    word_features: bool = setting(True, "Use capitals, kinds of pronoun and matching words.")


@dataclass(frozen=True, kw_only=True)
class SpanRanking(HeadSettings):
    singletons: bool = setting(False, "Whether a mention without a link is predicted.")


@dataclass(frozen=True)
class Spans(Target):
    head: SpanRanking

    classes = ()
    whole_rows = False

    @property
    def outputs(self) -> tuple[str, ...]:
        return ()

    def identity(self) -> dict[str, Any]:
        return asdict(self.head)
