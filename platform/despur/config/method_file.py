"""Reads a method: terms with their settings, a shipped method's name, or a list of those."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from despur import catalogue
from despur.config.parsing import mapping, parse
from despur.config.space_file import SpaceEntry, read_entries
from despur.config.yaml_files import Document, Key, read_yaml
from despur.errors import suggest
from despur.settings import Settings
from despur.terms.auxiliary.weak_learner import anchored


@dataclass
class _Gathered:
    terms: dict[str, tuple[dict[str, Any], Document, Key]] = field(default_factory=dict)
    """Each term's settings, and where it was last written."""
    space: dict[str, SpaceEntry] = field(default_factory=dict)


def read_method(
    data: object, document: Document, key: Key, folder: Path
) -> tuple[Mapping[str, Settings], dict[str, SpaceEntry]]:
    """The terms, and the named methods' spaces less the settings that a later entry gives."""
    gathered = _Gathered()
    _gather(gathered, data, document, key)
    method = {
        name: anchored(parse(catalogue.component("terms", name).settings_type, *written), folder)
        for name, written in sorted(gathered.terms.items())
    }
    return method, gathered.space


def shipped_terms(name: str) -> Mapping[str, Settings]:
    """As the method's file in `methods/` declares them."""
    path = catalogue.shipped("methods")[name]
    return read_method(name, read_yaml(path), ("method",), path.parent)[0]


def _gather(gathered: _Gathered, data: object, document: Document, key: Key) -> None:
    if isinstance(data, list):
        for i, part in enumerate(data):
            _gather(gathered, part, document, (*key, i))
    elif isinstance(data, str):
        if data not in (known := catalogue.shipped("methods")):
            hint = suggest(data, known)
            if data in catalogue.components("terms"):
                hint = f"for the term, write {{{data}: {{}}}}"
            raise document.error(key, f"no shipped method {data!r}; {hint}")
        file = read_yaml(known[data])
        _gather(gathered, file.data["method"], file, ("method",))
        space, folder = file.data.get("space"), known[data].parent
        gathered.space |= read_entries(space, file, ("space",), folder, shipped=True)
    else:
        for name, given in mapping(data, document, key, "{alignment: {}}").items():
            if catalogue.component("terms", name) is None:
                hint = suggest(name, catalogue.components("terms"))
                if name in catalogue.shipped("methods"):
                    hint = f"for the shipped method, write `method: {name}`"
                raise document.error((*key, name), f"unknown term; {hint}")
            settings = mapping(given, document, (*key, name), "{SETTING: VALUE}")
            earlier = gathered.terms[name][0] if name in gathered.terms else {}
            gathered.terms[name] = (earlier | settings, document, (*key, name))
            for setting in settings:
                gathered.space.pop(f"method.{name}.{setting}", None)
