"""What is different in a study whose model is a trained classifier already."""

from collections.abc import Iterable
from dataclasses import replace

from despur.config.job import Job
from despur.models.pretrained import ModelSettings
from despur.runner.inputs import InputLoader
from despur.tasks.base import Task, TaskData
from despur.tasks.files import Files
from despur.tasks.public.nli import OnMnli
from despur.training.config import Config


def task_for(task: Task, models: Iterable[ModelSettings], loader: InputLoader) -> Task:
    if isinstance(task, OnMnli) and task.dev == "auto" and _any_trained(models, loader):
        return replace(task, dev="mismatched")
    return task


def with_unseen_dev(job: Job, loader: InputLoader) -> Job:
    conditions = (replace(c, task=task_for(c.task, _models(job), loader)) for c in job.conditions)
    return replace(job, conditions=tuple(conditions))


def may_have_seen(job: Job, task: Task, loader: InputLoader) -> bool:
    """Nothing says which of a user's own rows their classifier was trained on."""
    return isinstance(task, Files) and _any_trained(_models(job), loader)


def declared_data(job: Job, task: Task, loader: InputLoader) -> TaskData:
    """The task's data, which declares each metric that all of the job's runs will have."""
    data = loader.data(task)
    configs = [Config(task, model, job.train, {}) for model in _models(job)]
    if data.is_unlabelled:
        data = replace(data, labels=loader.target(configs[0]).classes)
    if all(map(loader.starts_trained, configs)):
        return data.for_trained_start()
    return data


def _models(job: Job) -> list[ModelSettings]:
    models = []
    for arm in job.arms:
        names = arm.space["model.name"].edges() if "model.name" in arm.space else [job.model.name]
        models += [replace(job.model, name=str(name)) for name in names]
    return models


def _any_trained(models: Iterable[ModelSettings], loader: InputLoader) -> bool:
    """Any trained head counts, since a model's label names don't say what it was trained on."""
    return any(loader.model(model)[0].head.labels for model in models)
