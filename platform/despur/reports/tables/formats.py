"""A table of text, and how each format writes one. In each, users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from despur.search.selection import Trial

Style = Literal["table", "json", "csv", "markdown", "latex"]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
_LATEX |= {"[": "{[}", "]": "{]}", "*": "{*}"} | {c: "\\" + c for c in "&%$#_{}"}
_LATEX |= {"†": r"$^\dagger$", "×": r"$\times$", "²": r"$^2$", "−": "$-$"}
_PAGE_ROWS, _WIDE_CELL = 40, 40


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: range
    """The columns that hold numbers."""
    notes: Sequence[str] = ()


def titled(*words: str) -> str:
    return ", ".join(filter(None, words))


def one_line(text: str) -> str:
    """Without line breaks, which end a table's row, or a terminal's control codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def as_json(value: object) -> str:
    """Of nested dataclasses."""
    return json.dumps(value, default=_json_object, indent=1) + "\n"


def _json_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, Trial):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    trial: dict[str, Any] = {"trial": value.number, "settings": value.settings}
    trial |= {"seeds": value.seeds, "score": value.value}
    if value.ordinary_scores:
        trial["ordinary"] = value.ordinary
    return trial


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([not_a_formula(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue()


def aligned(
    rows: Sequence[Sequence[str]], figures: Container[int], style: str = "plain"
) -> list[str]:
    """A table's lines in one of tabulate's styles. The first row is the header."""
    from tabulate import tabulate

    sides = ["right" if i in figures else "left" for i in range(len(rows[0]))]
    as_given = {"disable_numparse": True, "preserve_whitespace": True}
    text: str = tabulate(rows[1:], rows[0], style, colalign=sides, **as_given)
    return text.splitlines()


def as_markdown(heading: str, tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    lines = [f"**{markdown(heading)}**", ""]
    for table in tables:
        rows = [list(map(markdown, row)) for row in [table.header, *table.rows]]
        lines += [f"**{markdown(table.title)}**", "", *aligned(rows, table.figures, "pipe")]
        lines += ["", *(line for note in table.notes for line in (_paragraph(note), ""))]
    return "\n".join([*lines, *(f"- {_paragraph(note)}" for note in notes)]).rstrip() + "\n"


def as_latex(heading: str, tables: Sequence[TextTable]) -> str:
    """Each table holds its notes, so that it can be pasted alone. It shrinks to fit the line.

    tabulate's LaTeX can't wrap a column, and leaves [, * and | for LaTeX to misread.
    """
    lines = [r"% Needs \usepackage{booktabs,graphicx}", f"% {one_line(heading)}"]
    for table in (page for whole in tables for page in _pages(whole)):
        head, *rows = (" & ".join(map(latex, row)) + r" \\" for row in [table.header, *table.rows])
        columns = "".join(_column(table, i) for i in range(len(table.header)))
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{latex(table.title)}.}}"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        if table.notes:
            notes = latex(" ".join(table.notes))
            lines += [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}"]
        lines += [r"\end{table}"]
    return "\n".join(lines) + "\n"


def _pages(table: TextTable) -> list[TextTable]:
    """A float can't break across pages. A row with an empty first cell stays with the one above."""
    pages: list[list[Sequence[str]]] = [[]]
    for row in table.rows:
        if len(pages[-1]) >= _PAGE_ROWS and row[0]:
            pages.append([])
        pages[-1].append(row)
    titles = [table.title, *[f"{table.title}, continued"] * (len(pages) - 1)]
    return [replace(table, title=t, rows=rows) for t, rows in zip(titles, pages, strict=True)]


def _column(table: TextTable, i: int) -> str:
    if i in table.figures:
        return "r"
    last = i == len(table.header) - 1
    return "p{6cm}" if last and any(len(row[i]) > _WIDE_CELL for row in table.rows) else "l"


def not_a_formula(text: str) -> str:
    text = one_line(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, so names such as dev_random stay readable.
    special = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", one_line(text).strip())


def _paragraph(text: str) -> str:
    """At the start of a line, a name such as "1. plain" or "+ depro" would open a list."""
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", markdown(text))


def latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in one_line(text))
    return re.sub(r"(?<![\w=$])-(?=\d)", "$-$", escaped)
