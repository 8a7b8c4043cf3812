"""Whether what a task loaded has the form that training relies on. A user may have written it."""

import typing
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from despur.errors import suggest
from despur.metrics.classification import labels_of
from despur.metrics.metric import Direction, Metric
from despur.tasks.base import Role, Split, TaskData


def faults(data: object) -> Iterator[str]:
    """Each check relies on those before it, so only the first fault may be asked for."""
    if not isinstance(data, TaskData):
        yield f"`load` must return a TaskData, not a {type(data).__name__}"
        return
    for name, split in data.splits.items():
        yield from (f"the split {name!r} {cause}" for cause in _of_split(split, len(data.labels)))
    roles = [split.role for split in data.splits.values()]
    if roles.count("train") != 1 or roles.count("aux") > 1:
        yield "there must be one split with role train, and at most one with role aux"


def _of_split(split: Split, classes: int) -> Iterator[str]:
    if split.role not in (roles := typing.get_args(Role)):
        yield f"has the role {split.role!r}; use one of: {', '.join(roles)}"
    if len(split.texts) not in (1, 2) or any(isinstance(column, str) for column in split.texts):
        yield "must have its texts as (column,) or (first, second)"
    if not (rows := len(split)):
        yield "has no rows"
    if len(split.texts[-1]) != rows:
        yield f"has {rows:,} first texts and {len(split.texts[-1]):,} second ones"
    if split.role == "train" and split.gold is None:
        yield "has no labels to train on"
    labels = classed.labels if (classed := labels_of(split.gold)) else None
    for what, numbers in (("labels", labels), ("clusters", split.clusters)):
        if numbers is not None and not _is_one_integer_each(numbers, rows):
            yield f"must have its {what} as a NumPy array of {rows:,} integers, one for each row"
    if labels is not None and not 0 <= labels.min() <= labels.max() < classes:
        yield f"has labels from {labels.min()} to {labels.max()}, not from 0 to {classes - 1}"
    # despur's own classes declare all that they report.
    if labels is not None and split.gold and not type(split.gold).__module__.startswith("despur."):
        declared = {metric.name: metric for metric in split.gold.declarations()}
        for name in (*split.gold.metrics(), *split.gold.score(labels)):
            if name not in declared or declared[name].direction not in typing.get_args(Direction):
                yield (
                    f"has the metric {name!r} without saying which way is better; have "
                    f"`declarations()` return Metric({name!r}, DIRECTION), where DIRECTION is "
                    '"higher", "lower" or "zero"'
                )


def _is_one_integer_each(numbers: object, rows: int) -> bool:
    return (
        isinstance(numbers, np.ndarray) and numbers.shape == (rows,) and numbers.dtype.kind in "iu"
    )


def declarations(data: TaskData) -> dict[str, Metric]:
    """Each dev and test metric, by its SPLIT/METRIC and under that name."""
    return {
        f"{name}/{metric.name}": replace(metric, name=f"{name}/{metric.name}")
        for name, split in data.splits.items()
        if split.role in ("dev", "test") and split.gold
        for metric in split.gold.declarations()
    }


def metric_names(data: TaskData, role: str) -> list[str]:
    """Each SPLIT/METRIC of the splits with this role."""
    return [
        f"{name}/{metric}"
        for name, split in data.splits.items()
        if split.role == role and split.gold
        for metric in split.gold.metrics()
    ]


def no_such_metric(data: TaskData, name: str, role: str) -> str:
    """If the task says why it lacks the metric, that is the cause, and not a slip in its name."""
    if why := data.lacks.get(name) or data.lacks.get(name.partition("/")[0]):
        return f"no {role} metric {name!r}. {why}"
    hint = suggest(name, metric_names(data, role), if_none=f"the task has no {role} split")
    return f"no {role} metric {name!r}; {hint}"
