"""The time that the runs took, by arm."""

from collections.abc import Iterable
from statistics import median

from despur.conclusions.history import History
from despur.reports.html.parts import Section, Study, Text
from despur.reports.tables.formats import TextTable
from despur.reports.tables.terminal import duration
from despur.storage.records import Record, RunKey


def section(study: Study) -> Section | None:
    store, rows = study.store, []
    every: dict[RunKey, Record] = {}
    typical: dict[str, float] = {}
    for arm in study.pens:
        histories = [History(store, key) for key in store.search_keys() if key.arm == arm]
        searching = {
            key: record
            for history in histories
            for _, key in history.search_runs()
            if (record := store.record(key))
        }
        confirming = {r.key: r for history in histories for _, _, r in history.confirm_records()}
        every |= searching | confirming
        ended = (
            [r.seconds for r in runs.values() if r.status == "ok"]
            for runs in (confirming, searching)
        )
        if seconds := next(filter(None, ended), None):
            typical[arm] = median(seconds)
        totals = [duration(_spent(runs.values())) for runs in (searching, confirming)]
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


def _seconds(seconds: float) -> str:
    """Finely enough to bear out the ratio beside it."""
    return f"{seconds:.1f} s" if seconds < 600 else duration(seconds)
