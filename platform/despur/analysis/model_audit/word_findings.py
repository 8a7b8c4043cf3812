"""What listed words do to a model. An audit's JSON has these under `model`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

WORD_METRICS = ("flip_rate", "probability_shift")


@dataclass(frozen=True)
class Sway:
    """A label's mean probability on the few sentences that every word was put into."""

    label: str
    without: float
    with_word: float
    with_word_interval: tuple[float, float]
    """As wide as that of its difference from `with_neutral`, sentence by sentence."""
    with_neutral: float
    p: float
    """Corrected for all the words, lists and labels that were tried."""
    stands_out: bool

    @property
    def excess(self) -> float:
        return self.with_word - self.with_neutral


@dataclass(frozen=True)
class Flips:
    """What inserting a word does to the file's rows, estimated from `rows` of them."""

    rows: int
    flip_rate: float
    flip_rate_interval: tuple[float, float]
    probability_shift: float
    probability_shift_interval: tuple[float, float]


@dataclass(frozen=True)
class WordFinding:
    word: str | None
    """None for a list's neutral words together."""
    word_list: str
    sway: Sway
    flips: Flips

    def document(self) -> dict[str, Any]:
        word = {} if self.word is None else {"word": self.word}
        return word | asdict(self.flips) | {"word_list": self.word_list} | asdict(self.sway)


@dataclass(frozen=True)
class Example:
    word: str
    row: int
    texts: Sequence[str]
    """With the word inserted."""
    label: str
    before: float
    after: float


@dataclass(frozen=True)
class WordAudit:
    words: Sequence[WordFinding]
    """The strongest first."""
    neutral: dict[str, WordFinding]
    """By list."""
    overall: Flips
    """Of a listed word that is drawn at random."""
    sentences: int
    threshold: float | None
    examples: Sequence[Example]

    @property
    def standing_out(self) -> list[WordFinding]:
        """By their effect on the sentences that all were tried in, which ranks them most surely."""
        findings = [finding for finding in self.words if finding.sway.stands_out]
        return sorted(findings, key=lambda finding: -abs(finding.sway.excess))

    def metrics(self) -> dict[str, float]:
        return {name: getattr(self.overall, name) for name in WORD_METRICS}

    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: getattr(self.overall, f"{name}_interval") for name in WORD_METRICS}

    def document(self) -> dict[str, Any]:
        """It holds no row's text."""
        return {
            "words": [finding.document() for finding in self.words],
            "neutral_words": [finding.document() for finding in self.neutral.values()],
        }
