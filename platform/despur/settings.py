"""How a component declares its settings.

These are standard dataclasses, so that the model core runs without pydantic. The job parser hands
them to pydantic, which reads the bounds from each field's metadata.
"""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields
from typing import Any, ClassVar, Literal

Scope = Literal["config", "content", "study", "free"]
"""What a setting has a say in. A config's id and the check on resuming follow from this.

config   It changes what a run trains: it is part of the id, and a study can't change it.
content  It names files or weights, whose fingerprint counts in its place.
study    It is the same for all of a study's runs, and no part of the id.
free     It changes no stored run, so a study may go on with another value.
"""


@dataclass(frozen=True, kw_only=True)
class Settings:
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


def setting(
    default: Any, description: str, *, scope: Scope = "config", added: bool = False, **bounds: float
) -> Any:
    """A field with its default (`MISSING` if required) and pydantic's `gt`, `ge`, `lt` and `le`.

    `added` says that released studies lack the setting, and that its default is what they did.
    """
    return field(
        default=default,
        metadata={"description": description, "scope": scope, "added": added, **bounds},
    )


def required(description: str, *, scope: Scope = "config", **bounds: float) -> Any:
    return setting(MISSING, description, scope=scope, added=False, **bounds)


def names_in(kind: Settings | type[Settings], *scopes: Scope) -> list[str]:
    return [f.name for f in fields(kind) if f.metadata.get("scope", "config") in scopes]


def stated(kind: type[Settings], values: Mapping[str, Any], *scopes: Scope) -> dict[str, Any]:
    """The values in these scopes, with None for an added setting that is at its default."""
    implied = {f.name: f.default for f in fields(kind) if f.metadata.get("added")}
    return {
        name: None if name in implied and values.get(name) == implied[name] else values.get(name)
        for name in names_in(kind, *scopes)
    }


def in_id(settings: Settings) -> dict[str, Any]:
    """The values that tell one config from another."""
    return stated(type(settings), asdict(settings), "config")
