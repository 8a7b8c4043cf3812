"""Which rows of a split an arm's winner gets right and the baseline's doesn't, and the reverse."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from despur.conclusions.history import History
from despur.data.tokens import Integers
from despur.storage.predictions import read_predictions
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class Answers:
    right: Integers
    """For each row, how many seeds got it right."""
    predictions: list[Any]
    """Each seed's column."""

    def commonest(self, row: int) -> str:
        said = Counter(str(column[row].as_py()) for column in self.predictions)
        return said.most_common(1)[0][0]


@dataclass(frozen=True)
class Changes:
    """A row is right, or wrong, if it is so with more than half of the seeds that both have."""

    ours: Answers
    theirs: Answers
    seeds: int

    def fixed(self) -> Integers:
        """Those on which the most seeds changed come first."""
        return self._only(self.ours, self.theirs)

    def broken(self) -> Integers:
        return self._only(self.theirs, self.ours)

    def counts(self) -> tuple[int, ...]:
        """Fixed, broken, right in both, wrong in both, and those on which an arm's seeds tie."""
        ours, theirs = (np.sign(2 * side.right - self.seeds) for side in (self.ours, self.theirs))
        alike = (int((ours + theirs == total).sum()) for total in (2, -2))
        return len(self.fixed()), len(self.broken()), *alike, int((ours * theirs == 0).sum())

    def _only(self, right: Answers, wrong: Answers) -> Integers:
        rows = np.flatnonzero((2 * right.right > self.seeds) & (2 * wrong.right < self.seeds))
        return rows[np.argsort((wrong.right - right.right)[rows], kind="stable")]


def changes(store: Store, condition: str, arm: str, split: str) -> Changes | None:
    """None unless both winners have predictions from the same confirm seed."""
    baseline = store.manifest.baseline
    ours, theirs = (_by_seed(store, SearchKey(condition, name), split) for name in (arm, baseline))
    if not (seeds := sorted(ours.keys() & theirs.keys())):
        return None

    def answers(tables: dict[int, Any]) -> Answers:
        right = np.sum([tables[seed]["right"].to_numpy() for seed in seeds], axis=0)
        return Answers(right, [tables[seed]["prediction"] for seed in seeds])

    return Changes(answers(ours), answers(theirs), len(seeds))


def _by_seed(store: Store, search_key: SearchKey, split: str) -> dict[int, Any]:
    history = History(store, search_key)
    if (winner := history.winner()) is None:
        return {}
    tables = {}
    for record in history.records(winner, history.look().seeds):
        table = read_predictions(store.folder.path, record.key)
        if record.status == "ok" and table is not None:
            tables[record.key.seed] = table.filter(pc.field("split") == split)
    return {seed: table for seed, table in tables.items() if len(table)}
