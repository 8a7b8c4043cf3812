"""SNLI with a token that leaks the label in training, and nowhere else.

The training file is halved into `train` and `aux`. A digit goes before each hypothesis. In `train`
it is the true label with probability `leak_rate`, and a uniformly random label otherwise, so that
following it alone scores (2p + 1) / 3. In `aux`, `dev` and `test` it is always 0. In `dev_random`
and `test_random` it is random, which catches a model that only learnt to ignore 0.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from despur.data.tokens import Integers
from despur.errors import InputError
from despur.settings import setting
from despur.streams import stream
from despur.tasks.base import Role
from despur.tasks.public.benchmark import Benchmark, Makers
from despur.tasks.public.nli import LABELS, snli
from despur.tasks.public.pairs import FileSplit, Pairs
from despur.tasks.public.sources import SourceReader

_HELD_OUT = {"dev": snli("dev", "validation"), "test": snli("test", "test")}


@dataclass(frozen=True, kw_only=True)
class SnliLeak(Benchmark):
    leak_rate: float = setting(0.9, "Share of `train` rows whose digit is the label.", ge=0, le=1)
    train_rows: int | None = setting(None, "At most this many rows in `train` and in `aux`.", ge=2)
    eval_rows: int | None = setting(None, "At most this many rows in each other split.", ge=1)
    seed: int = setting(0, "Decides the halves, the samples and the digits, for every run.", ge=0)

    selects = ("dev/accuracy",)

    def labels(self) -> tuple[str, ...]:
        return LABELS

    def splits(self, reader: SourceReader) -> Makers:
        halves = cache(lambda: self._halves(reader.read(snli("train", "train"))))
        return {
            "train": lambda: self._leaked(halves()[0]).split("train"),
            "aux": lambda: _marked(halves()[1]).split("aux"),
            "dev": lambda: self._held_out(reader, "dev", random=False),
            "dev_random": lambda: self._held_out(reader, "dev", random=True),
            "test": lambda: self._held_out(reader, "test", random=False),
            "test_random": lambda: self._held_out(reader, "test", random=True),
        }

    def _halves(self, whole: Pairs) -> list[Pairs]:
        if len(whole) < 4:
            raise InputError(f"SNLI's training file has {len(whole)} rows, too few to halve")
        order = stream(self.seed, "halves").permutation(len(whole))
        return [whole.take(half[: self.train_rows]) for half in np.array_split(order, 2)]

    def _leaked(self, train: Pairs) -> Pairs:
        # The same draws serve every rate, so a higher rate leaks on a superset of the rows.
        leaks = stream(self.seed, "leak").random(len(train)) < self.leak_rate
        return _marked(train, np.where(leaks, train.labels, self._random_digits(train, "train")))

    def _held_out(self, reader: SourceReader, role: Role, *, random: bool) -> FileSplit:
        pairs = reader.read(_HELD_OUT[role]).sample(self.eval_rows, self.seed, role)
        return _marked(pairs, self._random_digits(pairs, role) if random else None).split(role)

    def _random_digits(self, pairs: Pairs, name: str) -> Integers:
        return stream(self.seed, "digits", name).integers(len(LABELS), size=len(pairs))


def _marked(pairs: Pairs, digits: Integers | None = None) -> Pairs:
    """With each row's digit, or else with 0."""
    marks = [0] * len(pairs) if digits is None else digits.tolist()
    marked = [f"{mark} {text}" for mark, text in zip(marks, pairs.hypotheses, strict=True)]
    return replace(pairs, hypotheses=marked)


TASK = SnliLeak
