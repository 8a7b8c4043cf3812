"""`results.parquet`: the proposals joined with the records. It can always be rebuilt."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from despur.conclusions.history import History
from despur.config.space import Value, written
from despur.search.selection import Proposal
from despur.storage.records import Record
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
_METRIC = {"split": pa.string(), "role": pa.string(), "metric": pa.string(), "value": pa.float64()}


def write_runs_table(store: Store) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(runs_table(store), sink)
    store.folder.write(NAME, bytes(sink.getvalue()), durable=False)


def runs_table(store: Store) -> Any:
    """One row per arm, run, split and metric."""
    manifest = store.manifest
    conditions = {condition.name: condition.values for condition in manifest.conditions}
    runs: list[tuple[Any, ...]] = []
    settings, metrics, owners = [], [], []
    for search_key in store.search_keys():
        for proposal, record, look, winner in _runs(store, search_key):
            own: list[tuple[Any, ...]] = [
                (name, split.role, metric, value)
                for name, split in record.splits.items()
                for metric, value in split.metrics.items()
            ]
            metrics += own or [(None,) * len(_METRIC)]
            owners += [len(runs)] * max(1, len(own))
            phase = "search" if look is None else "confirm"
            about = (record.status, record.error, record.seconds, record.device)
            runs.append((*search_key, proposal.trial, *record.key, phase, look, winner, *about))
            varied = manifest.job.settings(search_key.arm, proposal.values, manifest.job.varied)
            settings.append({**conditions[search_key.condition], **varied})

    owner = pa.array(owners, pa.int64())
    columns = {name: column.take(owner) for name, column in _columns(runs, _RUN).items()}
    columns |= _columns(metrics, _METRIC)
    for key in [*manifest.conditions[0].values, *manifest.job.varied]:
        columns[key] = _setting_column([values[key] for values in settings]).take(owner)
    return pa.table(columns)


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


def _columns(rows: Sequence[tuple[Any, ...]], kinds: dict[str, Any]) -> dict[str, Any]:
    return {
        name: pa.array([row[i] for row in rows], kind)
        for i, (name, kind) in enumerate(kinds.items())
    }


def _setting_column(values: list[Value]) -> Any:
    if len({isinstance(value, str) for value in values if value is not None}) > 1:
        return pa.array([None if value is None else written(value) for value in values])
    return pa.array(values)
