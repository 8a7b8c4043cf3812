"""`results.parquet`: the proposals joined with the records. It can always be rebuilt."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from despur.conclusions.history import History
from despur.config.space import Value, written
from despur.search.selection import Proposal
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey, Store

NAME = "results.parquet"

_RUN = {
    "condition": pa.string(),
    "arm": pa.string(),
    "trial": pa.int64(),
    "config_id": pa.string(),
    "seed": pa.int64(),
    "phase": pa.string(),
    "look": pa.int64(),
    "winner": pa.bool_(),
    "status": pa.string(),
    "error": pa.string(),
    "seconds": pa.float64(),
    "device": pa.string(),
}
_METRIC = {
    "spent_seconds": pa.float64(),
    "split": pa.string(),
    "role": pa.string(),
    "metric": pa.string(),
    "value": pa.float64(),
}


def write_runs_table(store: Store) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(runs_table(store), sink)
    store.folder.write(NAME, bytes(sink.getvalue()), durable=False)


def runs_table(store: Store) -> Any:
    """One row per arm, run, split and metric."""
    job, conditions = store.manifest.job, {c.name: c.values for c in store.manifest.conditions}
    runs: list[dict[str, Any]] = []
    settings = []
    metrics: list[dict[str, Any]] = []
    # For each metric, its run's place in `runs`.
    owners: list[int] = []
    counted: set[RunKey] = set()
    for search_key in store.search_keys():
        for proposal, record, look, winner in _runs(store, search_key):
            rows = _metrics(record)
            # Arms that propose one config share its runs, whose time is spent once.
            if record.key not in counted:
                counted.add(record.key)
                rows[0]["spent_seconds"] = record.seconds - record.shared_seconds
            metrics += rows
            owners += [len(runs)] * len(rows)
            runs.append(
                {
                    "condition": search_key.condition,
                    "arm": search_key.arm,
                    "trial": proposal.trial,
                    "config_id": record.key.config_id,
                    "seed": record.key.seed,
                    "phase": "search" if look is None else "confirm",
                    "look": look,
                    "winner": winner,
                    "status": record.status,
                    "error": record.error,
                    "seconds": record.seconds,
                    "device": record.device,
                }
            )
            varied = job.settings(search_key.arm, proposal.values, job.varied)
            settings.append({**conditions[search_key.condition], **varied})

    places = pa.array(owners, pa.int64())
    table = pa.Table.from_pylist(runs, pa.schema(_RUN)).take(places)
    for name, kind in _METRIC.items():
        table = table.append_column(name, pa.array([row.get(name) for row in metrics], kind))
    for key in [*job.conditions, *job.varied]:
        column = _setting_column([values[key] for values in settings])
        table = table.append_column(key, column.take(places))
    return table


def _runs(
    store: Store, search_key: SearchKey
) -> Iterator[tuple[Proposal, Record, int | None, bool]]:
    """Each run with its look, if it confirms, and whether it is of the current winner."""
    history = History(store, search_key)
    current, winner = history.choice(), history.winner()
    for proposal, key in sorted(history.search_runs(), key=lambda run: run[0].trial):
        if record := store.record(key):
            yield proposal, record, None, proposal == winner
    for choice, proposal, record in history.confirm_records():
        yield proposal, record, choice.look.number, choice == current


def _metrics(record: Record) -> list[dict[str, Any]]:
    """A run without any still has a row."""
    rows: list[dict[str, Any]] = [
        {"split": name, "role": split.role, "metric": metric, "value": value}
        for name, split in record.splits.items()
        for metric, value in split.metrics.items()
    ]
    return rows or [{}]


def _setting_column(values: list[Value]) -> Any:
    if len({isinstance(value, str) for value in values if value is not None}) > 1:
        return pa.array([None if value is None else written(value) for value in values])
    return pa.array(values)
