"""A model's audit as one page, and audits and results as a notebook shows them."""

from despur import __version__
from despur.analysis.model_audit.findings import ModelAudit
from despur.conclusions.comparison import Comparison
from despur.reports.html.templating import render
from despur.reports.tables import comparison_table, model_audit
from despur.reports.tables.groups import control_tables, group_tables


def audit_page(audit: ModelAudit) -> str:
    return render(
        "audit.html",
        audit=audit,
        answer=model_audit.answer(audit),
        tables=model_audit.tables(audit),
        next_step=model_audit.next_step(audit),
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
