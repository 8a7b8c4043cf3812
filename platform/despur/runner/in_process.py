"""Trains runs in this process, one after another, without Ray."""

from collections.abc import Mapping
from pathlib import Path

import torch
from joblib import cpu_count
from torch import Tensor

from despur.config.job import FOR_THE_CPU, Job
from despur.errors import InputError, StudyError, Tell
from despur.models import hardware
from despur.runner.attempt import Attempt
from despur.runner.events import DeviceFault, Ended, Event, Progress
from despur.runner.executor import Request, RunSpec, Take, Work, cpus_for_each_run
from despur.runner.inputs import InputLoader
from despur.runner.weights import reported_weights
from despur.storage.records import Record


class InProcessExecutor:
    def __init__(self, job: Job) -> None:
        gpus = job.resources.gpus
        if gpus == "auto":
            gpus = int(hardware.training_device(FOR_THE_CPU).type == "cuda")
        elif gpus and not torch.cuda.is_available():
            raise InputError("resources: a run asks for a GPU, and torch finds none here")
        self.cores = int(cpu_count())
        # No other run shares the card, so each gets all of it.
        self.request = Request(cpus_for_each_run(job, gpus, self.cores, alone=True), int(gpus > 0))
        self._device = hardware.device_for(gpus)
        self._current: tuple[Work, Attempt] | None = None

    @property
    def running(self) -> int:
        return int(self._current is not None)

    def best_precision(self, narrow: bool) -> hardware.TrainingPrecision:
        return hardware.best_precision(self._device, narrow=narrow)

    def poll(self, take: Take) -> list[tuple[Work, Event]]:
        if self._current is None:
            if (work := take()) is None:
                return []
            self._current = work, Attempt(work, self._device)
        work, attempt = self._current
        report = attempt.advance()
        if report.is_last:
            self._current = None
        if isinstance(report, DeviceFault):
            raise StudyError(
                f"the GPU failed ({report.record.error}), and this process can't use it "
                "again. Finished runs are kept: resume the study in a new process"
            )
        return [(work, report)]


def train_here(
    spec: RunSpec, loader: InputLoader, device: torch.device, tell: Tell
) -> tuple[Record, dict[str, Tensor] | None, Mapping[Path, bytes]]:
    """The record, and the weights and predictions that the spec keeps. A bad end is an error."""
    attempt = Attempt(Work(spec, inputs := loader.inputs(spec.config)), device)
    while not isinstance(report := attempt.advance(), Ended):
        if isinstance(report, Progress) and report.curves:
            loss = report.curves["loss/task"][-1][1]
            tell(f"{report.share_done:.0%} of the steps, task loss {loss:.3f}")
        else:
            tell(f"{report.share_done:.0%} of the {report.stage}")
    if report.record.status != "ok":
        raise StudyError(f"the run {report.record.status}: {report.record.error}")
    weights = reported_weights(report.weights, inputs.pretrained) if report.weights else None
    return report.record, weights, report.files
