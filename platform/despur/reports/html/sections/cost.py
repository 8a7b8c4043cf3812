"""The time that the runs took, by arm."""

from collections.abc import Iterable
from statistics import median

from despur.reports.html.parts import Section, Study, Text
from despur.reports.tables.formats import TextTable
from despur.reports.tables.terminal import duration
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey, Store


def section(study: Study) -> Section | None:
    store, rows = study.store, []
    every: dict[RunKey, Record] = {}
    typical: dict[str, float] = {}
    for arm in study.pens:
        search_keys = [search_key for search_key in store.search_keys() if search_key.arm == arm]
        searching = {
            key: record
            for search_key in search_keys
            for _, key in store.search_runs(search_key)
            if (record := store.record(key))
        }
        confirming = {record.key: record for p in search_keys for record in _confirm_runs(store, p)}
        every |= searching | confirming
        ended = (
            [r.seconds for r in own.values() if r.status == "ok"] for own in (confirming, searching)
        )
        if seconds := next(filter(None, ended), None):
            typical[arm] = median(seconds)
        totals = [duration(_spent(own.values())) for own in (searching, confirming)]
        baseline = typical.get(study.comparison.baseline)
        each = [_seconds(typical[arm]) if arm in typical else ""]
        each += [f"{typical[arm] / baseline:.2f}×" if baseline and arm in typical else ""]
        rows.append(
            [arm, f"{len(searching):,}", totals[0], f"{len(confirming):,}", totals[1], *each]
        )
    if not every:
        return None

    devices = sorted({record.device for record in every.values() if record.device})
    total = duration(_spent(every.values()))
    lead = f"{len(every):,} run(s) took {total} in all, on {' and '.join(devices) or 'no device'}."
    header = ["arm", "search runs", "their time", "confirm runs", "their time", "one run"]
    note = (
        "Times are each run's own, with its evaluation, so runs side by side both count. One run "
        "is the median confirm run, or the median search run until there is one. It includes "
        "a training that it shared, which the totals count only once."
    )
    header.append(f"vs {study.comparison.baseline}")
    return Section(
        "cost", "Cost", [Text(lead), TextTable("By arm", header, rows, range(1, 7), [note])]
    )


def _spent(records: Iterable[Record]) -> float:
    return sum(record.seconds - record.shared_seconds for record in records)


def _confirm_runs(store: Store, search_key: SearchKey) -> list[Record]:
    """Of every look."""
    keys = (
        RunKey(choice.winner.config_id, seed)
        for choice in store.choices(search_key)
        for seed in choice.look.seeds
        if choice.winner
    )
    return [record for key in keys if (record := store.record(key))]


def _seconds(seconds: float) -> str:
    """Finely enough to bear out the ratio beside it."""
    return f"{seconds:.1f} s" if seconds < 600 else duration(seconds)
