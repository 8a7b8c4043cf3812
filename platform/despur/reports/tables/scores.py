"""The metrics of one set of predictions, as text."""

import json
from collections.abc import Mapping
from typing import Literal

from despur.reports.tables.formats import TextTable, as_csv, as_latex, as_markdown, one_line


def written(
    title: str,
    metrics: Mapping[str, float],
    style: Literal["table", "json", "csv", "markdown", "latex"],
) -> str:
    """From 0 to 1 and unrounded for programs, and in percent for people."""
    if style == "json":
        return json.dumps(dict(metrics), indent=1) + "\n"
    if style == "csv":
        return as_csv([("metric", "value"), *metrics.items()])
    rows = [(one_line(name), f"{100 * value:.2f}") for name, value in metrics.items()]
    sheet = TextTable(title, ("metric", "%"), rows, figures=range(1, 2))
    if style == "markdown":
        return as_markdown("Scores", [sheet], ())
    if style == "latex":
        return as_latex("Scores", [sheet])
    width = max(len(name) for name, _ in [sheet.header, *rows])
    return "".join(f"{name:<{width}}  {value:>6}\n" for name, value in [sheet.header, *rows])
