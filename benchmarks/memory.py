"""This process's memory while it trains a study's runs, one after another. Usage: memory.py RUNS"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

import despur
from driving import trivial_job


def main(runs: int) -> None:
    job = trivial_job(search={"configs": runs // 5, "racing": False}, confirm_seeds=0)
    peaks: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor() as threads:
        study = threads.submit(despur.run, job, out=out, in_process=True)
        while wait([study], 0.05).not_done:
            done = len(list(Path(out).glob("runs/*")))
            if 0 < done < runs:
                fifth = 5 * done // runs
                peaks[fifth] = max(peaks.get(fifth, 0), psutil.Process().memory_info().rss / 1e6)
        study.result()
    print("The peak in each fifth of the runs:", ", ".join(f"{mb:.0f} MB" for mb in peaks.values()))


if __name__ == "__main__":
    main(int(sys.argv[1]))
