"""Keeps a model that is trained already from being chosen on rows that it may have seen."""

from collections.abc import Iterable
from dataclasses import replace

from despur.config.job import Job
from despur.models.pretrained import ModelSettings
from despur.runner.inputs import InputLoader
from despur.tasks.base import Task
from despur.tasks.public.nli import OnMnli


def task_for(task: Task, models: Iterable[ModelSettings], loader: InputLoader) -> Task:
    """Any trained head counts, since a model's label names don't say what it was trained on."""
    is_trained = (loader.model(model)[0].head.labels for model in models)
    if isinstance(task, OnMnli) and task.dev == "auto" and any(is_trained):
        return replace(task, dev="mismatched")
    return task


def with_unseen_dev(job: Job, loader: InputLoader) -> Job:
    models = [job.model]
    for arm in job.arms:
        names = arm.space["model.name"].edges() if "model.name" in arm.space else ()
        models += [replace(job.model, name=str(name)) for name in names]
    conditions = (replace(c, task=task_for(c.task, models, loader)) for c in job.conditions)
    return replace(job, conditions=tuple(conditions))
