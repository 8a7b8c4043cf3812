"""Puts the sections into one page, which needs no other file, no network and no script.

It reads only the study's folder, and no search run's test metric.
"""

from collections.abc import Iterable
from pathlib import Path

from despur import __version__
from despur.config.stored_job import StoredJob
from despur.reports.html import pictures
from despur.reports.html.parts import Study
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
    weights,
)
from despur.reports.html.study_chart import study_chart
from despur.reports.html.templating import render
from despur.reports.plotting.panels import Format
from despur.storage.store import Store

NAME, FIGURES = "report.html", "figures"

SECTIONS = (
    groups.section,
    comparison.section,
    tradeoff.section,
    effects.section,
    progress.section,
    curves.training,
    weights.section,
    curves.diagnostics,
    rows.section,
    analyses.section,
    failures.section,
    cost.section,
    reproduce.section,
)


def write_report(store: Store, *, figures: bool = False, examples: bool = False) -> Path:
    """With `figures`, also saves each as SVG and PDF. Only `examples` lets rows and paths in."""
    html, files = page(store, ["pdf"] if figures else [], examples=examples)
    for name, content in files.items() if figures else ():
        store.folder.write(Path(FIGURES, name), content, durable=False)
    store.folder.write(NAME, html.encode(), durable=False)
    return store.folder.path / NAME


def page(
    store: Store, formats: Iterable[Format] = (), *, examples: bool = False
) -> tuple[str, dict[str, bytes]]:
    """The page, and its figures' files by name."""
    study, drawn = Study.read(store, examples=examples), pictures.Pictures(formats)
    html = render(
        "page.html",
        drawn.functions() | {"pens": study.pens},
        study.redaction or str,
        summaries={arm: _summary(store.manifest.job, arm) for arm in study.pens},
        comparison=study.comparison,
        chart=study_chart(study.comparison, study.pens),
        job=store.manifest.job,
        chosen_by=store.manifest.chosen_by,
        state=_state(study),
        sections=[section for build in SECTIONS if (section := build(study))],
        version=__version__,
    )
    return html, drawn.files


def _summary(job: StoredJob, arm: str) -> str:
    terms, space = " + ".join(job.arms[arm].method), job.arms[arm].space
    for key, value in job.settings(arm, {}, ["train.steps", "train.epochs"]).items():
        if set(space[key].edges() if key in space else [value]) == {0}:
            if not terms:
                return "the model as it is"
            return "without fine-tuning" if terms == arm else f"{terms}, without fine-tuning"
    return terms or "plain fine-tuning"


def _state(study: Study) -> str:
    study_status = study.study_status
    if study_status.complete:
        return f"complete, {study_status.records:,} runs"
    state = "still running" if study.store.folder.has_driver() else "unfinished"
    return f"{state}, {study_status.runs_done:,} of {study_status.runs:,} runs"
