"""A model's audit as a few tables, for the terminal and for a page."""

import textwrap
from collections.abc import Iterator

from despur.analysis.model_audit.findings import ModelAudit, Reliance
from despur.metrics.definitions import defined
from despur.metrics.metric import is_detail
from despur.reports.tables.formats import TextTable, aligned, printable

_MOST_ROWS = 10
_ON_SHIFTED = {"shortcut": "a shortcut", "evidence": "real evidence", "open": "can't tell"}


def answer(audit: ModelAudit) -> str:
    said = [f"{audit.name} is right on {audit.metrics['accuracy']:.1%} of {audit.rows:,} rows."]
    if audit.groups:
        worst = min(audit.groups, key=lambda group: group.accuracy)
        said.append(f"On its worst group ({worst.name}) that is {worst.accuracy:.1%}.")
    elif audit.weak_spots:
        names = list(dict.fromkeys(spot.name for spot in audit.weak_spots))
        said.append(f"Its errors pile up on rows with: {'; '.join(names[:3])}.")
    else:
        said.append(
            "No word or slice has more than its share of errors, as far as these rows show."
        )
    if used := [_named(one) for one in audit.reliance if one.used]:
        said.append(f"It uses {'; '.join(used)}.")
    return " ".join(said)


def tables(audit: ModelAudit, *, brief: bool = False) -> list[TextTable]:
    found = [_metrics(audit, brief), _groups(audit, brief), _spots(audit, brief), _reliance(audit)]
    return [table for table in found if table.rows]


def next_step(audit: ModelAudit) -> str:
    spots = audit.weak_spots or ()
    if spots and not any(s.column for s in spots) and any(one.used for one in audit.reliance):
        return "To repair it, leave out the words that are real evidence, and run:"
    return "To compare ways to repair it:"


def audit_text(audit: ModelAudit) -> str:
    def lines() -> Iterator[str]:
        yield from _wrapped(answer(audit))
        for table in tables(audit, brief=True):
            cells = [[printable(c[:60]) for c in row] for row in [table.header, *table.rows]]
            yield from ("", printable(table.title))
            yield from (f"  {line}".rstrip() for line in aligned(cells, table.figures))
            yield from (line for note in table.notes for line in _wrapped(note, "  "))
        yield from ("", *(line for note in audit.notes for line in _wrapped(note)))
        yield from (next_step(audit), f"  {printable(audit.command)}")

    return "\n".join(lines())


def _metrics(audit: ModelAudit, brief: bool) -> TextTable:
    names = [name for name in audit.metrics if not is_detail(name)]
    rows = [[n, _percent(audit.metrics[n]), _interval(*audit.intervals[n])] for n in names]
    notes = [] if brief else defined(names)
    return TextTable("Metrics, in %", ["metric", "value", "95% interval"], rows, range(1, 3), notes)


def _groups(audit: ModelAudit, brief: bool) -> TextTable:
    groups = sorted(audit.groups, key=lambda group: group.accuracy)
    rows = [[g.name, f"{g.rows:,}", _percent(g.accuracy), _interval(g.low, g.high)] for g in groups]
    header = [f"{audit.attribute}, label", "rows", "accuracy", "95% interval"]
    return _cut(TextTable("Groups, worst first", header, rows, range(1, 4)), brief)


def _spots(audit: ModelAudit, brief: bool) -> TextTable:
    rows = [
        [s.name, s.label, f"{s.rows:,}", _percent(s.error_rate), _percent(s.usual_rate), _p(s.p)]
        for s in audit.weak_spots or ()
    ]
    header = ["rows with", "and the label", "rows", "% wrong", "% wrong elsewhere", "p"]
    note = (
        "Each was found on one half of the rows. Its figures and its corrected p are of the other."
    )
    return _cut(TextTable("Where errors pile up", header, rows, range(2, 6), [note]), brief)


def _reliance(audit: ModelAudit) -> TextTable:
    judged = any(one.on_shifted for one in audit.reliance)
    header = ["removing", "lowers", "rows", "by points", "% of answers changed", "the model"]
    rows = [
        [
            _named(one),
            one.label,
            f"{one.rows:,}",
            f"{_percent(one.fall)} ({_percent(one.usual_fall)})",
            f"{_percent(one.flips)} ({_percent(one.usual_flips)})",
            "uses it" if one.used else "may not use it",
            *[_ON_SHIFTED.get(one.on_shifted or "", "")] * judged,
        ]
        for one in audit.reliance
    ]
    notes = ["In brackets: the same for other words of like frequency, in the same rows."]
    if not judged:
        notes.append(
            "A word that the model uses may be real evidence. Whether it is a shortcut is for you "
            "to decide, or for a second file in which its link to the label differs (--shifted)."
        )
    header += ["on the shifted file"] * judged
    return TextTable("What the model relies on", header, rows, range(2, 5), notes)


def _cut(table: TextTable, brief: bool) -> TextTable:
    if not brief or (more := len(table.rows) - _MOST_ROWS) <= 0:
        return table
    notes = [*table.notes, f"--html and --format json list {more:,} more."]
    return TextTable(table.title, table.header, table.rows[:_MOST_ROWS], table.figures, notes)


def _named(one: Reliance) -> str:
    if len(one.words) <= 2:
        return " or ".join(map(repr, one.words))
    return f"{one.words[0]!r} and {len(one.words) - 1} more"


def _percent(share: float) -> str:
    return f"{100 * share:z.1f}"


def _interval(low: float, high: float) -> str:
    return f"{_percent(low)} to {_percent(high)}"


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(printable(text), 100, initial_indent=indent, subsequent_indent=indent)
