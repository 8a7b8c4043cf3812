"""Starts drivers whose runs fail or wait on cue. See injected/sitecustomize.py."""

import json
import os
import signal
import subprocess
from pathlib import Path

from support.studies import command, wait_for


class Faults:
    def __init__(self, folder):
        self.folder = folder
        self.drivers = []
        folder.mkdir()
        self.plan()
        paths = [str(Path(__file__).with_name("injected")), os.environ.get("PYTHONPATH")]
        self.env = {"DESPUR_TEST_FAULTS": str(folder), "PYTHONPATH": ":".join(filter(None, paths))}

    def plan(self, *rules, die_while_writing=None):
        """Each rule is an action, and the facts of the stretches of training that it strikes."""
        listed = [{"do": action, "when": when} for action, when in rules]
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps({"rules": listed, "die while writing": die_while_writing}))
        draft.replace(self.folder / "plan.json")

    def log(self, **facts):
        path = self.folder / "log"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [entry for entry in map(json.loads, lines) if facts.items() <= entry.items()]

    def start(self, *arguments):
        """A driver in a process group of its own, as in a terminal. Its log starts empty."""
        (self.folder / "log").unlink(missing_ok=True)
        with (self.folder / "stderr").open("w") as stderr:
            self.drivers.append(
                subprocess.Popen(
                    command(*arguments),
                    env=os.environ | self.env,
                    stdout=subprocess.DEVNULL,
                    stderr=stderr,
                    start_new_session=True,
                    # A shell's background jobs ignore Ctrl-C, and so would their children.
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                )
            )
        return self.drivers[-1]

    def wait(self, condition, what):
        def while_driving():
            assert self.drivers[-1].poll() is None, self.stderr()
            return condition()

        return wait_for(while_driving, what)

    def stderr(self):
        return (self.folder / "stderr").read_text()

    def end(self, status):
        assert self.drivers[-1].wait(600) == status, self.stderr()
        assert "Traceback" not in self.stderr()
        return self.stderr()

    def close(self):
        for driver in self.drivers:
            driver.kill()
            driver.wait()
