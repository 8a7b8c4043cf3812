"""Reads a job's `conditions`: one task for each combination of the listed values."""

import itertools
import math
from dataclasses import asdict, fields
from pathlib import Path

from despur.config.job import Condition
from despur.config.parsing import InvalidSettingError, mapping, validate
from despur.config.space import written
from despur.config.yaml_files import Document
from despur.errors import suggest
from despur.tasks.base import Task

MAX_CONDITIONS = 1000


def read_conditions(
    data: object, task: Task, document: Document, folder: Path
) -> tuple[Condition, ...]:
    listed = mapping(data, document, ("conditions",), "{task.leak_rate: [0.6, 0.9]}")
    listed = {key: v if isinstance(v, list) else [v] for key, v in listed.items()}
    known = [f"task.{field.name}" for field in fields(task) if field.name != "name"]
    for key, values in listed.items():
        if key not in known:
            raise document.error(("conditions", key), f"not a task setting; {suggest(key, known)}")
        if not values or {list, dict} & set(map(type, values)):
            raise document.error(("conditions", key), "expected a list of values")
        if len(set(values)) < len(values):
            raise document.error(("conditions", key), "a value is listed twice")
    if math.prod(map(len, listed.values())) > MAX_CONDITIONS:
        raise document.error(("conditions",), f"more than {MAX_CONDITIONS:,} conditions")

    conditions = []
    names = [key.removeprefix("task.") for key in listed]
    for point in itertools.product(*listed.values()):
        try:
            varied = validate(type(task), asdict(task) | dict(zip(names, point, strict=True)))
        except InvalidSettingError as error:
            place = ("conditions", *(f"task.{part}" for part in error.key[:1]))
            raise document.error(place, error.cause) from None
        values = {name: getattr(varied, name) for name in names}
        label = ",".join(f"{name}={written(value)}" for name, value in values.items())
        values = {f"task.{name}": value for name, value in values.items()}
        conditions.append(Condition(label, values, varied.anchored(folder)))
    return tuple(conditions)
