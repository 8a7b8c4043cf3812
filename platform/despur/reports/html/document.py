"""Puts the sections into one page, which needs no other file, no network and no script.

It reads only the study's folder, and no search run's test metric.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import jinja2

from despur import __version__
from despur.reports.html import pictures
from despur.reports.html.parts import Figures, Study
from despur.reports.html.sections import (
    analyses,
    comparison,
    cost,
    curves,
    effects,
    failures,
    groups,
    progress,
    reproduce,
    rows,
    tradeoff,
)
from despur.reports.plotting.panels import Format
from despur.reports.plotting.style import Pen
from despur.storage.store import Store

NAME, FIGURES = "report.html", "figures"

SECTIONS = (
    groups.section,
    comparison.section,
    tradeoff.section,
    effects.section,
    progress.section,
    curves.training,
    curves.diagnostics,
    rows.section,
    analyses.section,
    failures.section,
    cost.section,
    reproduce.section,
)


def write_report(store: Store, *, figures: bool = False) -> Path:
    """With `figures`, also saves each as SVG and PDF."""
    html, files = page(store, ["pdf"] if figures else [])
    for name, content in files.items() if figures else ():
        store.folder.write(Path(FIGURES, name), content, durable=False)
    store.folder.write(NAME, html.encode(), durable=False)
    return store.folder.path / NAME


def page(store: Store, formats: Iterable[Format] = ()) -> tuple[str, dict[str, bytes]]:
    """The page, and its figures' files by name."""
    study, drawn = Study.read(store), pictures.Pictures(formats)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("despur.reports.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "image": drawn.image,
        "embedded": pictures.embedded,
        "address": pictures.address,
        "swatch": pictures.swatch,
        "key_of": _key_of,
        "kind_of": lambda part: type(part).__name__,
        "pens": study.pens,
    }
    html = environment.get_template("page.html").render(
        comparison=study.comparison,
        job=store.manifest.job,
        chosen_by=store.manifest.chosen_by,
        state=_state(study),
        sections=[section for build in SECTIONS if (section := build(study))],
        version=__version__,
    )
    return _visible(html), drawn.files


def _key_of(figures: Figures) -> dict[str, Pen]:
    return {name: pen for panel in figures.panels.values() for name, pen in panel.legend.items()}


def _state(study: Study) -> str:
    study_status = study.study_status
    if study_status.complete:
        return f"complete, {study_status.records:,} runs"
    state = "still running" if study.store.folder.has_driver() else "unfinished"
    return f"{state}, {study_status.runs_done:,} of {study_status.runs:,} runs"


def _visible(html: str) -> str:
    """Control characters and lone surrogates are shown by number, and turn no text around."""
    unseen = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(unseen, lambda found: f"⟨U+{ord(found[0]):04X}⟩", html)
