"""The figures that `despur analyse` has stored, but for oracle views."""

from despur.reports.analyses.stored import FOLDER, stored_figures
from despur.reports.html.parts import Picture, Section, Study

# The page draws these itself, from today's records.
_SHOWN_ELSEWHERE = ("sensitivity", "curve")
_QUOTING_ROWS = ("saliency", "surrogate")


def section(study: Study) -> Section | None:
    hidden = _SHOWN_ELSEWHERE if study.shows_examples else _SHOWN_ELSEWHERE + _QUOTING_ROWS
    parts = [
        Picture(title, svg, f"From despur analyse {name}. Its data is {FOLDER}/{name}.parquet.")
        for name, title, svg in stored_figures(study.store)
        if name not in hidden
    ]
    return Section("analyses", "Analyses", parts) if parts else None
