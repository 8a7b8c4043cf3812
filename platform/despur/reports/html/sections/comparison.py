"""The winners against the baseline, with every seed as a dot."""

from dataclasses import replace

from despur.conclusions.comparison import Comparison, ConditionResult
from despur.conclusions.rows import Row
from despur.metrics.metric import label, parts
from despur.reports.analyses.by_condition import curve_panel, curves, numeric_keys
from despur.reports.html.parts import (
    Figures,
    Folded,
    Notes,
    Part,
    Section,
    Study,
    Text,
    by_condition,
)
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.seeds import differences_panel, scores_panel
from despur.reports.tables import comparison_table, details
from despur.reports.tables.formats import titled

_MOST_OTHERS, _LONG_TABLE = 6, 24


def section(study: Study) -> Section:
    comparison = study.comparison
    parts = by_condition(study, lambda condition: _condition(study, condition))
    waiting = [Text("No winner has a result yet. The sections below show the search so far.")]
    if not parts and comparison.complete:
        waiting = [Text("No arm has a winner with a run that ended well.")]
    notes = Notes(comparison_table.notes(comparison, detail=False))
    return Section(
        "comparison", "The winners, seed by seed", [*_curves(study), *(parts or waiting), notes]
    )


def _curves(study: Study) -> list[Part]:
    manifest, comparison = study.store.manifest, study.comparison
    panels: dict[tuple[str, ...], Panel] = {
        ("across", curve.metric.name, curve.others): curve_panel(curve, study.pens)
        for key in numeric_keys(manifest)[:1]
        for metric in _featured(comparison)
        for curve in curves(manifest, comparison, key, metric)
    }
    caption = "Each winner's mean in each condition, with its 95% interval."
    return [Figures(panels, caption, large=True)] if panels else []


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    comparison = study.comparison
    by_name: dict[str, list[Row]] = {}
    for row in condition.shown_rows(detail=False, headline=comparison.headline):
        by_name.setdefault(row.name, []).append(row)
    if not by_name:
        return []

    featured = [name for name in _featured(comparison) if name in by_name]
    large: dict[tuple[str, ...], Panel] = {}
    for name in featured:
        rows, title = by_name[name], _title(comparison, condition, name)
        large[condition.name, name] = scores_panel(title, rows, study.pens)
        if any(row.difference for row in rows):
            title = titled(label(*parts(name)), condition.name, "difference")
            large[condition.name, name, "difference"] = differences_panel(
                title, rows, rows[0], study.pens
            )
    others = [n for n, rows in by_name.items() if n not in featured and rows[0].role == "test"]
    # Each split's main metric comes before any split's second.
    order = {
        name: sum(parts(n)[0] == parts(name)[0] for n in others[:i])
        for i, name in enumerate(others)
    }
    small: dict[tuple[str, ...], Panel] = {
        (condition.name, name): scores_panel(
            _title(comparison, condition, name), by_name[name], study.pens
        )
        for name in sorted(others, key=order.__getitem__)[:_MOST_OTHERS]
    }

    content: list[Part] = [Text(condition.answer)] if len(comparison.conditions) > 1 else []
    content.append(
        Figures(large, _caption([row for n in featured for row in by_name[n]]), large=True)
    )
    content += [Figures(small)] if small else []
    return content + _tables(comparison, condition)


def _tables(comparison: Comparison, condition: ConditionResult) -> list[Part]:
    main, whole = (
        comparison_table.main_table(comparison, condition, detail=d) for d in (False, True)
    )
    parts: list[Part] = [main]
    if len(main.rows) > _LONG_TABLE:
        rows = [row for name in _featured(comparison) for row in condition.rows if row.name == name]
        short = comparison_table.main_table(comparison, replace(condition, rows=rows), detail=True)
        parts = [short, Folded("Every split", [replace(main, notes=())])]
    if len(whole.rows) > len(main.rows):
        parts.append(Folded("Every metric", [replace(whole, notes=())]))
    if tests := details.verdict_tables(comparison, condition):
        parts.append(Folded("The tests behind the verdicts", tests))
    return parts


def _featured(comparison: Comparison) -> list[str]:
    return list(dict.fromkeys(filter(None, [comparison.headline, comparison.ordinary])))


def _title(comparison: Comparison, condition: ConditionResult, name: str) -> str:
    part = {comparison.ordinary: " (cost)", comparison.headline: " (headline)"}.get(name, "")
    unconfirmed = "" if comparison.confirmed else "UNCONFIRMED"
    return titled(label(*parts(name)) + part, condition.name, unconfirmed)


def _caption(rows: list[Row]) -> str:
    noise = sorted(
        {row.estimate.noise for row in rows if row.estimate.n > 1 and not row.estimate.flat}
    )
    caption = "A dot is one seed's run, and the tick below the dots is their mean."
    if noise:
        caption += f" The bar is its 95% interval, over {' or over '.join(noise)}."
    if any(row.difference for row in rows):
        caption += " A difference is between two runs with the same seed."
    return caption
