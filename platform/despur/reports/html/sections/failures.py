"""The runs that failed or diverged, by cause."""

from despur.errors import how_many
from despur.reports.html.parts import Notes, Section, Study, Text
from despur.reports.tables.formats import TextTable

_MOST = 40


def section(study: Study) -> Section:
    failures = sorted(study.study_status.failures, key=lambda f: (f.status != "failed", -f.runs))
    damaged = Notes([f"{name} is damaged." for name in dict.fromkeys(study.store.damaged)])
    if not failures:
        return Section("failures", "Failures", [Text("No run has failed or diverged."), damaged])
    rows = [[f.where, f.status, f"{f.runs:,}", f.cause] for f in failures[:_MOST]]
    notes = ["A config with a failed or diverged search run cannot win."]
    if not study.shows_examples:
        notes.append("`despur status STUDY` has each failure's whole message.")
    if len(failures) > _MOST:
        notes.append(f"results.parquet has {len(failures) - _MOST} more causes.")
    title = f"{how_many(sum(failure.runs for failure in failures), 'run')} ended badly"
    table = TextTable(title, ["arm", "status", "runs", "cause"], rows, range(2, 3), notes)
    return Section("failures", "Failures", [table, damaged])
