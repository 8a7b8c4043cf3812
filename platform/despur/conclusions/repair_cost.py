"""What one run's model decides otherwise than the untouched one, and whether that is too much."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from despur.errors import StudyError
from despur.metrics.measures import Mask
from despur.stats.intervals import wilson
from despur.storage.predictions import predictions_path, read_predictions, read_rows, rows_path
from despur.storage.records import RunKey
from despur.storage.store import Store
from despur.text.edits import has_word

_FEWEST_ROWS = 10
_MOST_LOST = 0.2
"""Of one class's rows. Where flags are rare, losing all of them costs little agreement."""


@dataclass(frozen=True)
class Changes:
    """The two models' classes for the rows of some splits."""

    before_n: np.ndarray
    after_n: np.ndarray
    labels_n: np.ndarray
    """Empty strings, without labels."""
    unlisted_n: Mask
    positive: str | None

    @classmethod
    def read(
        cls,
        store: Store,
        untouched: RunKey,
        run: RunKey,
        splits: Sequence[str],
        words: Sequence[str],
        positive: str | None,
    ) -> Self:
        (condition,), rows = store.manifest.conditions, []
        for split in splits:
            fingerprint = condition.splits[split].fingerprint
            table = read_rows(store.folder.path, fingerprint)
            rows += _rows_of(table, store.folder.path / rows_path(fingerprint))
        texts = [(row["text"], row["text_pair"] or "") for row in rows]
        return cls(
            _classes(store, untouched, splits),
            _classes(store, run, splits),
            np.array([row["answer"] for row in rows]),
            np.array([not (words and has_word(words, text)) for text in texts]),
            positive,
        )

    def excess(self, max_cost: float) -> str | None:
        """Why a repair of words costs too much. Only rows without a listed word count."""
        changed_n = self.before_n != self.after_n
        for name, rows_n in self._classes_to_keep().items():
            count = int(rows_n.sum())
            if count < _FEWEST_ROWS:
                return (
                    f"can't be shown to keep the class {name}, which the old model gives only "
                    f"{count} of the held-out rows without a listed word. Add rows of that class, "
                    "and start a new study with another --out"
                )
            lost = np.sum(rows_n & changed_n & (self.after_n != self.labels_n))
            if lost > _MOST_LOST * count:
                return f"loses {lost:,} of the {count:,} rows of {name} without a listed word"
        changed = float(changed_n[self.unlisted_n].mean())
        if 100 * wilson(changed, self.unlisted_n.sum())[0] > max_cost:
            return f"changes {changed:.1%} of the other decisions, and {max_cost:g}% are allowed"
        return None

    def sentences(self, split: str) -> Iterator[str]:
        rows, positive = f"{len(self.before_n):,} {split} rows", self.positive
        has_labels = (self.labels_n != "").any()
        if positive is None:
            yield f"Of {rows}, {np.sum(self.before_n != self.after_n):,} change their class."
        else:
            was_n, is_n = self.before_n == positive, self.after_n == positive
            lost_n, gained_n = was_n & ~is_n, is_n & ~was_n
            yield (
                f"Of {rows}, the old model flags {was_n.sum():,} as {positive}. The new one no "
                f"longer flags {lost_n.sum():,} of those, and newly flags {gained_n.sum():,}."
            )
            if has_labels and lost_n.any():
                real = np.sum(self.labels_n[lost_n] == positive)
                lost = lost_n.sum()
                yield f"By your labels, {real:,} of the {lost:,} should have stayed flagged."
        if not has_labels:
            yield (
                "Without labels, nobody can tell which of these changes are right. A listed word "
                "can be what makes a text deserve its label, so check some labelled rows that have "
                "one."
            )

    def _classes_to_keep(self) -> dict[str, Mask]:
        """Flags must be there to be kept. Among three or more classes, the rare are left out."""
        if self.positive is not None:
            is_flagged_n = self.before_n == self.positive
            return {
                self.positive: self.unlisted_n & is_flagged_n,
                f"not {self.positive}": self.unlisted_n & ~is_flagged_n,
            }
        names, counts = np.unique(self.before_n[self.unlisted_n], return_counts=True)
        if len(names) > 2:
            names = names[counts >= _FEWEST_ROWS]
        return {str(name): self.unlisted_n & (self.before_n == name) for name in names}


def _classes(store: Store, run: RunKey, splits: Sequence[str]) -> np.ndarray:
    study = store.folder.path
    rows = _rows_of(read_predictions(study, run), study / predictions_path(run))
    return np.array([row["prediction"] for name in splits for row in rows if row["split"] == name])


def _rows_of(table: Any, path: Path) -> list[dict[str, Any]]:
    if table is None:
        raise StudyError(
            f"{path} is missing or damaged, so the repair's cost can't be checked. Restore it, or "
            "start a new study with another --out"
        )
    return list(table.to_pylist())
