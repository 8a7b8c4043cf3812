"""Chooses a first model for some texts: the smallest that can read them and holds most whole."""

from collections.abc import Sequence
from dataclasses import dataclass

from despur.data.readability import Reading, read_sample
from despur.models import files

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MOST_UNKNOWN, _MOST_CUT = 0.1, 0.5


@dataclass(frozen=True)
class Starter:
    name: str
    positions: int
    rates: tuple[str, str, str]
    """The lowest learning rate to try, the first, and the highest."""
    about: str


STARTERS = (
    Starter(BERT_TINY, 512, ("1e-4", "3e-4", "1e-3"), "BERT-tiny trains on a laptop."),
    Starter(
        MULTILINGUAL,
        512,
        ("2e-5", "1e-4", "2e-4"),
        "BERT-tiny can't read these texts, or would cut most of them. This MiniLM is multilingual.",
    ),
    Starter(
        "answerdotai/ModernBERT-base",
        8192,
        ("1e-5", "5e-5", "1e-4"),
        "The smaller models can't read these texts, or would cut most of them. ModernBERT reads "
        "any script and 8,192 tokens, but needs a GPU.",
    ),
)


def choose_model(splits: Sequence[Sequence[Sequence[str]]]) -> tuple[Starter, int, float]:
    """For each split's text columns: a model, a `max_length`, and the most that this cuts of one.

    Only tokenizers are downloaded.
    """
    for starter in STARTERS:
        folder = files.download(starter.name, weights=False)
        tokenizer = files.load_tokenizer(folder, starter.name)
        readings = [read_sample(tokenizer, texts) for texts in splits]
        length = min(starter.positions, max(found.fitting_length() for found in readings))
        cut = max(found.share_cut(length) for found in readings)
        if cut <= _MOST_CUT and all(map(_reads_well, readings)):
            break
    return starter, length, cut


def _reads_well(found: Reading) -> bool:
    return found.is_readable and bool(found.unknown.mean() <= _MOST_UNKNOWN)
