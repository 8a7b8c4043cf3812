"""Turns part of a YAML document into typed settings, or says what is wrong and where."""

import json
import re
import types
import typing
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from despur.config.yaml_files import Document, Key
from despur.errors import suggest

T = TypeVar("T")

_MAX_NAME_BYTES = 80
_IN_PLAIN_WORDS = {
    "a valid integer": "a whole number",
    "a valid number": "a number",
    "a valid string": "text",
    "a valid boolean": "true or false",
    "a valid array": "a list",
    "an object": "a mapping",
}


class InvalidSettingError(Exception):
    def __init__(self, key: Key, cause: str) -> None:
        super().__init__(cause)
        self.key, self.cause = key, cause


def parse(kind: type[T], data: object, document: Document, key: Key) -> T:
    try:
        return validate(kind, data)
    except InvalidSettingError as error:
        raise document.error((*key, *error.key), error.cause) from None


def validate(kind: type[T], data: object) -> T:
    """Strict, so that `true` is no number and "5" neither, but for reading 1e3 as an integer."""
    try:
        text = json.dumps(_whole_numbers({} if data is None else data))
        settings: T = _adapter(kind).validate_json(text, strict=True)  # type: ignore[arg-type]
    except ValidationError as failure:
        # A misspelt key also makes the right one go missing, and is the better thing to report.
        errors = sorted(failure.errors(), key=lambda e: not e["type"].startswith("unexpected"))
        raise _explain(kind, errors) from None
    return settings


def mapping(data: object, document: Document, key: Key, example: str) -> dict[str, Any]:
    if data is None:
        return {}
    if not isinstance(data, dict):
        raise document.error(key, f"expected a mapping such as {example}, not {shown(data)}")
    return data


def check_name(name: str, document: Document, key: Key) -> None:
    if not name.strip() or not name.isprintable() or len(name.encode()) > _MAX_NAME_BYTES:
        cause = f"a name is one line of at most {_MAX_NAME_BYTES} bytes, with nothing invisible"
        raise document.error(key, cause)


def shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def alternatives(annotation: object) -> tuple[Any, ...]:
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if union else (annotation,)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _whole_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _explain(kind: type, errors: list[ErrorDetails]) -> InvalidSettingError:
    error = errors[0]
    key, owner = _follow(kind, error["loc"])
    if error["type"].startswith("unexpected"):
        name, known = str(key[-1]), [field.name for field in fields(owner)]
        if "." in name and name.partition(".")[0] in known:
            return InvalidSettingError(key, "outside a space, keys are nested, not joined by dots")
        return InvalidSettingError(key, f"unknown key; {suggest(name.lower(), known)}")
    if error["type"] == "missing":
        return InvalidSettingError(key, "this key is required")
    if error["type"] == "value_error":
        return InvalidSettingError(key, str(error["ctx"]["error"]))
    # A setting that takes several types fails once for each.
    wanted = [
        e["msg"].removeprefix("Input should be ")
        for e in errors
        if _follow(kind, e["loc"])[0] == key
    ]
    cause = " or ".join(dict.fromkeys(_IN_PLAIN_WORDS.get(phrase, phrase) for phrase in wanted))
    value = error["input"]
    hint = ""
    if "text" in cause and isinstance(value, int | float):
        hint = "; put it in quotation marks"
    elif "number" in cause and isinstance(value, str) and re.fullmatch(r"[-+.,\d e%]+", value):
        hint = "; write it without quotation marks, commas, spaces or %"
    return InvalidSettingError(key, f"should be {cause}, not {shown(value)}{hint}")


def _follow(kind: Any, location: Key) -> tuple[Key, Any]:
    """The part of pydantic's location that names keys, and the dataclass that owns the last."""
    key: list[str | int] = []
    owner = kind
    for part in location:
        if is_dataclass(kind):
            owner, kind = kind, typing.get_type_hints(kind).get(str(part))
            kind = next(filter(is_dataclass, alternatives(kind)), kind)
        elif typing.get_origin(kind) is dict:
            kind = typing.get_args(kind)[1]
        else:
            break
        key.append(part)
    return tuple(key), owner
