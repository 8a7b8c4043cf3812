"""Terms and tasks from other packages, named by an entry point or by `despur.register`.

A job file can only use a name. It never names code, so reading one runs nothing.
"""

import hashlib
import importlib.metadata
import json
import os
import pkgutil
import sys
from functools import cache
from pathlib import Path
from typing import Any, Literal

from despur.errors import InputError, describe

Kind = Literal["terms", "tasks"]

# The environment carries what is registered to the workers, and to a submitted study's driver.
_VARIABLE = "DESPUR_REGISTERED"
_BASES = {"terms": "despur.terms.base:Term", "tasks": "despur.tasks.base:Task"}

_loaded: dict[str, tuple[str, type]] = {}


def references(kind: Kind) -> dict[str, str]:
    """Each name's `module:Class`. Nothing is imported."""
    registered = {
        key.removeprefix(f"{kind}/"): reference
        for key, reference in _registered().items()
        if key.startswith(f"{kind}/")
    }
    return _installed(kind) | registered


def add(kind: Kind, name: str, reference: str) -> None:
    _resolve(kind, name, reference)
    os.environ[_VARIABLE] = json.dumps(_registered() | {f"{kind}/{name}": reference})


def load(kind: Kind, name: str) -> Any:
    """The class with this name, or None."""
    if (reference := references(kind).get(name)) is None:
        return None
    component = _resolve(kind, name, reference)
    _loaded[f"{kind}/{name}"] = (reference, component)
    return component


def variables() -> dict[str, str]:
    """What another process needs in its environment to find the classes that were loaded here."""
    used = {key: reference for key, (reference, _) in _loaded.items()}
    return {_VARIABLE: json.dumps(used)} if used else {}


def sources() -> list[Path]:
    """The top-level package, or the lone module, of each class that was loaded here."""
    names = {reference.partition(":")[0].partition(".")[0] for reference, _ in _loaded.values()}
    modules = (sys.modules[name] for name in sorted(names))
    places = (place for m in modules for place in getattr(m, "__path__", None) or [m.__file__])
    return [Path(str(place)).resolve() for place in places]


def version(kind: Kind, name: str) -> str | None:
    """A hash of the file that defines a class that was loaded here."""
    if f"{kind}/{name}" not in _loaded:
        return None
    module = sys.modules[_loaded[f"{kind}/{name}"][1].__module__]
    return hashlib.sha256(Path(str(module.__file__)).read_bytes()).hexdigest()[:16]


def _resolve(kind: Kind, name: str, reference: str) -> type:
    where = f"the {kind[:-1]} {name!r} ({reference})"
    try:
        component = pkgutil.resolve_name(reference)
    except Exception as error:
        raise InputError(f"{where} could not be imported ({describe(error)})") from None
    base = pkgutil.resolve_name(_BASES[kind])
    if not (isinstance(component, type) and issubclass(component, base)):
        raise InputError(f"{where} is not a subclass of despur.extend.{base.__name__}")
    if kind == "terms" and not hasattr(component, "settings_type"):
        raise InputError(f"{where} has no `settings_type`")
    return component


def _registered() -> dict[str, str]:
    return dict(json.loads(os.environ.get(_VARIABLE) or "{}"))


@cache
def _installed(kind: Kind) -> dict[str, str]:
    points = importlib.metadata.entry_points(group=f"despur.{kind}")
    return {point.name: f"{point.module}:{point.attr}" for point in points}
