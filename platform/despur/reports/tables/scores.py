"""The metrics of one set of predictions, as text."""

import json
from collections.abc import Mapping

from despur.reports.tables.formats import (
    Style,
    TextTable,
    aligned,
    as_csv,
    as_latex,
    as_markdown,
    one_line,
)


def written(title: str, metrics: Mapping[str, float], style: Style) -> str:
    """From 0 to 1 and unrounded for programs, and in percent for people."""
    if style == "json":
        return json.dumps(dict(metrics), indent=1) + "\n"
    if style == "csv":
        return as_csv([("metric", "value"), *metrics.items()])
    rows = [(one_line(name), f"{100 * value:.2f}") for name, value in metrics.items()]
    table = TextTable(title, ("metric", "%"), rows, figures=range(1, 2))
    if style == "markdown":
        return as_markdown("Scores", [table], ())
    if style == "latex":
        return as_latex("Scores", [table])
    return "\n".join(aligned([table.header, *rows], table.figures)) + "\n"
