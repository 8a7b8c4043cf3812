"""A model's audit as a few tables, for the terminal and for a page."""

from dataclasses import replace

from despur.analysis.model_audit.findings import (
    Against,
    Difference,
    ModelAudit,
    Reliance,
    ScoredGroup,
)
from despur.conclusions.groups import too_few
from despur.conclusions.wording import listed, percent
from despur.metrics.measures import OF_GROUPS, withheld
from despur.metrics.metric import Metric, is_detail
from despur.metrics.names import defined
from despur.reports.tables import word_audit
from despur.reports.tables.estimates import p_value, span
from despur.reports.tables.formats import TextTable

_MOST_ROWS = 10
_SHARE = Metric("share", "higher")
_ON_SHIFTED = {"shortcut": "a shortcut", "evidence": "real evidence", "open": "can't tell"}


def answer(audit: ModelAudit) -> str:
    if audit.words is None:
        return _on_labels(audit)
    if (against := audit.against) and against.words:
        said = word_audit.compared(audit.words, against.words)
        return " ".join([*said, _on_the_older(against)])
    said = word_audit.sentences(audit.words)
    if "accuracy" in audit.metrics:
        said[2:] = [f"It is right on {audit.metrics['accuracy']:.1%} of {audit.rows:,} rows."]
    elif not audit.words.standing_out:
        said.append("Words that weren't tried may still sway it.")
    return " ".join(said)


def _old_and_new(audit: ModelAudit, against: Against) -> list[str]:
    """Accuracy on all rows, and in the group where it changed most."""
    now, before = audit.metrics["accuracy"], against.differences["accuracy"].before
    said = [
        f"{audit.name} is right on {now:.1%} of {audit.rows:,} rows, against {before:.1%} before."
    ]
    groups = [scored.group for scored in audit.groups]
    if counted := [group for group in groups if group.counts]:
        group = max(counted, key=lambda one: abs(against.differences[one.metric].difference))
        now, before = audit.metrics[group.metric], against.differences[group.metric].before
        if now != before:
            said.append(
                f"On the {group.description}, it goes from {percent(before)} to {percent(now)}."
            )
    if missing := [group for group in groups if group.is_missing]:
        said.append(f"Its worst group can't be known, since the file has {too_few(missing)}.")
    return said


def _on_the_older(against: Against) -> str:
    said = f"It decides {against.changed:.1%} of the rows otherwise than {against.name}."
    if harmed := [group.description for group in against.worse if group.is_harmed]:
        said += f" Its accuracy fell on {listed(harmed)}."
    return said


def _on_labels(audit: ModelAudit) -> str:
    if "accuracy" not in audit.metrics:
        macro_f1 = audit.metrics["macro_f1"]
        return f"{audit.name} has a macro F1 of {macro_f1:.1%} on {audit.rows:,} rows."
    said = [f"{audit.name} is right on {audit.metrics['accuracy']:.1%} of {audit.rows:,} rows."]
    if (against := audit.against) and "accuracy" in against.differences:
        return " ".join([*_old_and_new(audit, against), _on_the_older(against)])
    if audit.groups:
        counted = [scored for scored in audit.groups if scored.group.counts]
        worst = min(counted, key=lambda scored: scored.accuracy or 0)
        if missing := [scored.group for scored in audit.groups if scored.group.is_missing]:
            said.append(f"Its worst group can't be known, since the file has {too_few(missing)}.")
        which = "Of the others, it does worst" if missing else "It does worst"
        said.append(f"{which} on the {worst.group.description}: {worst.accuracy:.1%} right.")
    elif audit.weak_spots:
        spots = [f"{spot.label} rows with {spot.name}" for spot in audit.weak_spots[:3]]
        said.append(f"Its errors pile up on {'; '.join(spots)}.")
    elif audit.weak_spots is not None:
        said.append(
            "No word or slice has more than its share of errors, as far as these rows show."
        )
    if used := [_named(one) for one in audit.reliance if one.used]:
        said.append(f"It uses {'; '.join(used)}.")
    return " ".join(said)


def tables(audit: ModelAudit, *, brief: bool = False) -> list[TextTable]:
    candidates = [
        *([word_audit.table(audit.words, brief=brief)] if audit.words else []),
        _metrics(audit, brief),
        _groups(audit, brief),
        _worse(audit),
        _spots(audit, brief),
        _reliance(audit),
    ]
    return [table for table in candidates if table.rows]


def next_step(audit: ModelAudit) -> str:
    if audit.words and audit.words.standing_out:
        return "To repair it:"
    spots = audit.weak_spots or ()
    if spots and not any(s.column for s in spots) and any(one.used for one in audit.reliance):
        return "To repair it, leave out the words that are real evidence, and run:"
    return "To compare ways to repair it:"


def _metrics(audit: ModelAudit, brief: bool) -> TextTable:
    unjudged = withheld([scored.group for scored in audit.groups])
    # A rate for one value, or a metric of one of several attributes, is no detail here.
    kinds = (*OF_GROUPS, "fpr", "recall") if len(audit.groups) <= _MOST_ROWS or not brief else ()
    names = [n for n in audit.metrics if not is_detail(n) or n.partition("/")[0] in kinds]
    header, rows = ["metric", "value", "95% interval"], []
    for name in names:
        ends = "groups missing" if name in unjudged else span(_SHARE, *audit.intervals[name])
        rows.append([name, _SHARE.shown(audit.metrics[name]), ends])
    if (against := audit.against) and against.differences:
        header += ["before", "difference", "95% interval"]
        for row in rows:
            row += _difference(against.differences.get(row[0]))
    notes = [] if brief else defined(names)
    return TextTable("Metrics, in %", header, rows, range(1, len(header)), notes)


def _difference(change: Difference | None) -> list[str]:
    if change is None:
        return ["", "", ""]
    ends = span(_SHARE, change.low, change.high, "+")
    return [_SHARE.shown(change.before), _SHARE.shown(change.difference, "+"), ends]


def _worse(audit: ModelAudit) -> TextTable:
    rows = []
    for group in audit.against.worse if audit.against else ():
        verdict = "worse" if group.is_harmed else "may be noise"
        rows.append([group.description, *map(_SHARE.shown, (group.before, group.after)), verdict])
    header = ["group", "before", "now", "verdict"]
    return TextTable("Where accuracy fell, in %", header, rows, range(1, 3))


def _groups(audit: ModelAudit, brief: bool) -> TextTable:
    def place(scored: ScoredGroup) -> tuple[bool, bool, float]:
        return not scored.group.is_missing, not scored.group.counts, scored.accuracy or 0

    rows = []
    for scored in sorted(audit.groups, key=place):
        figures = ["", "missing"]
        if scored.accuracy is not None and scored.low is not None and scored.high is not None:
            figures = [_SHARE.shown(scored.accuracy), span(_SHARE, scored.low, scored.high)]
            figures[1] = figures[1] if scored.group.counts else "too few"
        rows.append([scored.group.description, f"{scored.group.rows:,}", *figures])
    header = ["group", "rows", "accuracy", "95% interval"]
    return _cut(TextTable("Groups, worst first", header, rows, range(1, 4)), brief)


def _spots(audit: ModelAudit, brief: bool) -> TextTable:
    rows = []
    for spot in audit.weak_spots or ():
        rates = map(_SHARE.shown, (spot.error_rate, spot.usual_rate))
        rows.append([spot.name, spot.label, f"{spot.rows:,}", *rates, p_value(spot.p)])
    header = ["rows with", "and the label", "rows", "% wrong", "% wrong elsewhere", "p"]
    note = (
        "Each was found on one half of the rows. Its figures and its corrected p are of the other."
    )
    return _cut(TextTable("Where errors pile up", header, rows, range(2, 6), [note]), brief)


def _reliance(audit: ModelAudit) -> TextTable:
    judged = any(one.on_shifted for one in audit.reliance)
    header = ["removing", "lowers", "rows", "by points", "% of answers changed", "the model"]
    rows = []
    for one in sorted(audit.reliance, key=lambda one: (one.label is None, one.p)):
        fall = flips = ""
        verdict = "too few rows" if one.rows else "never reads it"
        if one.label is not None:
            fall = f"{_SHARE.shown(one.fall)} ({_SHARE.shown(one.usual_fall)})"
            flips = f"{_SHARE.shown(one.flips)} ({_SHARE.shown(one.usual_flips)})"
            verdict = "uses it" if one.used else "may not use it"
        row = [_named(one), one.label or "", f"{one.rows:,}", fall, flips, verdict]
        if judged:
            row.append(_ON_SHIFTED.get(one.on_shifted or "", ""))
        rows.append(row)
    notes = ["In brackets: the same for other words of like frequency, in the same rows."]
    if not judged:
        notes.append(
            "A word that the model uses may be real evidence. Whether it is a shortcut is for you "
            "to decide, or for a second file in which its link to the label differs (--shifted)."
        )
    else:
        header.append("on the shifted file")
    return TextTable("What the model relies on", header, rows, range(2, 5), notes)


def _cut(table: TextTable, brief: bool) -> TextTable:
    if not brief or (more := len(table.rows) - _MOST_ROWS) <= 0:
        return table
    notes = [*table.notes, f"--html and --format json list {more:,} more."]
    return replace(table, rows=table.rows[:_MOST_ROWS], notes=notes)


def _named(one: Reliance) -> str:
    return " or ".join(map(repr, one.words))
