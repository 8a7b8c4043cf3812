"""The `saliency` analysis: each token's saliency in a few rows, as a table and a figure.

Tokens are shaded by saliency. Those that purification keeps are underlined.

Columns: condition, arm, seed, split, row, answer, prediction, purified, ratio, position, token,
saliency, kept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.lettering import drawable, short
from despur.reports.plotting.panels import WIDTH, Panel
from despur.reports.plotting.style import INK, MUTED, Pen, pens
from despur.reports.tables.formats import titled
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey

if TYPE_CHECKING:
    from despur.analysis.saliency import Salient

# Lengths along a line are in characters.
_LINE, _PADDING, _GAP = 96, 1.2, 0.4
_LINE_INCHES = 0.235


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
    by_title: dict[str, list[Explained]] = {}
    for row in rows:
        title = titled(f"Row {row.row}: {short(row.answer)}", row.search_key.condition)
        by_title.setdefault(title, []).append(row)
    return Analysis(
        "saliency",
        f"{manifest.name}: token saliency on {split}. Darker is more salient; underlined is kept.",
        [line for row in rows for line in _lines(split, row)],
        [_panel(title, readings, pens(manifest.budgets)) for title, readings in by_title.items()],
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


def _heading(row: Explained) -> str:
    keeps = "keeps" if row.purified else "has no purification, which would keep"
    return f"{short(row.search_key.arm)} says {short(row.prediction)}, and {keeps} {row.ratio:.0%}"


def _panel(title: str, rows: Sequence[Explained], arm_pens: Mapping[str, Pen]) -> Panel:
    layouts = [_flow(row.pieces) for row in rows]
    lines = sum(layout[-1][1] + 2 for layout in layouts)

    def draw(axes: Axes) -> None:
        top = 0
        for row, layout in zip(rows, layouts, strict=True):
            axes.text(0, top + 0.55, _heading(row), color=MUTED, fontsize=8, va="center")
            _draw_tokens(axes, row, arm_pens[row.search_key.arm], layout, top + 1)
            top += layout[-1][1] + 2
        axes.set(xlim=(0, _LINE), ylim=(lines, 0), yticks=[])
        axes.set_axis_off()

    return Panel(title, draw, height=0.4 + _LINE_INCHES * lines, width=2 * WIDTH)


def _draw_tokens(
    axes: Axes, row: Explained, pen: Pen, layout: Sequence[tuple[float, int, float]], top: int
) -> None:
    counted = zip(row.tokens.saliency, row.tokens.special, strict=True)
    most = max((value for value, special in counted if not special), default=0) or 1
    for i, (left, line, width) in enumerate(layout):
        y, kept = top + line, row.tokens.kept[i]
        if not row.tokens.special[i]:
            shade = to_rgba(pen.colour, 0.55 * row.tokens.saliency[i] / most)
            axes.add_patch(Rectangle((left, y + 0.05), width, 0.75, facecolor=shade, lw=0))
        if kept:
            axes.add_patch(Rectangle((left, y + 0.8), width, 0.09, facecolor=INK, lw=0))
        style = {"color": INK if kept else MUTED, "ha": "center", "va": "baseline"}
        axes.text(left + width / 2, y + 0.6, short(row.pieces[i]), style, fontsize=8)


def _flow(tokens: Sequence[str]) -> list[tuple[float, int, float]]:
    """Each token's left edge, line and width."""
    placed, left, line = [], 0.0, 0
    for token in tokens:
        width = _PADDING + sum(
            1.3 if c in "mw" or c.isupper() else 0.9 for c in drawable(short(token))
        )
        if left + width > _LINE:
            left, line = 0.0, line + 1
        placed.append((left, line, width))
        left += width + _GAP
    return placed
