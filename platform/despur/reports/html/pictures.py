"""Turns panels into images inside the page, and keeps their files."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from despur.hashing import digest
from despur.reports.html.parts import Figures
from despur.reports.plotting.panels import Format, Panel, render
from despur.reports.plotting.style import Pen

_PAGE_FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_DASHES = {"--": "5 2.5", "-.": "6 2 1.5 2", ":": "1.5 2.5"}


@dataclass(frozen=True)
class Image:
    address: str
    width: int
    height: int


@dataclass(frozen=True)
class Swatch:
    """A pen, as the attributes of a small SVG drawing."""

    colour: str
    fill: str
    dashes: str | None
    """None for no line."""
    marker: str


class Pictures:
    def __init__(self, formats: Iterable[Format]) -> None:
        self._formats: list[Format] = list(dict.fromkeys(["svg", *formats]))
        self.files: dict[str, bytes] = {}

    def functions(self) -> dict[str, Any]:
        """Those that `parts.html` calls."""
        return {
            "image": self.image,
            "embedded": embedded,
            "address": address,
            "swatch": swatch,
            "key_of": _key_of,
        }

    def image(self, words: Sequence[str], panel: Panel) -> Image:
        """The page has one key for a row of panels, so the panel's own legend is cut off."""
        drawn, name = render([panel], self._formats), self._file_name(words)
        self.files |= {f"{name}.{kind}": content for kind, content in drawn.files.items()}
        width, height = round(drawn.width), round(drawn.height_above_legend)
        size = f'width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
        svg = drawn.files["svg"].decode()
        svg = re.sub(r'width="[^"]*" height="[^"]*" viewBox="[^"]*"', size, svg, count=1)
        return Image(embedded(svg.encode()), width, height)

    def _file_name(self, words: Sequence[str]) -> str:
        plain = (re.sub(r"[^A-Za-z0-9_=.+]+", "-", word).strip("-") for word in words)
        name = "-".join(filter(None, plain))[:120]
        # Some file systems don't tell upper case from lower.
        taken = {file.casefold() for file in self.files}
        return f"{name}-{digest(list(words))[:6]}" if f"{name}.svg".casefold() in taken else name


def _key_of(figures: Figures) -> dict[str, Pen]:
    return {name: pen for panel in figures.panels.values() for name, pen in panel.legend.items()}


def embedded(svg: bytes) -> str:
    """As an image, an SVG file can neither run a script nor fetch anything."""
    font = f"font-family: {_PAGE_FONT}".encode()
    svg = re.sub(rb'(?<=<text style=")([^"]*)font-family: [^;"]*', rb"\1" + font, svg)
    return address(svg, "image/svg+xml")


def address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def swatch(pen: Pen) -> Swatch:
    style = MarkerStyle(pen.marker)
    outline = style.get_path().transformed(style.get_transform() + Affine2D().scale(8, -8))
    marker = "".join(
        "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in np.asarray(polygon))
        for polygon in outline.to_polygons(closed_only=False)
    )
    dashes = None if pen.dashes == "none" else _DASHES.get(pen.dashes, "none")
    return Swatch(pen.colour, "white" if pen.hollow else pen.colour, dashes, marker)
