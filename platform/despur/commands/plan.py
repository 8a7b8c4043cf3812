"""`despur run --dry-run`: check a job, and say what it would cost."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from despur.conclusions.forecast import forecast
from despur.config.job import FOR_THE_CPU, Job
from despur.models.hardware import device_name, training_device
from despur.reports.tables.terminal import duration
from despur.runner import preflight
from despur.runner.inputs import InputLoader
from despur.runner.timing import seconds_per_run


@dataclass(frozen=True)
class ArmPlan:
    arm: str
    budget: str
    runs: int
    """The most, over all conditions, confirming included."""
    seconds_per_run: float


@dataclass(frozen=True)
class Plan:
    arms: list[ArmPlan]
    device: str
    workers: int
    notes: list[str]

    def __str__(self) -> str:
        lines = [
            f"{arm.arm}: {arm.budget}, {arm.runs} runs of about {duration(arm.seconds_per_run)}"
            for arm in self.arms
        ]
        seconds = sum(arm.runs * arm.seconds_per_run for arm in self.arms)
        total = (
            f"In all {sum(arm.runs for arm in self.arms)} runs: about "
            f"{duration(seconds / self.workers)} with {self.workers} at a time on this machine's "
            f"{self.device}, judged from a few steps of each arm's first config."
        )
        return "\n".join([*lines, total, *self.notes])


def plan(job: Job, data: Path | None, study: Path | None = None) -> Plan:
    """If the folder `study` has results already, they say how noisy this job is."""
    loader = InputLoader(data, job.source)
    job = preflight.check(job, loader)
    cpus = 1 if job.resources.cpus == "auto" else job.resources.cpus
    threads = job.train.threads or cpus
    timed = replace(job, train=replace(job.train, threads=threads))
    device = torch.device("cpu") if job.resources.gpus == 0 else training_device(FOR_THE_CPU)
    arms = []
    for arm in job.arms:
        budget, seconds = job.budget(arm), seconds_per_run(timed, arm, loader, device)
        runs = len(job.conditions) * (budget.most_runs(seconds) + job.most_confirm_seeds)
        arms.append(ArmPlan(arm.name, budget.describe(), runs, seconds))
    # Runs that share a GPU also share its speed, so a fraction doesn't count as more workers.
    cores = max(1, (os.cpu_count() or 1) // threads)
    workers = torch.cuda.device_count() if device.type == "cuda" else cores
    notes = ["Racing may take fewer."] if any(job.budget(arm).raced for arm in job.arms) else []
    if job.confirm_seeds == "auto":
        notes.append(f"Most arms stop well before their {job.most_confirm_seeds} confirm seeds.")
    notes += [forecast(job.document(), study), *preflight.notes(job, job.conditions[0], loader)]
    return Plan(arms, device_name(device), workers, notes)
