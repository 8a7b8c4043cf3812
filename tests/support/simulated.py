"""Real studies, with made-up scores in place of training, to test everything around it quickly."""

import math
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

from despur.commands.views import Views
from despur.data.yaml_files import Document
from despur.study import opening
from despur.study.folder import Folder
from despur.study.health import mend
from despur.study.job_file import parse_job
from despur.study.materials import Materials
from despur.study.objectives import check_objectives
from despur.study.records import RUNG_CURVE, Record, SplitResult
from despur.study.schedule import Schedule
from despur.study.starts import with_starts
from despur.study.store import Store

SPLITS = {"dev": "dev", "dev_shifted": "dev", "test": "test", "test_shifted": "test"}


class Silent:
    def note(self, text):
        pass

    def show(self, standing, running):
        pass


@cache
def materials():
    return Materials(None, Document("job"))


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
    job = check_objectives(job, materials())
    folder = Folder(Path(path))
    with folder.driving():
        old = opening.existing_manifest(folder)
        job = with_starts(job, old)
        manifest = opening.describe_study(job, materials(), old)
        if old:
            opening.check_only_adds(old, manifest, folder.path)
            opening.check_runs_hold(job, materials(), Store(folder, old))
        store = opening.open_store(folder, manifest, materials())
        mend(store, retry_failed=retry_failed)
        schedule = Schedule(job, materials(), store)
        running, trained, chance = [], [], random.Random(workers)
        while schedule.has_work() and len(trained) != stop_after:
            while len(running) < workers and (order := schedule.take()):
                running.append(order)
            order = running.pop(chance.randrange(len(running)))
            store.add_record(_record(order, score))
            schedule.finish(order.key)
            trained.append(order)
        if views:
            Views(job, materials(), store, Silent()).finish()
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
