"""`despur run --dry-run`: check a job, and say what it would cost."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from despur.conclusions.forecast import forecast, too_few_rows
from despur.config.job import FOR_THE_CPU, Job
from despur.metrics.classification import groups_of
from despur.models.hardware import device_name, training_device
from despur.reports.tables.status import duration
from despur.runner import preflight
from despur.runner.estimate import ArmEstimate, estimate
from despur.runner.inputs import InputLoader
from despur.storage.store import MANIFEST, Store


@dataclass(frozen=True)
class Plan:
    arms: list[ArmEstimate]
    budgets: dict[str, str]
    device: str
    workers: int
    notes: list[str]

    def __str__(self) -> str:
        lines = [self._line(arm) for arm in self.arms]
        seconds = sum(arm.seconds for arm in self.arms) / self.workers
        lines.append(
            f"In all {sum(arm.runs for arm in self.arms)} runs: about {duration(seconds)} with "
            f"{self.workers} at a time on this machine's {self.device}, judged from a few steps of "
            "each arm's first config."
        )
        unshared = sum(arm.unshared_seconds for arm in self.arms) / self.workers
        if unshared > 1.05 * seconds:
            lines.append(f"Runs share stages. Without that it would be {duration(unshared)}.")
        return "\n".join([*lines, *self.notes])

    def _line(self, arm: ArmEstimate) -> str:
        if not arm.runs:
            return f"{arm.arm}: finished"
        runs = f"{arm.runs} more runs" if arm.finished else f"{arm.runs} runs"
        each = duration(arm.seconds / arm.runs)
        return f"{arm.arm}: {self.budgets[arm.arm]}, {runs} of about {each}"


def plan(
    job: Job, data: Path | None, study: Path | None = None, *, in_process: bool = False
) -> Plan:
    """What the folder `study` holds already isn't counted, and says how noisy this job is."""
    loader = InputLoader(data, job.source)
    job = preflight.check(job, loader)
    cpus = 1 if job.resources.cpus == "auto" else job.resources.cpus
    threads = job.train.threads or cpus
    timed = replace(job, train=replace(job.train, threads=threads))
    device = torch.device("cpu") if job.resources.gpus == 0 else training_device(FOR_THE_CPU)
    store = Store.open(study) if study and (study / MANIFEST).is_file() else None
    # Runs that share a GPU also share its speed, so a fraction doesn't count as more workers.
    cores = max(1, (os.cpu_count() or 1) // threads)
    workers = 1 if in_process else torch.cuda.device_count() if device.type == "cuda" else cores
    notes = ["Racing may take fewer."] if any(job.budget(arm).raced for arm in job.arms) else []
    if job.confirm_seeds == "auto":
        notes.append(f"Most arms stop well before their {job.most_confirm_seeds} confirm seeds.")
    notes += [forecast(job.stored(), study), *preflight.notes(job, job.conditions[0], loader)]
    splits = loader.data(job.conditions[0].task).splits
    groups = {name: list(groups_of(split.gold) or ()) for name, split in splits.items()}
    notes += too_few_rows(job.stored(), groups)
    budgets = {arm.name: job.budget(arm).describe() for arm in job.arms}
    return Plan(
        estimate(timed, loader, device, store), budgets, device_name(device), workers, notes
    )
