"""Studies whose runs are really trained, in this process."""

import math
from dataclasses import replace

from despur.data.yaml_files import Document
from despur.study import opening
from despur.study.attempt import Attempt
from despur.study.check import check
from despur.study.folder import Folder
from despur.study.job_file import parse_job
from despur.study.materials import Materials
from despur.study.predictions import write_rows
from despur.study.schedule import Schedule
from despur.study.store import Store
from support.runs import CPU
from support.simulated import materials, simulate


def _ended(order, inputs):
    attempt = Attempt(order, inputs.corpus, inputs.pretrained, CPU, smaller=inputs.smaller)
    while not (report := attempt.advance(math.inf)).record:
        pass
    return report


def trained(path, job, data, most=math.inf):
    """Starts or resumes a study without Ray, and ends it after `most` runs."""
    source, folder = Document("job", job), Folder(path)
    found = Materials(data, source)
    old = opening.existing_manifest(folder)
    checked = check(opening.inherit(parse_job(source, path, "job"), old), found)
    with folder.driving():
        manifest = opening.describe_study(checked, found, old)
        if old:
            opening.check_only_adds(old, manifest, path)
            opening.check_runs_hold(checked, found, Store(folder, old))
        store = opening.open_store(folder, manifest, found)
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
            inputs = materials().inputs(order.config)
            report = _ended(replace(order, keep_predictions=True), inputs)
            store.add_record(report.record, report.weights, report.files)
            write_rows(store.folder, materials().data(order.config.task))
    return Store.open(path)
