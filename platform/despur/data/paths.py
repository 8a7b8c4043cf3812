"""Finds the file or folder that a job file names."""

import difflib
import os
from pathlib import Path

from despur.errors import InputError


def beside(folder: Path, name: str) -> Path:
    """An absolute path. `name` may be relative to `folder`, open with ~, or come from Windows."""
    # Path.expanduser raises on a name such as "~draft.csv", where this leaves it as it is.
    name = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.lexists(folder / name):
        name = name.replace("\\", "/")
    return Path(os.path.realpath(folder / name))


def no_such_file(path: Path) -> InputError:
    names = {other.name.casefold(): other.name for other in path.parent.glob("*")}
    close = difflib.get_close_matches(path.name.casefold(), names, n=1, cutoff=0.8)
    hint = f"; did you mean {names[close[0]]!r}?" if close else ""
    return InputError(f"{path}: no such file{hint}")
