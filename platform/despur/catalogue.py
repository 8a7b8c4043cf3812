"""Finds terms, tasks, and the shipped jobs, methods and spaces by name.

A built-in term or task is a module that defines `TERM` or `TASK`; its name is the module's.
Listing them reads their source and imports nothing, since a term imports torch.
"""

import ast
import importlib
import re
from pathlib import Path
from typing import Any, Literal

from despur import plugins

_PACKAGE = Path(__file__).parent
_EXPORT = {"terms": "TERM", "tasks": "TASK"}


def components(kind: plugins.Kind) -> dict[str, str]:
    """Each name, with a line about it."""
    shipped = built_in(kind)
    others = sorted(plugins.references(kind).items())
    return shipped | {
        name: f"From {reference}." for name, reference in others if name not in shipped
    }


def built_in(kind: plugins.Kind) -> dict[str, str]:
    """Each name, with the first line of its module's docstring."""
    summaries = {}
    for name, path in _modules(kind).items():
        source = path.read_text(encoding="utf-8")
        if re.search(rf"^{_EXPORT[kind]}\b", source, re.MULTILINE):
            summaries[name] = (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
    return summaries


def component(kind: plugins.Kind, name: str) -> Any:
    """The class with this name, or None."""
    module = importlib.import_module(f"despur.{kind}.{name}") if name in _modules(kind) else None
    return getattr(module, _EXPORT[kind], None) or plugins.load(kind, name)


def _modules(kind: str) -> dict[str, Path]:
    folders = importlib.import_module(f"despur.{kind}").__path__
    return {path.stem: path for folder in folders for path in sorted(Path(folder).glob("*.py"))}


def shipped(kind: Literal["jobs", "methods", "search_spaces"]) -> dict[str, Path]:
    # A wheel carries these folders inside the package; a checkout has them at its root.
    folder = _PACKAGE / kind if (_PACKAGE / kind).is_dir() else _PACKAGE.parents[1] / kind
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def summary(path: Path) -> str:
    """A shipped file's opening comment line."""
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
