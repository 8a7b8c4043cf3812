"""A row's tokens, shaded by saliency. Those that purification keeps are underlined."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from despur.reports.plotting.lettering import drawable, short
from despur.reports.plotting.panels import WIDTH, Panel
from despur.reports.plotting.style import INK, MUTED, Pen

# Lengths along a line are in characters.
_LINE, _PADDING, _GAP = 96, 1.2, 0.4
_LINE_INCHES = 0.235


@dataclass(frozen=True)
class TokenRow:
    """One model's view of a row."""

    heading: str
    pen: Pen
    tokens: Sequence[str]
    saliency: Sequence[float]
    kept: Sequence[bool]
    special: Sequence[bool]


def saliency_panel(title: str, token_rows: Sequence[TokenRow]) -> Panel:
    layouts = [_flow(token_row.tokens) for token_row in token_rows]
    lines = sum(layout[-1][1] + 2 for layout in layouts)

    def draw(axes: Axes) -> None:
        top = 0
        for token_row, layout in zip(token_rows, layouts, strict=True):
            axes.text(0, top + 0.55, token_row.heading, color=MUTED, fontsize=8, va="center")
            _draw_tokens(axes, token_row, layout, top + 1)
            top += layout[-1][1] + 2
        axes.set(xlim=(0, _LINE), ylim=(lines, 0), yticks=[])
        axes.set_axis_off()

    return Panel(title, draw, height=0.4 + _LINE_INCHES * lines, width=2 * WIDTH)


def _draw_tokens(
    axes: Axes, token_row: TokenRow, layout: Sequence[tuple[float, int, float]], top: int
) -> None:
    counted = zip(token_row.saliency, token_row.special, strict=True)
    most = max((value for value, special in counted if not special), default=0) or 1
    for i, (left, line, width) in enumerate(layout):
        y, kept = top + line, token_row.kept[i]
        if not token_row.special[i]:
            shade = to_rgba(token_row.pen.colour, 0.55 * token_row.saliency[i] / most)
            axes.add_patch(Rectangle((left, y + 0.05), width, 0.75, facecolor=shade, lw=0))
        if kept:
            axes.add_patch(Rectangle((left, y + 0.8), width, 0.09, facecolor=INK, lw=0))
        style = {"color": INK if kept else MUTED, "ha": "center", "va": "baseline"}
        axes.text(left + width / 2, y + 0.6, short(token_row.tokens[i]), style, fontsize=8)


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
