"""Reads a space, inline or from a file, and checks it against the settings that it varies."""

import itertools
import math
import typing
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from despur import catalogue
from despur.config import space as spaces
from despur.config.parsing import (
    InvalidSettingError,
    alternatives,
    mapping,
    parse,
    shown,
    validate,
)
from despur.config.space import Choices, Dimension, Range, Space, Value, Values, When
from despur.config.yaml_files import Document, Key, read_yaml
from despur.data.paths import beside
from despur.errors import InputError, suggest
from despur.models.pretrained import ModelSettings
from despur.settings import Settings, names_in, required, setting

_EXAMPLE = "{train.lr: {low: 1e-5, high: 1e-4, log: true}}"
_MAX_CORNERS = 5000
_MAX_STEPS = 1e9
_MAX_BRANCHES = 1000
_WHEN = "Vary it only while these keys have one of these values."


@dataclass(frozen=True, kw_only=True)
class RangeKeys(Settings):
    low: float = required("The least value.")
    high: float = required("The greatest value.")
    log: bool = setting(False, "Draw on a logarithmic scale.")
    step: float | None = setting(None, "Only low, low + step, and so on.", gt=0)
    when: Any = setting(None, _WHEN)


@dataclass(frozen=True, kw_only=True)
class ListKeys(Settings):
    values: Any = required("One of these.")
    when: Any = setting(None, _WHEN)


@dataclass(frozen=True)
class SpaceEntry:
    """One key of a space as it was written, and where."""

    data: object
    document: Document
    key: Key
    folder: Path
    shipped: bool = False

    def error(self, cause: str) -> InputError:
        return self.document.error(self.key, cause)


def read_entries(
    data: object, document: Document, key: Key, folder: Path, *, shipped: bool = False
) -> dict[str, SpaceEntry]:
    """A mapping, the name or path of a file that holds one, or a list of those."""
    if isinstance(data, list):
        parts = (
            read_entries(part, document, (*key, i), folder, shipped=shipped)
            for i, part in enumerate(data)
        )
        return {name: entry for part in parts for name, entry in part.items()}
    if isinstance(data, str):
        known = catalogue.shipped("search_spaces")
        nearby = beside(folder, data)
        path = nearby if nearby.is_file() else known.get(data)
        if path is None:
            cause = f"no file {nearby}, and no shipped space {data!r}"
            raise document.error(key, f"{cause}; {suggest(data, known)}")
        document, key, folder = read_yaml(path), (), path.parent
        data, shipped = document.data, shipped or path != nearby
    entries = mapping(data, document, key, _EXAMPLE)
    return {
        name: SpaceEntry(v, document, (*key, name), folder, shipped) for name, v in entries.items()
    }


def widened_for(start: object, entries: Mapping[str, SpaceEntry]) -> dict[str, SpaceEntry]:
    """A shipped logarithmic range grows to hold an arm's `start`. A job's own range doesn't."""
    configs = [c for c in start if isinstance(c, dict)] if isinstance(start, list) else []
    widened = dict(entries)
    for key, entry in entries.items():
        values = [c[key] for c in configs if type(c.get(key)) in (int, float) and c[key] > 0]
        if values and entry.shipped and isinstance(ends := entry.data, dict) and ends.get("log"):
            wider = {"low": min(ends["low"], *values), "high": max(ends["high"], *values)}
            widened[key] = replace(entry, data=ends | wider)
    return widened


def build_space(entries: Mapping[str, SpaceEntry], parts: Mapping[str, Any], arm: str) -> Space:
    """`parts` are the arm's settings, by the prefix of their keys."""
    plain = {}
    for key in sorted(entries):
        _check_key(key, entries[key], parts, arm)
        plain[key] = _dimension(entries[key], key, _kinds(key, parts))
    space: dict[str, Dimension] = {}
    for key, dimension in plain.items():
        if (when := _when(key, entries, plain, parts, arm)) is not None:
            space[key] = replace(dimension, when=when)
    if math.prod(space[key].size() for key in spaces.parents(space)) > _MAX_BRANCHES:
        cause = f"the keys under `when` have more than {_MAX_BRANCHES:,} combinations"
        raise next(entries[key] for key in space if space[key].when).error(cause)
    for prefix, settings in parts.items():
        section = {key: dim for key, dim in space.items() if key.rpartition(".")[0] == prefix}
        _check_corners(section, prefix, settings, entries)
    return space


def read_start(
    data: object, space: Space, document: Document, key: Key, folder: Path
) -> tuple[Values, ...] | None:
    if data is None:
        return None
    if not isinstance(data, list):
        raise document.error(key, "expected a list of configs, such as [{train.lr: 1e-4}]")
    start = []
    for i, config in enumerate(data):
        values = {}
        for name, value in mapping(config, document, (*key, i), "{train.lr: 1e-4}").items():
            if name not in space:
                cause = f"the arm's space doesn't vary this; {suggest(name, space)}"
                raise document.error((*key, i, name), cause)
            value = _anchored(name, value, folder)
            if not (dimension := space[name]).holds(value):
                raise document.error((*key, i, name), f"the space doesn't hold {shown(value)}")
            values[name] = spaces.typed_value(dimension, value)
        start.append(values)
    return tuple(start)


def _kinds(key: str, parts: Mapping[str, Any]) -> tuple[Any, ...]:
    prefix, _, name = key.rpartition(".")
    return alternatives(typing.get_type_hints(type(parts[prefix]))[name])


def _written_when(entry: SpaceEntry) -> SpaceEntry:
    data = entry.data.get("when") if isinstance(entry.data, dict) else None
    return replace(entry, data=data, key=(*entry.key, "when"))


def _when(
    key: str, entries: Mapping[str, SpaceEntry], space: Space, parts: Mapping[str, Any], arm: str
) -> When | None:
    """None if it never holds in this arm. A setting that the arm doesn't vary is judged now."""
    written = _written_when(entries[key])
    listed = mapping(written.data, written.document, written.key, "{train.decay: cosine}")
    when, ever = [], True
    for parent, data in sorted(listed.items()):
        entry = replace(written, data=data, key=(*written.key, parent))
        _check_key(parent, entry, parts, arm)
        allowed = _choices(entry, parent, _kinds(parent, parts))
        prefix, _, name = parent.rpartition(".")
        for value in allowed.values:
            _check_value(entry, parts[prefix], name, value)
        if parent not in space:
            ever &= allowed.holds(getattr(parts[prefix], name))
        elif not isinstance(space[parent], Choices):
            raise entry.error("`when` needs a key whose values are a list, and this is a range")
        elif _written_when(entries[parent]).data:
            raise entry.error("this key has a `when` itself; name its keys here instead")
        else:
            ever &= any(map(space[parent].holds, allowed.values))
            if key.startswith("model.") or _names_a_model(key):
                raise written.error("a model can't depend on a varied key; give it an arm instead")
            when.append((parent, allowed.values))
    return tuple(when) if ever else None


def _check_value(entry: SpaceEntry, settings: Any, name: str, value: Value) -> None:
    """A misspelt value would otherwise switch a dimension off in silence."""
    try:
        validate(type(settings), asdict(settings) | {name: value})
    except InvalidSettingError as error:
        if error.key:
            raise entry.error(error.cause) from None


def _check_key(key: str, entry: SpaceEntry, parts: Mapping[str, Any], arm: str) -> None:
    prefix, _, name = key.rpartition(".")
    known = [f"{p}.{field.name}" for p, settings in parts.items() for field in fields(settings)]
    term = prefix.removeprefix("method.")
    if key.partition(".")[0] == "task":
        raise entry.error("a space may not vary the task; list the values under `conditions`")
    if prefix == "train" and name in names_in(parts["train"], "study", "free"):
        raise entry.error("this is the same for a whole study; set it under `train`")
    if key == "model.lora" or (prefix == "model.lora" and prefix not in parts):
        raise entry.error("set `lora` under `model`, and vary its keys, such as model.lora.rank")
    if prefix not in parts and term in catalogue.components("terms"):
        raise entry.error(f"the method of arm {arm!r} has no term {term!r}")
    if key == "train.warmup" and parts["train"].warmup_steps is not None:
        raise entry.error("this has no effect while train.warmup_steps is set")
    if any(other.startswith(f"{key}.") for other in known):
        raise entry.error("a space's keys are whole names with dots, such as `train.lr`")
    if key not in known:
        raise entry.error(f"unknown setting; {suggest(key, known)}")


def _dimension(entry: SpaceEntry, key: str, kinds: tuple[Any, ...]) -> Dimension:
    if not isinstance(entry.data, dict):
        return _choices(entry, key, kinds)
    if "values" in entry.data or set(entry.data) == {"when"}:
        listed = parse(ListKeys, entry.data, entry.document, entry.key).values
        return _choices(replace(entry, data=listed), key, kinds)
    if key.startswith("model.") or not {int, float} & set(kinds):
        raise entry.error("this setting takes a list of values, not a range")
    keys = parse(RangeKeys, entry.data, entry.document, entry.key)
    low, high, step = keys.low, keys.high, keys.step
    if low >= high:
        raise entry.error(f"`low` ({low:g}) must be below `high` ({high:g})")
    if keys.log and low <= 0:
        raise entry.error(f"with `log`, `low` must be above 0, not {low:g}")
    if keys.log and step is not None and (step != 1 or float in kinds):
        raise entry.error("`log` and `step` don't go together; list the values instead")
    if float not in kinds:
        if not all(float(number).is_integer() for number in (low, high, step or 1)):
            raise entry.error("this setting is an integer, so its range must be of integers")
        low, high, step = int(low), int(high), int(step or 1)
    if step and (high - low) / step > _MAX_STEPS:
        raise entry.error(f"a range has at most {_MAX_STEPS:,.0f} steps")
    dimension = Range(low, high, keys.log, step)
    if not dimension.holds(high):
        raise entry.error(f"steps of {step:g} from {low:g} don't reach {high:g} exactly")
    return dimension


def _choices(entry: SpaceEntry, key: str, kinds: tuple[Any, ...]) -> Choices:
    values: list[Any] = entry.data if isinstance(entry.data, list) else [entry.data]
    if not values or any(isinstance(value, list | dict) for value in values):
        raise entry.error("expected a list of values, or a range with `low` and `high`")
    if len(set(values)) < len(values):
        raise entry.error("a value is listed twice")

    def typed(value: Value) -> Value:
        if type(value) is int and float in kinds:
            return float(value)
        return int(value) if type(value) is float and int in kinds and value % 1 == 0 else value

    return Choices(tuple(typed(_anchored(key, value, entry.folder)) for value in values))


def _names_a_model(key: str) -> bool:
    return key == "model.name" or key.endswith(".encoder")


def _anchored(key: str, value: Value, folder: Path) -> Value:
    """A model's folder is relative to the file that names it."""
    if _names_a_model(key) and isinstance(value, str):
        return ModelSettings(name=value).anchored(folder).name
    return value


def _check_corners(
    space: Space, prefix: str, settings: Any, entries: Mapping[str, SpaceEntry]
) -> None:
    """Settings are valid over a space if they are at its corners."""
    edges = [dimension.edges() for dimension in space.values()]
    corners = itertools.chain(
        ([e[i % len(e)] for e in edges] for i in range(max(map(len, edges), default=0))),
        itertools.islice(itertools.product(*edges), _MAX_CORNERS),
    )
    for corner in corners:
        point = spaces.active(space, dict(zip(space, corner, strict=True)))
        values = {key.rpartition(".")[2]: value for key, value in point.items()}
        try:
            validate(type(settings), asdict(settings) | values)
        except InvalidSettingError as error:
            if error.key and (key := f"{prefix}.{error.key[0]}") in space:
                raise entries[key].error(error.cause) from None
            raise entries[next(iter(space))].error(f"at {shown(values)}: {error.cause}") from None
