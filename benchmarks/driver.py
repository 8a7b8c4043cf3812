"""The driver's cost per run as a study grows. Usage: driver.py RUNS [tiny]

One TPE study of real but trivial runs on embedded Ray. The driver's process is sampled from
outside, and so are the workers', which shows whether their memory stays flat. The encoder
is a minute one, so that the driver is what limits the rate, unless `tiny` asks for BERT-tiny.
"""

import string
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from driving import despur, finish, trivial_job, write_job
from measuring import print_hardware, timed


@dataclass(frozen=True)
class Sample:
    runs: int
    seconds: float
    cpu_seconds: float
    megabytes: float
    workers: dict[int, float]


def sample(driver: psutil.Process, study: Path) -> Sample:
    workers = {
        child.pid: child.memory_info().rss / 1e6
        for child in driver.children(recursive=True)
        if child.name().startswith("ray::Worker")
    }
    runs = sum(1 for _ in (study / "runs").iterdir())
    cpu = sum(driver.cpu_times()[:2])
    return Sample(runs, time.monotonic(), cpu, driver.memory_info().rss / 1e6, workers)


def report(first: Sample, last: Sample) -> None:
    runs = last.runs - first.runs
    cpu = (last.cpu_seconds - first.cpu_seconds) / runs
    workers = [
        f"{first.workers[p]:.0f} to {mb:.0f}"
        for p, mb in last.workers.items()
        if p in first.workers
    ]
    rate, growth = runs / (last.seconds - first.seconds), (last.megabytes - first.megabytes) / runs
    print(
        f"runs {first.runs:,} to {last.runs:,}: {rate:.1f} runs/s; driver {1000 * cpu:.1f} ms of "
        f"CPU and {1000 * growth:.0f} kB a run, {last.megabytes:.0f} MB; "
        f"workers {', '.join(workers)} MB"
    )


def minute_encoder(folder: Path) -> str:
    import transformers

    letters = [start + letter for start in ("", "##") for letter in string.ascii_lowercase]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *string.punctuation]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    transformers.logging.disable_progress_bar()
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))
    return str(folder)


def main(runs: int, tiny: bool) -> None:
    print_hardware()
    samples = []
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study")
        keys = trivial_job(search={"configs": runs // 5, "racing": False})
        if not tiny:
            keys["model"]["name"] = minute_encoder(Path(scratch, "encoder"))
        job = write_job(Path(scratch), keys)
        quiet = subprocess.DEVNULL
        driver = psutil.Popen(despur("run", job, "--out", study), stdout=quiet, stderr=quiet)
        while driver.poll() is None:
            time.sleep(1 if tiny else 3)
            with suppress(psutil.Error, FileNotFoundError):
                samples.append(sample(driver, study))
        assert driver.returncode == 0
        samples = [found for found in samples if 0 < found.runs < runs]

        def near(count: float) -> Sample:
            return min(samples, key=lambda found: abs(found.runs - count))

        for start, end in ((0.01, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1), (0.01, 1)):
            first, last = near(start * runs), near(end * runs)
            if first.runs < last.runs:
                report(first, last)
        for name in ("results", "status"):
            print(f"{name}: {timed(lambda name=name: finish(despur(name, study))):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] == ["tiny"])
