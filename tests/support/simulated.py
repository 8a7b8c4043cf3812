"""Real studies, with made-up scores in place of training, to test everything around it quickly."""

import math
import random
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest import mock

from despur.commands.run import run
from despur.config.job_file import parse_job
from despur.config.yaml_files import Document
from despur.runner.events import Ended
from despur.runner.executor import Request
from despur.runner.inputs import InputLoader
from despur.storage.records import RUNG_CURVE, Record, SplitResult
from despur.storage.store import Store

SPLITS = {"dev": "dev", "dev_shifted": "dev", "test": "test", "test_shifted": "test"}


class Silent:
    def stage(self, text):
        pass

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


class FakeExecutor:
    """Ends its runs in random order, with made-up scores.

    `score` may also give a status, such as "failed" or "failed: its cause".
    """

    request = Request(1, 0)

    def __init__(self, score=peak_at_beta_one, workers=1, stop_after=None):
        self._score, self._workers, self._stop_after = score, workers, stop_after
        self._under_way, self._chance = [], random.Random(workers)
        self.trained = []

    @property
    def running(self):
        return len(self._under_way)

    def best_precision(self, narrow):
        return "fp32"

    def poll(self, take):
        if len(self.trained) == self._stop_after:
            raise KeyboardInterrupt
        while self.running < self._workers and (work := take()):
            self._under_way.append(work)
        work = self._under_way.pop(self._chance.randrange(self.running))
        self.trained.append(work.spec)
        return [(work, self.ended(work))]

    def ended(self, work):
        return Ended(_record(work.spec, self._score))


def run_with(executor, path, job, *, data=None, retry_failed=False):
    """The real `run`. An executor cuts it short as a user does, with `KeyboardInterrupt`."""
    job = parse_job(Document("job", job), Path(path), "job")
    with suppress(KeyboardInterrupt):
        run(job, Path(path), Silent(), data=data, retry_failed=retry_failed, executor=executor)
    return Store.open(Path(path))


def run_simulated(executor, path, job, *, retry_failed=False):
    """These studies share one loader, since reading the model takes longer than all the rest."""
    with mock.patch("despur.commands.run.InputLoader", return_value=loader()):
        return run_with(executor, path, job, retry_failed=retry_failed)


def simulate(path, job, score=peak_at_beta_one, *, workers=1, stop_after=None, retry_failed=False):
    """Returns the store, and the specs of the runs in the order in which they ended."""
    executor = FakeExecutor(score, workers, stop_after)
    return run_simulated(executor, path, job, retry_failed=retry_failed), executor.trained


def _record(order, score):
    values = {split: score(order, split) for split in SPLITS}
    if isinstance(values["dev"], str):
        status, _, cause = values["dev"].partition(": ")
        return Record(order.key, status, cause or "made to fail", 1.0)
    rungs = []
    for step, bar in order.halving.bars.items() if order.halving else ():
        rungs.append((step, values["dev_shifted"] * step / 12))
        if bar is not None and rungs[-1][1] < bar:
            return Record(order.key, "stopped", "behind", 1.0, step, curves={RUNG_CURVE: rungs})
    splits = {s: SplitResult(role, s, {"accuracy": values[s]}) for s, role in SPLITS.items()}
    curves = {"loss/task": [(6, 1.0), (12, 1 - values["dev"])]}
    curves |= {RUNG_CURVE: rungs} if rungs else {}
    return Record(order.key, "ok", None, 2.0, 12, "CPU", (), splits, curves)
