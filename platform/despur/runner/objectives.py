"""Checks the metrics that a job names, such as `select`, against its task's data."""

from collections.abc import Mapping
from dataclasses import replace

from despur.config.job import Condition, Job
from despur.config.yaml_files import Key
from despur.metrics.classification import labels_of
from despur.metrics.metric import Metric, parts
from despur.metrics.pairs import FLIP_RATE, PROBABILITY_SHIFT
from despur.runner.inputs import InputLoader
from despur.runner.trained_start import declared_data
from despur.tasks.validation import declarations, metric_names, no_such_metric

_ORDINARY = "dev/accuracy"
USUAL_COST = 2.0
"""The points of agreement that a repair may lose, unless a job allows another cost."""


def check_objectives(job: Job, loader: InputLoader) -> Job:
    """Returns the job with the defaults of `select`, `headline` and `search.ordinary` filled in."""
    job = replace(job, select=job.select or loader.data(job.conditions[0].task).select)
    headline = job.headline or loader.data(job.conditions[0].task).headline
    _check_splits_are_there(job, loader, headline)
    for condition in job.conditions:
        _check_select(job, condition, loader)
    declared = declarations(declared_data(job, job.conditions[0].task, loader))
    if (select := declared.get(str(job.select))) and select.direction == "zero":
        cause = f"the search seeks high or low values, but {select.name} is best at 0"
        raise job.source.error(("select",), cause)
    if headline:
        _check_metric(job, loader, headline, "test", ("headline",))
    job = _with_a_cost(job)
    ordinary = _checked_ordinary(job, loader, declared)
    return replace(job, headline=headline, search=replace(job.search, ordinary=ordinary))


def _checked_ordinary(job: Job, loader: InputLoader, declared: Mapping[str, Metric]) -> str | None:
    """The metric in which cost is measured, if the job has a cost."""
    ordinary, key = job.search.ordinary, ("search", "ordinary")
    if job.search.max_cost is not None and ordinary is None:
        is_unlabelled = loader.data(job.conditions[0].task).is_unlabelled
        ordinary = f"{parts(str(job.select))[0]}/agreement" if is_unlabelled else _ORDINARY
    if not ordinary:
        return ordinary
    _check_metric(job, loader, ordinary, "dev", key)
    if ordinary == job.select:
        cause = f"{ordinary} is also `select`; the cost is measured in another metric"
        raise job.source.error(key, cause)
    if declared[ordinary] != Metric(ordinary, "higher"):
        cause = f"cost is measured in a share of which more is better, and {ordinary} is not one"
        raise job.source.error(key, cause)
    return ordinary


def _check_splits_are_there(job: Job, loader: InputLoader, headline: str | None) -> None:
    """This needs no model, which may take long to download."""
    for condition in job.conditions:
        data = loader.data(condition.task)
        for key, name, role in (("select", job.select, "dev"), ("headline", headline, "test")):
            if name and parts(name)[0] in data.lacks:
                raise job.source.error((key,), no_such_metric(data, name, role))


def _with_a_cost(job: Job) -> Job:
    """A model that flags nothing has no flips, so a search for the fewest needs a limit."""
    metric = parts(str(job.select))[1].partition("/")[0]
    if metric not in (FLIP_RATE.name, PROBABILITY_SHIFT.name) or job.search.max_cost is not None:
        return job
    return replace(job, search=replace(job.search, max_cost=USUAL_COST))


def _check_metric(job: Job, loader: InputLoader, name: str, role: str, key: Key) -> None:
    for condition in job.conditions:
        data = declared_data(job, condition.task, loader)
        if name not in metric_names(data, role):
            raise job.source.error(key, no_such_metric(data, name, role))


def _check_select(job: Job, condition: Condition, loader: InputLoader) -> None:
    data = declared_data(job, condition.task, loader)
    splits, allowed = data.splits, metric_names(data, "dev")
    if not allowed:
        raise job.source.error(("task",), "a study needs a split with role dev, to choose on")
    name = parts(str(job.select))[0]
    if job.select not in allowed:
        if name in splits and splits[name].role != "dev":
            cause = (
                f"{name!r} is a {splits[name].role} split, and only a dev split may guide "
                f"choices; use one of: {', '.join(allowed)}"
            )
        else:
            cause = no_such_metric(data, str(job.select), "dev")
        raise job.source.error(("select",), cause)
    gold = labels_of(splits[name].gold)
    if gold and gold.labels.min() == gold.labels.max() and job.search.max_cost is None:
        cause = (
            f"every row of {name!r} has the same label, so a model that always gives it would "
            "win; choose on a split with several labels"
        )
        raise job.source.error(("select",), cause)
