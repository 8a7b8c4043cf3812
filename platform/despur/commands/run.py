"""`despur run`: check a job, then train whatever its study still lacks."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from despur import catalogue
from despur.cluster.embedded import embedded
from despur.cluster.remote import joined
from despur.commands.views import Display, Views
from despur.errors import StudyError
from despur.models import hardware, packed
from despur.study import opening
from despur.study.check import check
from despur.study.folder import Folder, default_folder
from despur.study.health import mend
from despur.study.job import FOR_THE_CPU, Job
from despur.study.job_file import find_job, read_job
from despur.study.manifest import Manifest
from despur.study.materials import Materials
from despur.study.mirror import Mirror
from despur.study.schedule import Schedule
from despur.study.starts import with_starts
from despur.study.store import MANIFEST, Store
from despur.study.stored_job import stored_data, stored_job, with_stored_ranges

if TYPE_CHECKING:
    from despur.cluster.capacity import Request

# Pending trials are what an autoscaler sees, and bound how many workers start at once.
_MAX_PENDING = 64


def locate(
    name: str, overrides: Sequence[str], out: Path | None, data: Path | None
) -> tuple[Job, Path, Path | None]:
    """The job, and its study and data folders. A study stands for the job that it stores."""
    if name not in catalogue.shipped("jobs") and (manifest := _manifest_in(Path(name))):
        job = stored_job(Path(name), manifest, overrides, data)
        return job, out or Path(name), data or stored_data(Path(name), manifest)
    job = read_job(find_job(name), overrides)
    return job, out or default_folder(job.name), data


def as_resumed(job: Job, out: Path) -> Job:
    """The job as `run` would take it into this folder, which need not be a study yet."""
    return _resumed(job, _manifest_in(out))[0]


def _resumed(job: Job, old: Manifest | None) -> tuple[Job, list[str]]:
    job, notes = with_stored_ranges(job, old)
    return with_starts(opening.inherit(job, old), old), notes


def _manifest_in(folder: Path) -> Manifest | None:
    return Manifest.read(folder / MANIFEST) if (folder / MANIFEST).is_file() else None


def run(
    job: Job,
    out: Path,
    display: Display,
    *,
    data: Path | None = None,
    address: str | None = None,
    mirror: str | None = None,
    retry_failed: bool = False,
) -> Store:
    folder = Folder(out)
    if folder.has_driver():
        raise folder.busy()
    own, copy = opening.existing_manifest(folder), None
    if mirror is not None:
        display.stage(f"Opening the mirror {mirror}")
        copy = Mirror(mirror)
        copy.check_takes(own)
    display.stage("Checking the job, the data and the model")
    materials = Materials(data, job.source)
    job, kept_ranges = _resumed(job, own or (copy.manifest if copy else None))
    job = check(job, materials)

    with ExitStack() as stack:
        stack.enter_context(folder.driving())
        if copy and (restored := copy.restore(folder)):
            display.note(f"{restored:,} file(s) were restored from the mirror.")
        old = opening.existing_manifest(folder)
        request = None
        if old is None:
            request = _start_ray(job, address, display, stack)
            job = _pin_hardware(job, materials, request, address, display)
        job = opening.inherit(job, old)
        manifest = opening.describe_study(job, materials, old)
        # The mirror may have been extended from another folder since this one was last used.
        for earlier in (old, copy and copy.manifest):
            if earlier:
                opening.check_only_adds(earlier, manifest, out)
        if old:
            opening.check_runs_hold(job, materials, Store(folder, old))
        if copy:
            stack.enter_context(copy.following(folder, display.note))
        store = opening.open_store(folder, manifest, materials)
        notes = [note for condition in manifest.conditions for note in condition.notes]
        notes += kept_ranges + opening.version_notes(manifest)
        notes += mend(store, retry_failed=retry_failed)
        for note in dict.fromkeys(notes):
            display.note(note)

        schedule, views = Schedule(job, materials, store), Views(job, materials, store, display)
        if schedule.has_work():
            request = request or _start_ray(job, address, display, stack)
            # Ray may be imported only once its settings are in place.
            from despur.cluster.capacity import room_for
            from despur.commands.driver import Driver

            driver = Driver(job, materials, store, schedule, views, request)
            try:
                driver.drive(_MAX_PENDING if address else min(_MAX_PENDING, room_for(request)))
            except (KeyboardInterrupt, StudyError):
                with suppress(StudyError):
                    views.leave()
                raise
        views.finish()
    return store


def _start_ray(job: Job, address: str | None, display: Display, stack: ExitStack) -> "Request":
    """Returns what each run asks for."""
    cpus, gpus = job.resources.cpus, job.resources.gpus
    if gpus == "auto" and not address:
        gpus = int(hardware.training_device(FOR_THE_CPU).type == "cuda")
    display.stage(f"Joining the cluster at {address}" if address else "Starting Ray")
    earlier = signal.getsignal(signal.SIGTERM)
    stack.enter_context(joined(address) if address else embedded())
    # Only the main thread may set a handler.
    if threading.current_thread() is threading.main_thread():
        stack.enter_context(_stop_like_interrupt(earlier))
    from despur.cluster import capacity

    least = 1 if cpus == "auto" else cpus
    if address:
        display.stage("Looking for a node that can hold a run")
    if gpus == "auto":
        gpus = int(capacity.can_meet(capacity.Request(1, 1), may_grow=True))
    capacity.check_fits(capacity.Request(least, gpus), may_grow=address is not None)

    if cpus == "auto" and job.train.threads:
        cpus = max(1, min(job.train.threads, capacity.most_cpus(gpus)))
    elif cpus == "auto":
        # Separate runs use cores better than threads do, so only spare cores become threads.
        runs = len(job.conditions) * sum(job.budget(arm).side_by_side() for arm in job.arms)
        cpus = 1 if address or gpus else max(1, int(capacity.total("CPU")) // runs)
    return capacity.Request(cpus, gpus)


def _pin_hardware(
    job: Job, materials: Materials, request: "Request", address: str | None, display: Display
) -> Job:
    from despur.cluster import capacity

    precision = job.train.precision
    narrow = all(packed.is_narrow(pretrained.config) for pretrained, _ in materials.models())
    if precision == "auto" and address:
        display.stage(f"Waiting for a worker with {request}")
        precision = capacity.worker_precision(request, narrow)
    elif precision == "auto":
        precision = hardware.best_precision(hardware.device_for(request.gpus), narrow=narrow)
    threads = job.train.threads or request.cpus
    return replace(job, train=replace(job.train, precision=precision, threads=threads))


@contextmanager
def _stop_like_interrupt(earlier: Any) -> Iterator[None]:
    """Stopping a submitted job sends SIGTERM, for which Ray has just installed an abrupt exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if earlier is None else earlier)
