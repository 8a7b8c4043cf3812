"""Studies whose runs are really trained, in this process."""

import math
from dataclasses import replace

from despur.config.job_file import parse_job
from despur.config.yaml_files import Document
from despur.runner import extension, resume
from despur.runner.attempt import Attempt
from despur.runner.executor import Work
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from despur.runner.schedule import Schedule
from despur.storage.folder import Folder
from despur.storage.predictions import write_rows
from despur.storage.store import Store
from support.runs import CPU
from support.simulated import loader, simulate


def _ended(order, inputs):
    attempt = Attempt(Work(order, inputs), CPU)
    while not (report := attempt.advance(math.inf)).record:
        pass
    return report


def trained(path, job, data, most=math.inf):
    """Starts or resumes a study without Ray, and ends it after `most` runs."""
    source, folder = Document("job", job), Folder(path)
    found = InputLoader(data, source)
    old = resume.existing_manifest(folder)
    checked = check(resume.inherit(parse_job(source, path, "job"), old), found)
    with folder.driving():
        manifest = resume.describe_study(checked, found, old)
        if old:
            extension.check_only_adds(old, manifest, path)
            extension.check_runs_hold(checked, found, Store(folder, old))
        store = resume.open_store(folder, manifest, found)
        schedule = Schedule(checked, found, store)
        while len(store.recorded()) < most and schedule.has_work() and (order := schedule.take()):
            inputs = found.inputs(order.config)
            ended = _ended(order, inputs)
            store.add_record(ended.record, ended.weights, ended.files)
            schedule.finish(order.key)
    return store


def confirmed(path, job):
    """The search is simulated, and only its winners' confirm runs are trained."""
    store, orders = simulate(path, job)
    for order in orders:
        if order.key.seed not in store.manifest.seeds:
            inputs = loader().inputs(order.config)
            report = _ended(replace(order, keep_predictions=True), inputs)
            store.add_record(report.record, report.weights, report.files)
            write_rows(store.folder, loader().data(order.config.task))
    return Store.open(path)
