"""Loaded by every Python process of a study under test, to make faults happen at chosen moments.

It obeys plan.json in the folder that DESPUR_TEST_FAULTS names, and logs each stretch of training.
"""

import json
import os
import signal
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path

FOLDER = Path(os.environ["DESPUR_TEST_FAULTS"])


def plan():
    return json.loads((FOLDER / "plan.json").read_text())


def patch_loop(module):
    advance = module.Run.advance

    def advance_with_faults(run, until=None):
        facts = {
            "pid": os.getpid(),
            "seed": run.seed,
            "lr": run.settings.lr,
            "step": run.steps_done,
            "recompute": run.model._recompute,
        }
        rules = [r for r in plan().get("rules", []) if r["when"].items() <= facts.items()]
        action = rules[0]["do"] if rules else None
        with (FOLDER / "log").open("a") as log:
            log.write(json.dumps(facts | {"did": action}) + "\n")
        while action == "hold" and rules[0] in plan().get("rules", []):
            time.sleep(0.05)
        if action == "raise":
            raise RuntimeError("a fault in the run")
        if action == "run out of memory":
            raise module.torch.OutOfMemoryError("no memory left")
        if action == "lose the device":
            raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        advance(run, until)

    module.Run.advance = advance_with_faults


def patch_folder(module):
    write = module.Folder.write

    def write_with_faults(folder, name, content, **options):
        if plan().get("die while writing") == Path(name).parts[0]:

            def die_halfway(descriptor):
                os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
                os.kill(os.getpid(), signal.SIGKILL)

            os.fsync = die_halfway
        write(folder, name, content, **options)

    module.Folder.write = write_with_faults


def patch_in_process(module):
    """As on Ray, a failed GPU then costs only the run's worker, but no new one has to start."""
    poll = module.InProcessExecutor.poll

    def poll_with_losses(executor, take):
        from despur.runner.events import Lost

        def remembering():
            executor.work = take()
            return executor.work

        try:
            return poll(executor, remembering)
        except module.StudyError as error:
            return [(executor.work, Lost(str(error), with_node=False))]

    module.InProcessExecutor.poll = poll_with_losses


PATCHES = {
    "despur.training.loop": patch_loop,
    "despur.storage.folder": patch_folder,
    "despur.runner.in_process": patch_in_process,
}


class AfterImport:
    @staticmethod
    def find_spec(name, path=None, target=None):
        patch = PATCHES.get(name)
        if patch is None:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), patch(module))
        return spec


sys.meta_path.insert(0, AfterImport)
