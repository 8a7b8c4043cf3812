"""The `saliency` analysis: each token's saliency in a few rows, as a table and a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.lettering import short
from despur.reports.plotting.saliency import TokenRow, saliency_panel
from despur.reports.plotting.style import pens
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey

if TYPE_CHECKING:
    from despur.analysis.saliency import Salient


@dataclass(frozen=True)
class Explained:
    """One row, as one winner reads it."""

    search_key: SearchKey
    seed: int
    row: int
    answer: str
    prediction: str
    purified: bool
    ratio: float
    pieces: list[str]
    tokens: "Salient"


def saliency_analysis(manifest: Manifest, split: str, rows: Sequence[Explained]) -> Analysis:
    token_rows: dict[str, list[TokenRow]] = {}
    for row in rows:
        title = ", ".join(
            filter(None, [f"Row {row.row}: {short(row.answer)}", row.search_key.condition])
        )
        token_rows.setdefault(title, []).append(_token_row(manifest, row))
    return Analysis(
        "saliency",
        f"{manifest.name}: token saliency on {split}. Darker is more salient; underlined is kept.",
        [line for row in rows for line in _lines(split, row)],
        [saliency_panel(*item) for item in token_rows.items()],
        columns=1,
    )


def _lines(split: str, row: Explained) -> list[dict[str, Any]]:
    about = {"condition": row.search_key.condition, "arm": row.search_key.arm, "seed": row.seed}
    about |= {"split": split, "row": row.row, "answer": row.answer, "prediction": row.prediction}
    about |= {"purified": row.purified, "ratio": row.ratio}
    tokens = zip(row.pieces, row.tokens.saliency, row.tokens.kept, strict=True)
    return [
        about | {"position": position, "token": piece, "saliency": value, "kept": kept}
        for position, (piece, value, kept) in enumerate(tokens)
    ]


def _token_row(manifest: Manifest, row: Explained) -> TokenRow:
    keeps = "keeps" if row.purified else "has no purification, which would keep"
    heading = (
        f"{short(row.search_key.arm)} says {short(row.prediction)}, and {keeps} {row.ratio:.0%}"
    )
    pen, tokens = pens(manifest.budgets)[row.search_key.arm], row.tokens
    return TokenRow(heading, pen, row.pieces, tokens.saliency, tokens.kept, tokens.special)
