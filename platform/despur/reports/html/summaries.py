"""A model's audit as one page, and audits and results as a notebook shows them."""

from collections.abc import Iterable
from pathlib import Path

from despur import __version__
from despur.analysis.model_audit.findings import ModelAudit
from despur.conclusions.comparison import Comparison
from despur.reports.html.templating import render
from despur.reports.sharing import Redaction
from despur.reports.tables import comparison_table, model_audit
from despur.reports.tables.groups import control_tables, group_tables


def audit_page(audit: ModelAudit, paths: Iterable[str | Path]) -> str:
    """`paths` are those that the user typed, of which the page shows only the last part."""
    files = (str(path).partition("#")[0] for path in paths)
    local = [path for path in files if Path(path).expanduser().exists()]
    return render(
        "audit.html",
        redact=Redaction.of_paths(local),
        audit=audit,
        answer=model_audit.answer(audit),
        tables=model_audit.tables(audit),
        version=__version__,
    )


def audit_cell(audit: ModelAudit) -> str:
    tables = model_audit.tables(audit, brief=True)
    return render("cell.html", answer=model_audit.answer(audit), tables=tables, notes=audit.notes)


def comparison_cell(comparison: Comparison) -> str:
    tables = [
        table
        for condition in comparison.conditions
        for table in (
            *group_tables(comparison, condition),
            comparison_table.main_table(comparison, condition, detail=False),
            *control_tables(comparison, condition),
        )
    ]
    notes = comparison_table.brief_notes(comparison)
    return render("cell.html", answer=comparison.answer, tables=tables, notes=notes)
