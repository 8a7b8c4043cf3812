"""The share of their time that workers train or evaluate. Usage: busy.py STEPS

Choose STEPS so that a run takes about 30 seconds. The search is TPE, which waits for results.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from despur.storage.store import Store, record_path
from driving import despur, finish, mnli_job, write_job
from measuring import print_hardware


def main(steps: int) -> None:
    print_hardware()
    workers = os.cpu_count() or 1
    job = mnli_job(steps, configs=4, seeds=workers) | {"confirm_seeds": workers}
    job["search"] |= {"startup": 2, "window": 2}
    with tempfile.TemporaryDirectory() as scratch:
        out, start = Path(scratch, "out"), time.time()
        finish(despur("run", write_job(Path(scratch), job), "--out", out))
        whole, store = time.time() - start, Store.open(out)
        seconds = [store.record(key).seconds for key in store.recorded()]
        ends = [(out / record_path(key)).stat().st_mtime for key in store.recorded()]
    span = max(ends) - min(end - took for end, took in zip(ends, seconds, strict=True))
    print(f"{len(seconds)} runs of {fmean(seconds):.0f} s on {workers} workers")
    print(
        f"  busy, from the first run's start to the last's end: {sum(seconds) / workers / span:.1%}"
    )
    print(f"  the command took {whole - span:.0f} s more, to start and to end")


if __name__ == "__main__":
    main(int(sys.argv[1]))
