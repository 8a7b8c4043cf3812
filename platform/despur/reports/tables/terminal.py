"""Results, audits and statuses, laid out for a terminal. Users' text is never read as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from despur.analysis.model_audit.findings import ModelAudit
from despur.conclusions.comparison import Comparison
from despur.conclusions.oracle import Oracle
from despur.conclusions.status import StudyStatus
from despur.conclusions.wording import percent
from despur.errors import printable
from despur.reports.tables import comparison_table, details, model_audit, oracle
from despur.reports.tables.formats import TextTable, one_line
from despur.reports.tables.groups import control_tables, group_tables
from despur.reports.tables.status import failure_lines, status_table

_VERDICTS = {"better": "green", "worse": "red"}


def comparison_view(comparison: Comparison, *, detail: bool) -> RenderableType:
    parts: list[RenderableType] = []
    for condition in comparison.conditions:
        parts += map(_titled, group_tables(comparison, condition))
        parts += _main_table(comparison_table.main_table(comparison, condition, detail=detail))
        if len(comparison.conditions) > 1 and condition.rows:
            parts.append(_text(condition.answer))
        parts.append(Text())
        parts += map(_titled, control_tables(comparison, condition))
        if detail:
            parts += map(_titled, details.tables(comparison, condition))
    notes = (
        comparison_table.notes(comparison) if detail else comparison_table.brief_notes(comparison)
    )
    parts += [_text(note, "dim") for note in notes]
    return Group(*parts, Text(), _text(comparison.answer, "bold"))


def audit_view(audit: ModelAudit) -> RenderableType:
    tables = map(_titled, model_audit.tables(audit, brief=True))
    notes = (_text(note, "dim") for note in audit.notes)
    return Group(
        _text(model_audit.answer(audit), "bold"), Text(), *tables, *_examples(audit), *notes
    )


def _examples(audit: ModelAudit) -> list[RenderableType]:
    lines = []
    for example in audit.words.examples if audit.words else ():
        change = f"{example.label} goes from {percent(example.before)} to {percent(example.after)}"
        lines.append(_text(f"With “{example.word}” added, {change}:", "bold"))
        lines += [_text(f"  {printable(text)}") for text in example.texts]
    return [*lines, Text()] if lines else []


def oracle_view(view: Oracle, *, detail: bool) -> RenderableType:
    return Group(*map(_titled, oracle.tables(view, detail=detail)), _text(view.warning, "bold red"))


def status_view(study_status: StudyStatus) -> RenderableType:
    table = _filled(status_table(study_status))
    return Group(table, *(Text(line, "red") for line in failure_lines(study_status)))


def _main_table(cells: TextTable) -> list[RenderableType]:
    """A split's name gets a line of its own above its arms, which saves a column's width."""
    table = _table(["", *cells.header[2:]], right=range(1, 6))
    for split, arm, *figures, verdict in cells.rows:
        if split:
            table.add_row(_text(split, "bold"))
        table.add_row(
            *map(_text, [f"  {arm}", *figures]), Text(verdict, _VERDICTS.get(verdict, ""))
        )
    body = [table] if cells.rows else []
    return [_text(cells.title, "bold"), *body, *map(_text, cells.notes)]


def _filled(cells: TextTable) -> Table:
    table = _table(cells.header, right=cells.figures)
    for row in cells.rows:
        table.add_row(*map(_text, row))
    return table


def _titled(cells: TextTable) -> RenderableType:
    table = _filled(cells)
    return Group(_text(cells.title, "bold"), table, *(_text(n, "dim") for n in cells.notes), Text())


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _table(names: Sequence[str], right: range) -> Table:
    table = Table(box=box.HORIZONTALS, pad_edge=False, padding=(0, 1, 0, 0), show_edge=False)
    for i, name in enumerate(names):
        table.add_column(_text(name), justify="right" if i in right else "left", overflow="fold")
    return table
