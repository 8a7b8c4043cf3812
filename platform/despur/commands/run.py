"""`despur run`: check a job, then train whatever its study still lacks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from despur import catalogue
from despur.cluster.connection import on_ray
from despur.commands.mlflow_runs import load_mlflow, logging_to
from despur.commands.views import Display, Views
from despur.conclusions.forecast import too_few_rows
from despur.config.job import Job
from despur.config.job_file import find_job, read_job
from despur.errors import InputError, how_many
from despur.models.packed.model import is_narrow
from despur.runner import extension, resume
from despur.runner.artifact_cache import clear_cache
from despur.runner.driver import Driver
from despur.runner.executor import Executor
from despur.runner.in_process import InProcessExecutor
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check, first_config
from despur.runner.recovery import mend
from despur.runner.schedule import Schedule
from despur.runner.warm_start import with_starts
from despur.storage.folder import Folder, default_folder
from despur.storage.manifest import Manifest
from despur.storage.mirror import Mirror
from despur.storage.reopening import stored_data, stored_job, with_stored_ranges
from despur.storage.store import MANIFEST, Store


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
    return with_starts(resume.inherit(job, old), old), notes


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
    mlflow: str | None = None,
    retry_failed: bool = False,
    in_process: bool = False,
    executor: Executor | None = None,
) -> Store:
    """Without an `executor`, the runs train on Ray, or in this process if that is asked for."""
    if in_process and address:
        raise InputError("--in-process trains here and --address on a cluster; give one of them")
    if mlflow is not None:
        load_mlflow(mlflow)
    folder = Folder(out)
    if folder.has_driver():
        raise folder.busy()
    stored = resume.existing_manifest(folder)
    copy = None if mirror is None else _opened_mirror(mirror, stored, display)
    display.stage("Checking the job, the data and the model")
    loader = InputLoader(data, job.source)
    job, kept_ranges = _resumed(job, stored or (copy.manifest if copy else None))
    job = check(job, loader)

    with ExitStack() as stack:
        stack.enter_context(folder.driving())
        if copy and (restored := copy.restore(folder)):
            display.note(f"Restored {how_many(restored, 'file')} from the mirror.")
        old = resume.existing_manifest(folder)
        if old is None:
            executor = executor or _executor(job, address, in_process, display, stack)
            job = _pin_hardware(job, loader, executor)
        job = resume.inherit(job, old)
        manifest = _checked_manifest(job, loader, folder, old, copy)
        if copy:
            stack.enter_context(copy.following(folder, display.note))
        store = resume.open_store(folder, manifest, job, loader)
        notes = [*_opening_notes(manifest), *kept_ranges, *mend(store, retry_failed=retry_failed)]
        for note in dict.fromkeys(notes):
            display.note(note)

        schedule, views = Schedule(job, loader, store), Views(job, loader, store, display)
        if mlflow is not None:
            stack.enter_context(logging_to(mlflow, out, display.note, trains=schedule.has_work()))
        if schedule.has_work():
            executor = executor or _executor(job, address, in_process, display, stack)
            with views.kept_if_cut_short():
                Driver(job, loader, store, schedule, views, executor).drive()
        clear_cache(folder)
        views.finish()
    return store


def _opened_mirror(uri: str, stored: Manifest | None, display: Display) -> Mirror:
    display.stage(f"Opening the mirror {uri}")
    mirror = Mirror(uri)
    mirror.check_takes(stored)
    return mirror


def _checked_manifest(
    job: Job, loader: InputLoader, folder: Folder, old: Manifest | None, mirror: Mirror | None
) -> Manifest:
    """Refuses a job that would do more than add to the study."""
    manifest = resume.describe_study(job, loader, old)
    # The mirror may have been extended from another folder since this one was last used.
    for earlier in (old, mirror and mirror.manifest):
        if earlier:
            extension.check_only_adds(earlier, manifest, folder.path)
    if old:
        store = Store(folder, old)
        extension.check_runs_hold(job, loader, store)
        extension.check_can_go_on(store, manifest)
    return manifest


def _opening_notes(manifest: Manifest) -> Iterator[str]:
    for condition in manifest.conditions:
        yield from condition.notes
        groups = {name: split.groups for name, split in condition.splits.items()}
        yield from too_few_rows(manifest.job, groups)
    yield from resume.version_notes(manifest)


def _executor(
    job: Job, address: str | None, in_process: bool, display: Display, stack: ExitStack
) -> Executor:
    if not in_process:
        return stack.enter_context(on_ray(job, address, display.stage))
    executor = InProcessExecutor(job)
    threads, cores = job.train.threads or executor.request.cpus, executor.cores
    if not executor.request.gpus and 2 * threads <= cores and not job.train.threads:
        display.note(
            f"Each run uses {threads} of the {cores} cores, so that it equals a run on Ray. A new "
            f"study with `train.threads: {cores}` would be faster in this process."
        )
    return executor


def _pin_hardware(job: Job, loader: InputLoader, executor: Executor) -> Job:
    precision, threads = job.train.precision, job.train.threads or executor.request.cpus
    if precision == "auto":
        narrow = all(is_narrow(pretrained.config) for pretrained, _ in loader.models())
        precision = executor.best_precision(narrow)
    train = replace(job.train, precision=precision, threads=threads)
    if train.eval_precision == "auto" and precision == "bf16" and _gains_from_mixed(job, loader):
        train = replace(train, eval_precision="mixed")
    return replace(job, train=train)


def _gains_from_mixed(job: Job, loader: InputLoader) -> bool:
    """A refit reads every row in fp32, and so do frozen layers, once for all runs."""
    configs = [first_config(job, where, arm) for where in job.conditions for arm in job.arms]
    if any(config.refits() or config.train.top_layers is not None for config in configs):
        return False
    corpora = (loader.inputs(config).corpus for config in configs)
    return all(
        corpus.boundary(name) is not None
        for corpus in corpora
        for name, split in corpus.splits.items()
        if split.gold is not None
    )
