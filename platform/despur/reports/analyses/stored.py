"""An analysis as it is stored: `analysis/NAME.parquet`, and its figure as SVG, PDF and PNG."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from despur.conclusions.history import History
from despur.hashing import digest
from despur.reports.plotting.panels import Panel, render
from despur.storage.records import RunKey
from despur.storage.store import Store

FOLDER = "analysis"


@dataclass(frozen=True)
class Analysis:
    name: str
    title: str
    rows: Sequence[Mapping[str, Any]]
    """The data behind the figure. Every row has the same keys."""
    panels: Sequence[Panel]
    columns: int = 3
    oracle: bool = False
    """It shows search runs' test metrics. Its name, its figure and its rows then say so."""
    notes: Sequence[str] = ()
    """Lines for the terminal."""


@dataclass(frozen=True)
class _About:
    title: str
    oracle: bool
    winners: str


def write_analysis(store: Store, analysis: Analysis) -> list[Path]:
    """Replaces an earlier analysis of this name. Returns the files."""
    name, title = analysis.name, analysis.title
    if analysis.oracle:
        name, title = f"{name}-oracle", f"ORACLE: search runs on test splits. {title}"
    about = _About(title, analysis.oracle, _winners(store))
    table = pa.Table.from_pylist(list(analysis.rows))
    sink = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({"despur": json.dumps(asdict(about))}), sink)
    drawn = render(analysis.panels, ["svg", "pdf", "png"], title=title, columns=analysis.columns)
    files = {Path(FOLDER, f"{name}.parquet"): bytes(sink.getvalue())}
    files |= {Path(FOLDER, f"{name}.{kind}"): content for kind, content in drawn.files.items()}
    for path, content in files.items():
        store.folder.write(path, content, durable=False)
    return [store.folder.path / path for path in files]


def stored_figures(store: Store) -> Iterator[tuple[str, str, bytes]]:
    """The name, title and SVG of each analysis of the current results that is no oracle view."""
    for path in sorted((store.folder.path / FOLDER).glob("*.parquet")):
        try:
            about = _About(**json.loads(pq.read_schema(path).metadata[b"despur"]))
            svg = path.with_suffix(".svg").read_bytes()
        except (pa.ArrowException, OSError, ValueError, LookupError, TypeError):
            continue
        if not about.oracle and about.winners == _winners(store):
            yield path.stem, about.title, svg


def _winners(store: Store) -> str:
    """Who they are, and which of their confirm seeds have run."""
    return digest(
        [
            [
                asdict(choice),
                [bool(store.record(RunKey(choice.winner.config_id, s))) for s in choice.look.seeds],
            ]
            for search_key in store.search_keys()
            if (choice := History(store, search_key).choice()) and choice.winner
        ]
    )
