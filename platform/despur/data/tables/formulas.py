"""Keeps a spreadsheet from running a CSV file's texts as formulas, and gives the texts back."""

import re
from collections.abc import Sequence

_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    bare = text.lstrip("'")
    return bare if guarded(bare) != bare else text


def is_predicted(header: Sequence[str]) -> bool:
    """Whether `despur predict` wrote the file, and so guarded its texts."""
    return "prediction" in header and any(name.startswith("probability_") for name in header)
