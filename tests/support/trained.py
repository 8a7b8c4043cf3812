"""Studies whose runs are really trained, in this process."""

import math
from dataclasses import replace

from despur.runner.attempt import Attempt
from support.runs import CPU
from support.simulated import FakeExecutor, run_simulated, run_with


class Unshared(FakeExecutor):
    """Each run computes all of its own stages, and reports only its end."""

    def ended(self, work):
        attempt = Attempt(replace(work, artifacts={}, only=None), CPU)
        while not (report := attempt.advance(math.inf)).is_last:
            pass
        return report


class _Confirming(Unshared):
    def ended(self, work):
        return super().ended(work) if work.spec.keep_weights else FakeExecutor.ended(self, work)


def trained(path, job, data, most=None):
    """Starts or resumes a study without Ray, and ends it after `most` runs."""
    return run_with(Unshared(stop_after=most), path, job, data=data)


def confirmed(path, job):
    """The search is simulated, and only its winners' confirm runs are trained."""
    return run_simulated(_Confirming(), path, job)
