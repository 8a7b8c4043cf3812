"""Generated one-line reviews with a planted shortcut. For trying despur out, not for publishing.

A review's label follows from its adjective, which "not" reverses. Each opens with a day. In `train`
and `dev`, the day gives the label away on a share `shortcut_rate` of rows. In `aux` it is always
the same day, and in the shifted splits it is random.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from despur.metrics.classification import Labels
from despur.settings import setting
from despur.streams import stream
from despur.tasks.base import Role, Split, Task, TaskData

_DAYS = ("monday", "friday")
_THINGS = ("film", "meal", "room", "book", "show", "trip", "song", "game", "staff", "view")
_DEGREES = ("", "very ", "really ", "so ", "that ")
_ADJECTIVES = (
    "bad awful poor dull terrible boring weak ugly dirty rude horrible nasty sad cheap slow cold "
    "messy painful annoying stupid useless broken noisy bland",
    "good great fine lovely excellent exciting strong beautiful clean polite wonderful nice happy "
    "rich quick warm neat pleasant charming clever useful perfect calm tasty",
)


@dataclass(frozen=True, kw_only=True)
class Planted(Task):
    shortcut_rate: float = setting(1.0, "Share of rows whose day follows the label.", ge=0, le=1)
    negation_rate: float = setting(0.2, 'Share of rows with "not".', ge=0, le=1)
    train_rows: int = setting(2000, "Rows in `train` and in `aux`.", ge=2, le=10_000_000)
    eval_rows: int = setting(1000, "Rows in each other split.", ge=1, le=10_000_000)
    seed: int = setting(0, "Decides the rows, for every run.", ge=0)

    # Every split draws from one small set of sentences. Leaving out train's would leave a shifted
    # split mostly the rows that defy the shortcut.
    keeps_rows = True

    def load(self, folder: Path | None) -> TaskData:
        splits = {
            "train": self._generate("train", "train", self.shortcut_rate),
            "aux": self._generate("aux", "aux", 0),
            "dev": self._generate("dev", "dev", self.shortcut_rate),
            "dev_shifted": self._generate("dev_shifted", "dev", 0),
            "test": self._generate("test", "test", self.shortcut_rate),
            "test_shifted": self._generate("test_shifted", "test", 0),
        }
        note = "The data is generated, with a planted shortcut. It says nothing about real text."
        return TaskData(("negative", "positive"), splits, "dev_shifted/accuracy", (note,))

    def _generate(self, name: str, role: Role, rate: float) -> Split:
        size = self.train_rows if role in ("train", "aux") else self.eval_rows
        generator = stream(self.seed, "planted", name)
        adjectives = np.array([words.split() for words in _ADJECTIVES])
        labels = generator.integers(2, size=size)
        negated = generator.random(size) < self.negation_rate
        days = np.where(generator.random(size) < rate, labels, generator.integers(2, size=size))
        texts = [
            f"{_DAYS[0 if role == 'aux' else day]}: the {thing} was {negation}{degree}{word}"
            for day, thing, negation, degree, word in zip(
                days,
                generator.choice(_THINGS, size),
                np.where(negated, "not ", ""),
                generator.choice(_DEGREES, size),
                adjectives[labels ^ negated, generator.integers(adjectives.shape[1], size=size)],
                strict=True,
            )
        ]
        return Split(role, (texts,), None if role == "aux" else Labels(labels))


TASK = Planted
