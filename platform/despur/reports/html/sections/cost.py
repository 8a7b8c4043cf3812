"""The time that the runs took, by arm."""

from collections.abc import Iterable
from statistics import median

from despur.conclusions.history import History
from despur.errors import how_many
from despur.reports.html.parts import Section, Study, Text
from despur.reports.tables.formats import TextTable
from despur.reports.tables.status import duration
from despur.storage.records import Record, RunKey
from despur.storage.store import Store

Runs = dict[RunKey, Record]

_NOTE = (
    "Times are each run's own, with its evaluation, so runs side by side both count. One run is "
    "the median confirm run, or the median search run until there is one. It includes a training "
    "that it shared, which the totals count only once."
)


def section(study: Study) -> Section | None:
    by_arm = {arm: _runs(study.store, arm) for arm in study.pens}
    every = {key: run for phases in by_arm.values() for runs in phases for key, run in runs.items()}
    if not every:
        return None
    baseline, rows = _typical_seconds(*by_arm[study.comparison.baseline]), []
    for arm, phases in by_arm.items():
        row, typical = [arm], _typical_seconds(*phases)
        for runs in phases:
            row += [f"{len(runs):,}", duration(_spent(runs.values()))]
        row.append("" if typical is None else _seconds(typical))
        row.append(f"{typical / baseline:.2f}×" if baseline and typical is not None else "")
        rows.append(row)

    devices = sorted({record.device for record in every.values() if record.device})
    total = duration(_spent(every.values()))
    count = how_many(len(every), "run")
    lead = f"{count} took {total} in all, on {' and '.join(devices) or 'no device'}."
    header = ["arm", "search runs", "their time", "confirm runs", "their time", "one run"]
    header.append(f"vs {study.comparison.baseline}")
    table = TextTable("By arm", header, rows, range(1, 7), [_NOTE])
    return Section("cost", "Cost", [Text(lead), table])


def _runs(store: Store, arm: str) -> tuple[Runs, Runs]:
    """Its search runs and its confirm runs, in all conditions."""
    histories = [History(store, key) for key in store.search_keys() if key.arm == arm]
    keys = (key for history in histories for _, key in history.search_runs())
    searching = {key: record for key in keys if (record := store.record(key))}
    return searching, {r.key: r for history in histories for _, _, r in history.confirm_records()}


def _typical_seconds(searching: Runs, confirming: Runs) -> float | None:
    for runs in (confirming, searching):
        if seconds := [record.seconds for record in runs.values() if record.status == "ok"]:
            return median(seconds)
    return None


def _spent(records: Iterable[Record]) -> float:
    return sum(record.seconds - record.shared_seconds for record in records)


def _seconds(seconds: float) -> str:
    """Finely enough to bear out the ratio beside it."""
    return f"{seconds:.1f} s" if seconds < 600 else duration(seconds)
