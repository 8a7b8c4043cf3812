"""Mends a study before it goes on, and says when to give up on a run or on the whole study."""

import re
from collections import Counter

from despur.conclusions.history import History
from despur.errors import StudyError, how_many
from despur.runner.events import Lost
from despur.storage.folder import CHECKPOINTS
from despur.storage.records import Record, RunKey
from despur.storage.store import Store, checkpoint_path

_MAX_LOSSES = 5
# A run could be what takes its node down, so even those losses have an end.
_MAX_NODE_LOSSES = 50


def mend(store: Store, *, retry_failed: bool) -> list[str]:
    """Sets damaged files aside, so that they are made again. Returns what the user should know."""
    folder, notes = store.folder, []
    records = [record for key in store.recorded() if (record := store.record(key))]
    # Damage shows only when a file is read.
    for search_key in store.search_keys():
        History(store, search_key).search_runs()
        store.choices(search_key)
        History(store, search_key).confirm_seeds()
    for name in dict.fromkeys(store.damaged):
        notes.append(
            f"{name} is damaged, and will be made again. It is now {folder.set_aside(name)}."
        )
    store.damaged.clear()

    failed = [record.key for record in records if record.status == "failed"]
    if failed and retry_failed:
        for key in failed:
            store.withdraw(key)
        notes.append(f"{how_many(len(failed), 'failed run')} will be tried again.")

    left = {path.name for path in (folder.path / CHECKPOINTS).glob("*")}
    for record in records:
        if checkpoint_path(record.key).name in left:
            folder.remove(checkpoint_path(record.key))
    return notes


class WorkerLosses:
    """Counts the workers that each run has lost since it last saved any progress."""

    def __init__(self) -> None:
        self._alone: Counter[RunKey] = Counter()
        self._with_node: Counter[RunKey] = Counter()

    def add(self, key: RunKey, loss: Lost) -> None:
        (self._with_node if loss.with_node else self._alone)[key] += 1

    def count(self, key: RunKey) -> int:
        return self._alone[key] + self._with_node[key]

    def too_many(self, key: RunKey) -> bool:
        return self._alone[key] >= _MAX_LOSSES or self._with_node[key] >= _MAX_NODE_LOSSES

    def forget(self, key: RunKey) -> None:
        self._alone.pop(key, None)
        self._with_node.pop(key, None)


class FailureWatch:
    """Stops a study whose every run fails alike."""

    def __init__(self, store: Store) -> None:
        # More than one config's seeds, so that a single bad config doesn't stop the study.
        self._limit = max(3, len(store.manifest.seeds) + 1)
        self._causes: set[str] = set()
        self._count = 0
        for key in store.recorded():
            if record := store.record(key):
                self._add(record)

    def observe(self, record: Record) -> None:
        self._add(record)
        if record.status == "failed" and len(self._causes) == 1 and self._count >= self._limit:
            raise StudyError(
                f"the study stopped, since its first {self._count} runs all failed alike: "
                f"{record.error}\nOnce that is mended, run it again with --retry-failed."
            )

    def _add(self, record: Record) -> None:
        self._count += 1
        if len(self._causes) < 2:
            # Sizes and ids differ between two reports of one fault.
            self._causes.add(re.sub(r"\w*\d\w*", "", (record.error or "")[:120]))
