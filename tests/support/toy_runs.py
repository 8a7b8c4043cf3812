"""Prints what becomes of toy runs under the controller. They need no torch, so workers start fast.

This is a script, since a process can start embedded Ray only if nothing there has imported it.
"""

import gc
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from despur.cluster.embedded import embedded


def toy_worker(tune):
    class Toy(tune.Trainable):
        @classmethod
        def default_resource_request(cls, config):
            return tune.PlacementGroupFactory([{"CPU": config["work"].cpus}])

        def reset_config(self, new_config):
            return True

        def step(self):
            run = self.config["work"]
            if run.fault == "raises":
                raise RuntimeError("uncorrectable ECC error")
            if run.meeting:
                Path(run.meeting, str(os.getpid())).touch()
                while len([*Path(run.meeting).iterdir()]) < 2:
                    time.sleep(0.01)
            return {"done": True, "report": run.fault if run.fault else os.getpid()}

    return Toy


def lose_results(ray):
    """These errors need a machine that is out of memory, or a cloud that takes a node back."""
    get = ray.get
    errors = {
        "memory": ray.exceptions.OutOfMemoryError("the node ran out of memory"),
        "preempted": ray.exceptions.RayActorError(error_msg="preempted", preempted=True),
    }

    def get_or_lose(*arguments, **options):
        value = get(*arguments, **options)
        if isinstance(value, dict) and value.get("report") in errors:
            raise errors.pop(value["report"])
        return value

    ray.get = get_or_lose


def main(scratch):
    import ray
    from ray import tune
    from ray.tune.experiment import Trial

    worker = SimpleNamespace(Worker=toy_worker(tune), TrialWork=SimpleNamespace)
    sys.modules["despur.cluster.worker"] = worker
    from despur.cluster.controller import Controller

    lose_results(ray)
    controller, cores = Controller(pending=2), ray.cluster_resources()["CPU"]

    def train(*faults, share=0.5, together=False):
        """Each run's worker, or the cause of its loss."""
        meeting = tempfile.mkdtemp(dir=scratch) if together else None
        runs = [SimpleNamespace(fault=f, cpus=share * cores, meeting=meeting) for f in faults]
        queue, events = iter(runs), []
        while len(events) < len(runs):
            events += controller.poll(lambda: next(queue, None))
        return [outcome for _, outcome in events]

    found = {"first": train(None, None, together=True)}
    found["after a pause"] = train(None) + train(None, None, together=True)
    found["many"] = train(*[None] * 20)
    found["larger"] = train(None, share=1)
    found["faults"] = train("memory", "preempted", "raises")
    found["afterwards"] = train(None, None, None)
    gc.collect()
    found["trials kept"] = sum(issubclass(type(thing), Trial) for thing in gc.get_objects())
    print(json.dumps(found))


if __name__ == "__main__":
    with embedded(), tempfile.TemporaryDirectory() as folder:
        main(folder)
