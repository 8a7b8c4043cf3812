"""Checks the metrics that a job names besides `select`, against its task's data."""

from dataclasses import replace

from despur.config.job import Job
from despur.config.yaml_files import Key
from despur.metrics.metric import Metric
from despur.runner.inputs import InputLoader
from despur.tasks.validation import declarations, metric_names, no_such_metric

_ORDINARY = "dev/accuracy"


def check_objectives(job: Job, loader: InputLoader) -> Job:
    """Returns the job with `headline` and `search.ordinary` filled in, where they have defaults."""
    headline = job.headline or loader.data(job.conditions[0].task).headline
    ordinary = job.search.ordinary
    if job.search.max_cost is not None:
        ordinary = ordinary or _ORDINARY
    if headline:
        _check_metric(job, loader, headline, "test", ("headline",))
    if ordinary:
        _check_metric(job, loader, ordinary, "dev", ("search", "ordinary"))
    if ordinary and ordinary == job.select:
        cause = f"{ordinary} is also `select`; the cost is measured in another metric"
        raise job.source.error(("search", "ordinary"), cause)
    declared = declarations(loader.data(job.conditions[0].task))
    if (select := declared.get(str(job.select))) and select.direction == "zero":
        cause = f"the search seeks high or low values, but {select.name} is best at 0"
        raise job.source.error(("select",), cause)
    if ordinary and declared[ordinary] != Metric(ordinary, "higher"):
        cause = f"cost is measured in a share of which more is better, and {ordinary} is not one"
        raise job.source.error(("search", "ordinary"), cause)
    return replace(job, headline=headline, search=replace(job.search, ordinary=ordinary))


def _check_metric(job: Job, loader: InputLoader, name: str, role: str, key: Key) -> None:
    for condition in job.conditions:
        data = loader.data(condition.task)
        if name not in metric_names(data, role):
            raise job.source.error(key, no_such_metric(data, name, role))
