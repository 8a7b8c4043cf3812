"""Users' text in a figure. It is never read as mathematics, and no character goes missing.

A character that no font here has is drawn as its code point, such as ⟨U+4E2D⟩. An SVG file gets
the character back, since its viewer brings fonts of its own.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager
from matplotlib.axis import Axis

_WIDE_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei")


@cache
def families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]


def drawable(text: str) -> str:
    return "".join(c if c == "\n" or _has_glyph(c) else f"⟨U+{ord(c):04X}⟩" for c in text)


def restored(svg: str) -> str:
    def character(match: re.Match[str]) -> str:
        meant = chr(int(match[1], 16))
        return meant if meant.isprintable() and not _has_glyph(meant) else match[0]

    return re.sub("⟨U\\+((?:10|[0-9A-F])?[0-9A-F]{4})⟩", character, svg)


def short(text: str, most: int = 26) -> str:
    """On one line. The middle goes, since long names tend to differ at either end."""
    text = " ".join(text.split())
    if len(drawable(text)) <= most:
        return text
    for half in range(most // 2, 1, -1):
        cut = f"{text[:half]}…{text[-(half - 1) :]}"
        if len(cut) < len(text) and len(drawable(cut)) <= most:
            return cut
    return text if len(text) < 5 else f"{text[:2]}…{text[-1]}"


def name_ticks(axis: Axis, names: Iterable[str], most: int = 22) -> None:
    """A tick for each name, at 0, 1, 2 and so on."""
    labels = [drawable(short(name, most)) for name in names]
    axis.set_ticks(range(len(labels)), labels)
    axis.set_tick_params(length=0)
    axis.grid(False)


@cache
def _has_glyph(character: str) -> bool:
    # Control characters would make an SVG file ill-formed, or turn the text around.
    if unicodedata.category(character).startswith("C"):
        return False
    fonts = (font_manager.get_font(font_manager.findfont(name)) for name in families())
    return any(font.get_char_index(ord(character)) for font in fonts)
