"""A JSON Schema of job files, for editors. pydantic gives each dataclass's, and this joins them.

It knows each key by itself. What holds between keys, or needs the data, only the parser checks.
"""

from typing import Any

from pydantic import TypeAdapter

from despur import catalogue
from despur.config.arms import ArmKeys
from despur.config.job import Resources
from despur.config.job_file import JobKeys
from despur.config.search_settings import SearchSettings
from despur.config.space_file import ListKeys, RangeKeys
from despur.models.pretrained import Lora, ModelSettings
from despur.settings import names_in
from despur.training.config import TrainSettings

Schema = dict[str, Any]

_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}


def job_schema() -> Schema:
    nested: Schema = {}

    def of(settings: type, **parts: Schema) -> Schema:
        """pydantic's schema of a dataclass. `parts` are those of its untyped fields."""
        schema = TypeAdapter(settings).json_schema(ref_template="#/definitions/{model}")
        nested.update(schema.pop("$defs", {}))
        for key, part in parts.items():
            description = schema["properties"][key]["description"]
            schema["properties"][key] = {"description": description, "allOf": [part]}
        return schema if "required" in schema else schema | _keys(schema["properties"])

    tasks = {name: of(catalogue.component("tasks", name)) for name in catalogue.components("tasks")}
    terms = {
        name: of(catalogue.component("terms", name).settings_type) | {"description": summary}
        for name, summary in catalogue.components("terms").items()
    }
    method, space = {"$ref": "#/definitions/method"}, {"$ref": "#/definitions/space"}
    job = of(
        JobKeys,
        task=_task(tasks),
        conditions=_keys(
            {
                f"task.{key}": {"description": about.get("description", "")}
                for task in tasks.values()
                for key, about in task["properties"].items()
                if key != "name"
            }
        ),
        model=of(ModelSettings),
        train=of(TrainSettings),
        space=space,
        arms={
            "type": "object",
            "minProperties": 1,
            "additionalProperties": of(ArmKeys, method=method, space=space),
        },
        search=of(SearchSettings),
        resources=of(Resources),
    )
    named = {"enum": list(catalogue.shipped("methods"))}
    file = {"type": "string", "examples": list(catalogue.shipped("search_spaces"))}
    sections = {"model": of(ModelSettings), "model.lora": of(Lora), "train": of(TrainSettings)}
    sections |= {f"method.{name}": term for name, term in terms.items()}
    return job | {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "despur job",
        "definitions": {
            **nested,
            "method": {"anyOf": [_keys(terms), named, {"type": "array", "items": method}]},
            "space": {"anyOf": [_varied(sections), file, {"type": "array", "items": space}]},
            "dimension": {
                "anyOf": [
                    of(RangeKeys),
                    of(ListKeys),
                    {"type": "array", "items": _SCALAR},
                    _SCALAR,
                ]
            },
        },
    }


def _task(tasks: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "required": ["name"],
        "properties": {"name": {"enum": list(tasks)}},
        "allOf": [
            {"if": {"required": ["name"], "properties": {"name": {"const": name}}}, "then": task}
            for name, task in tasks.items()
        ],
    }


def _varied(sections: dict[str, Schema]) -> Schema:
    dimension = {"allOf": [{"$ref": "#/definitions/dimension"}]}
    return _keys(
        {
            f"{prefix}.{key}": dimension | {"description": about.get("description", "")}
            for prefix, section in sections.items()
            for key, about in section["properties"].items()
            if not (prefix == "train" and key in names_in(TrainSettings, "study", "free"))
        }
    )


def _keys(properties: Schema) -> Schema:
    """A key with nothing after it is null in YAML, which the parser takes for an empty mapping."""
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
