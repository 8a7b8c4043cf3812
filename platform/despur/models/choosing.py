"""Chooses a first model for some texts: one that can read them, as large as the machine allows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from despur.data.readability import Reading, read_sample
from despur.models import files
from despur.models.freezing import LAYER, Freezing
from despur.models.pretrained import Pretrained

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MOST_UNKNOWN, _MOST_CUT = 0.1, 0.5
_SMALL_RATES, _BASE_RATES = ("2e-5", "1e-4", "2e-4"), ("1e-5", "2e-5", "5e-5")
_QUICK_RATES = ("1e-4", "3e-4", "1e-3")
_SECONDS_FOR_A_MILLION_WEIGHTS = 60


@dataclass(frozen=True)
class Starter:
    name: str
    rates: tuple[str, str, str]
    """The lowest learning rate to try, the first, and the highest."""
    seconds: float
    """Roughly, to train on a million tokens with one CPU core."""
    top_layers: int | None = None
    lora: bool = False
    labels: tuple[str, ...] | None = None
    """For a classifier of the user's own: the file's name for each of its labels."""

    @property
    def about(self) -> str:
        return f"{self.name} with only its top layer trained" if self.top_layers else self.name

    def hours(self, tokens: float) -> float:
        """With all of this machine's cores."""
        return self.seconds * tokens / 1e6 / 3600 / (os.cpu_count() or 1)


@dataclass(frozen=True)
class Family:
    """Models with one vocabulary, from the smallest up."""

    sizes: tuple[Starter, ...]
    positions: int
    about: str = ""


FAMILIES = (
    Family(
        (
            Starter(BERT_TINY, _QUICK_RATES, 45),
            Starter(MINI_LM, _QUICK_RATES, 55, top_layers=1),
            Starter(MINI_LM, _SMALL_RATES, 800),
            Starter("google-bert/bert-base-uncased", _BASE_RATES, 5000),
        ),
        512,
    ),
    Family(
        (
            Starter(MULTILINGUAL, _SMALL_RATES, 1600),
            Starter("FacebookAI/xlm-roberta-base", _BASE_RATES, 5000),
        ),
        512,
        "English models can't read these texts, or would cut most of them.",
    ),
    Family(
        (Starter("answerdotai/ModernBERT-base", ("1e-5", "5e-5", "1e-4"), 7000),),
        8192,
        "Smaller models can't read these texts, or would cut most of them.",
    ),
)


@dataclass(frozen=True)
class Fit:
    """How a family reads some texts."""

    family: Family
    max_length: int | None
    cut: float = 0
    """The share of a split's rows that `max_length` cuts, at most."""
    tokens: float = 64
    """In a training row, on average."""


def choose_family(splits: Sequence[Sequence[Sequence[str]]]) -> Fit:
    """For each split's text columns, train's first. Only tokenizers are downloaded."""
    for family in FAMILIES:
        name = family.sizes[0].name
        tokenizer = files.load_tokenizer(files.download(name, weights=False), name)
        readings = [read_sample(tokenizer, texts) for texts in splits]
        length = min(family.positions, max(reading.fitting_length() for reading in readings))
        cut = max(reading.share_cut(length) for reading in readings)
        if cut <= _MOST_CUT and all(map(_reads_well, readings)):
            break
    if len(splits[0]) == 2:
        # Frozen layers have never compared two texts, and one layer can't learn that alone.
        family = replace(family, sizes=tuple(size for size in family.sizes if not size.top_layers))
    return Fit(family, length, cut, float(np.minimum(readings[0].lengths, length).mean()))


def family_of_classifier(name: str, pretrained: Pretrained, labels: Sequence[str]) -> Family:
    """The ways to go on training a user's classifier, from the cheapest up."""
    sizes = [array.size for key, array in pretrained.weights.items() if LAYER.search(key)]
    seconds = _SECONDS_FOR_A_MILLION_WEIGHTS * sum(sizes) / 1e6
    whole = Starter(name, _BASE_RATES, seconds, labels=tuple(labels))
    if pretrained.is_decoder:
        whole = replace(whole, rates=_QUICK_RATES, lora=True)
    layers = Freezing(pretrained).layers
    top = replace(whole, rates=_SMALL_RATES, seconds=seconds / layers, top_layers=1, lora=False)
    return Family((top, whole) if layers > 1 else (whole,), pretrained.positions or 512)


def choose_size(family: Family, tokens: float, hours: float, *, gpu: bool) -> tuple[Starter, str]:
    """The largest model that trains on so many tokens in so many hours, and the reason."""
    if gpu:
        return family.sizes[-1], f"{family.about} This machine has a GPU.".lstrip()
    fitting = [starter for starter in family.sizes if starter.hours(tokens) <= hours]
    chosen, *larger = family.sizes[max(0, len(fitting) - 1) :]
    costs = [
        f"With it the study takes roughly {rough_time(chosen.hours(tokens))} on this machine's CPU."
    ]
    costs += [f"{other.about} would take {rough_time(other.hours(tokens))}." for other in larger]
    if larger:
        costs.append("`despur init --hours` allows for one of those.")
    return chosen, " ".join([family.about, *costs]).lstrip()


def rough_time(hours: float) -> str:
    count, unit = (60 * hours, "min") if hours < 1.5 else (hours, "h")
    return f"{max(1.0, float(f'{count:.2g}')):,g} {unit}"


def _reads_well(reading: Reading) -> bool:
    return reading.is_readable and bool(reading.unknown.mean() <= _MOST_UNKNOWN)
