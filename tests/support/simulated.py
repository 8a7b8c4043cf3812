"""Real studies, with made-up scores in place of training, to test everything around it quickly."""

import math
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

from despur.commands.views import Views
from despur.config.job_file import parse_job
from despur.config.yaml_files import Document
from despur.runner import extension, resume
from despur.runner.inputs import InputLoader
from despur.runner.objectives import check_objectives
from despur.runner.recovery import mend
from despur.runner.schedule import Schedule
from despur.runner.warm_start import with_starts
from despur.storage.folder import Folder
from despur.storage.records import RUNG_CURVE, Record, SplitResult
from despur.storage.store import Store

SPLITS = {"dev": "dev", "dev_shifted": "dev", "test": "test", "test_shifted": "test"}


class Silent:
    def note(self, text):
        pass

    def show(self, study_status, running):
        pass


@cache
def loader():
    return InputLoader(None, Document("job"))


def peak_at_beta_one(order, split):
    """0.9 at beta 1 and 0.5 without alignment, with noise that depends on the run alone."""
    alignment = order.config.method.get("alignment")
    mean = 0.9 - 0.1 * abs(math.log(alignment.beta)) if alignment else 0.5
    return mean + random.Random(f"{order.key}{split}").gauss(0, 0.01)


def simulate(
    path,
    job,
    score=peak_at_beta_one,
    *,
    workers=1,
    stop_after=None,
    retry_failed=False,
    views=False,
):
    """Runs end in random order. `score` may also be a status. Returns the store and the orders."""
    job = parse_job(Document("job", job), Path(path), "job")
    job = replace(job, select=job.select or "dev_shifted/accuracy")
    job = check_objectives(job, loader())
    folder = Folder(Path(path))
    with folder.driving():
        old = resume.existing_manifest(folder)
        job = with_starts(job, old)
        manifest = resume.describe_study(job, loader(), old)
        if old:
            extension.check_only_adds(old, manifest, folder.path)
            extension.check_runs_hold(job, loader(), Store(folder, old))
        store = resume.open_store(folder, manifest, loader())
        mend(store, retry_failed=retry_failed)
        schedule = Schedule(job, loader(), store)
        running, trained, chance = [], [], random.Random(workers)
        while schedule.has_work() and len(trained) != stop_after:
            while len(running) < workers and (order := schedule.take()):
                running.append(order)
            order = running.pop(chance.randrange(len(running)))
            store.add_record(_record(order, score))
            schedule.finish(order.key)
            trained.append(order)
        if views:
            Views(job, loader(), store, Silent()).finish()
    return store, trained


def _record(order, score):
    values = {split: score(order, split) for split in SPLITS}
    if isinstance(values["dev"], str):
        return Record(order.key, values["dev"], "made to fail", 1.0)
    rungs = []
    for step, bar in order.halving.bars.items() if order.halving else ():
        rungs.append((step, values["dev_shifted"] * step / 12))
        if bar is not None and rungs[-1][1] < bar:
            return Record(order.key, "stopped", "behind", 1.0, step, curves={RUNG_CURVE: rungs})
    splits = {s: SplitResult(role, s, {"accuracy": values[s]}) for s, role in SPLITS.items()}
    curves = {"loss/task": [(6, 1.0), (12, 1 - values["dev"])]}
    curves |= {RUNG_CURVE: rungs} if rungs else {}
    return Record(order.key, "ok", None, 2.0, 12, "CPU", (), splits, curves)
