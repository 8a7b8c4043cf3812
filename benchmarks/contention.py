"""Training on a machine whose every core is half taken. Usage: contention.py [MODEL [STEPS]]

For each way in which OpenMP can wait, it takes the same steps with a thread for each core: alone,
and beside a busy loop on each core. A run's fair share would make that twice as long.
"""

import os
import subprocess
import sys
from contextlib import ExitStack

from joblib import cpu_count

WAITS = {
    "despur's": {},
    "OpenMP's default": {"GOMP_SPINCOUNT": "300000"},
    "longer spinning": {"GOMP_SPINCOUNT": "10000"},
    "no spinning": {"OMP_WAIT_POLICY": "PASSIVE"},
}


def train(model: str, steps: int, threads: int) -> None:
    # It sets how threads wait, which torch reads as it is imported.
    import despur  # noqa: F401
    from despur.tasks.mnli import Mnli
    from measuring import timed
    from workload import Workload

    workload = Workload(model, Mnli(name="mnli", hard=False, eval_rows=100), threads=threads)

    def seconds() -> float:
        run = workload.run()
        return timed(lambda: [run.step() for _ in range(steps)])

    seconds()
    alone = seconds()
    with ExitStack() as stack:
        for _ in range(threads):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        busy = seconds()
    print(f"{alone:.2f} s alone and {busy:.2f} s when busy, {busy / alone:.2f} times as long")


def main(model: str = "tiny", steps: str = "30", threads: str = str(cpu_count())) -> None:
    from measuring import print_hardware

    print_hardware()
    usual = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    for name, variables in WAITS.items():
        print(f"{model} on {threads} threads, {name}: ", end="", flush=True)
        command = [sys.executable, __file__, "--train", model, steps, threads]
        subprocess.run(command, env=usual | variables, check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        train(sys.argv[2], *map(int, sys.argv[3:]))
    else:
        main(*sys.argv[1:])
