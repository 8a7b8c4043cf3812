"""On a test cluster's PYTHONPATH, this holds each run before it trains until the test admits it.

The test then decides what happens mid-study, however fast the machine is.
"""

import importlib.util
import json
import os
import sys
import time
from pathlib import Path

_WORKER = "despur.cluster.worker"


def _held(step):
    def held_step(worker):
        import ray

        import despur

        gate, work = Path(os.environ["DESPUR_TEST_TURNSTILE"]), worker._left[0].bare
        arrival = {
            "run": str(work.spec.key),
            "node": ray.get_runtime_context().get_node_id(),
            "gpus": work.allocation.request.gpus,
            "gpu_ids": os.environ.get("CUDA_VISIBLE_DEVICES"),
            "pids": [os.getppid(), os.getpid()],
            "code": despur.__file__,
        }
        ticket = gate / f"{os.getpid()}-{time.monotonic_ns()}.json"
        ticket.with_suffix(".new").write_text(json.dumps(arrival))
        ticket.with_suffix(".new").rename(ticket)
        while not (ticket.with_suffix(".go").exists() or (gate / "open").exists()):
            time.sleep(0.05)
        return step(worker)

    return held_step


class _Finder:
    def find_spec(self, name, path, target=None):
        if name != _WORKER:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_hold(module):
            execute(module)
            module.Worker.step = _held(module.Worker.step)

        spec.loader.exec_module = execute_and_hold
        return spec


sys.meta_path.insert(0, _Finder())
