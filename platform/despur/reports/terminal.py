"""A comparison and a standing, laid out for a terminal. Users' text is never read as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from despur.reports import details, oracle, tables
from despur.reports.searching import standing_sheet
from despur.reports.sheets import Sheet, one_line
from despur.study.comparison import Comparison
from despur.study.oracle import Oracle
from despur.study.standing import Standing

_VERDICTS = {"better": "green", "worse": "red"}
_MAX_FAILURES = 20


def comparison_view(comparison: Comparison, *, detail: bool) -> RenderableType:
    parts: list[RenderableType] = []
    for condition in comparison.conditions:
        parts += _main_table(tables.main_sheet(comparison, condition, detail=detail))
        if len(comparison.conditions) > 1 and condition.rows:
            parts.append(_text(condition.answer))
        parts.append(Text())
        if detail:
            parts += map(_sheet, details.sheets(comparison, condition))
    notes = tables.notes(comparison) if detail else tables.brief_notes(comparison)
    parts += [_text(note, "dim") for note in notes]
    return Group(*parts, Text(), _text(comparison.answer, "bold"))


def oracle_view(view: Oracle, *, detail: bool) -> RenderableType:
    return Group(*map(_sheet, oracle.sheets(view, detail=detail)), _text(view.warning, "bold red"))


def standing_view(standing: Standing) -> RenderableType:
    table = _filled(standing_sheet(standing))
    return Group(table, *(Text(line, "red") for line in failure_lines(standing)))


def failure_lines(standing: Standing) -> list[str]:
    failures = sorted(standing.failures, key=lambda failure: failure.status != "failed")
    lines = [one_line(f"{f.where}: {f.runs} run(s) {f.status}: {f.cause}") for f in failures]
    if len(lines) > _MAX_FAILURES:
        lines[_MAX_FAILURES:] = [f"and {len(lines) - _MAX_FAILURES} more; see results.parquet"]
    return lines


def progress_line(standing: Standing) -> str:
    line = f"{standing.runs_done}/{standing.runs} runs"
    if (seconds := standing.seconds_left()) and not standing.complete:
        line += f", about {duration(seconds)} left"
    return line


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def _main_table(sheet: Sheet) -> list[RenderableType]:
    """A split's name gets a line of its own above its arms, which saves a column's width."""
    table = _table(["", *sheet.header[2:]], right=range(1, 6))
    for split, arm, *figures, verdict in sheet.rows:
        if split:
            table.add_row(_text(split, "bold"))
        table.add_row(
            *map(_text, [f"  {arm}", *figures]), Text(verdict, _VERDICTS.get(verdict, ""))
        )
    body = [table] if sheet.rows else []
    return [_text(sheet.title, "bold"), *body, *map(_text, sheet.notes)]


def _filled(sheet: Sheet) -> Table:
    table = _table(sheet.header, right=sheet.figures)
    for row in sheet.rows:
        table.add_row(*map(_text, row))
    return table


def _sheet(sheet: Sheet) -> RenderableType:
    table = _filled(sheet)
    return Group(_text(sheet.title, "bold"), table, *(_text(n, "dim") for n in sheet.notes), Text())


def _text(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def _table(names: Sequence[str], right: range) -> Table:
    table = Table(box=box.HORIZONTALS, pad_edge=False, padding=(0, 1, 0, 0), show_edge=False)
    for i, name in enumerate(names):
        table.add_column(_text(name), justify="right" if i in right else "left", overflow="fold")
    return table
