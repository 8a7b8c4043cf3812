"""A model's audit as one page, and audits and results as a notebook shows them."""

from collections.abc import Iterable
from pathlib import Path

from despur import __version__
from despur.analysis.model_audit import word_findings
from despur.analysis.model_audit.findings import ModelAudit
from despur.conclusions.comparison import Comparison
from despur.conclusions.wording import percent
from despur.reports.html.audit_chart import audit_chart
from despur.reports.html.parts import Example, Examples, Folded, Part, Text
from despur.reports.html.pictures import Pictures
from despur.reports.html.templating import render
from despur.reports.sharing import Redaction
from despur.reports.tables import comparison_table, model_audit, word_audit
from despur.reports.tables.formats import TextTable

_LONG_TABLE = 45


def audit_page(audit: ModelAudit, paths: Iterable[str | Path], *, examples: bool = False) -> str:
    """`paths` are those that the user typed, of which the page shows only the last part.

    It quotes no row without `examples`.
    """
    files = (str(path).partition("#")[0] for path in paths)
    local = [path for path in files if Path(path).expanduser().exists()]
    opening: list[Part] = [chart] if (chart := audit_chart(audit)) else []
    if examples and audit.words and audit.words.examples:
        opening.append(Examples("Examples", [_example(one) for one in audit.words.examples]))
    details: list[Part] = [Text(word_audit.METHOD)] if audit.words else []
    details += map(_folded_if_long, model_audit.tables(audit))
    return render(
        "audit.html",
        Pictures(()).functions(),
        Redaction.of_paths(local),
        audit=audit,
        answer=model_audit.answer(audit),
        opening=opening,
        details=details,
        version=__version__,
    )


def _example(example: word_findings.Example) -> Example:
    change = f"from {percent(example.before)} to {percent(example.after)}"
    return Example(example.texts, [("added", example.word), (example.label, change)])


def _folded_if_long(table: TextTable) -> Part:
    if len(table.rows) <= _LONG_TABLE:
        return table
    return Folded(f"{table.title}: {len(table.rows):,} lines", [table])


def audit_cell(audit: ModelAudit) -> str:
    tables = model_audit.tables(audit, brief=True)
    return render("cell.html", answer=model_audit.answer(audit), tables=tables, notes=audit.notes)


def comparison_cell(comparison: Comparison) -> str:
    tables = comparison_table.tables(comparison, detail=False)
    notes = comparison_table.brief_notes(comparison)
    return render("cell.html", answer=comparison.answer, tables=tables, notes=notes)
