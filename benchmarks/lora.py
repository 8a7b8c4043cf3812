"""LoRA on a decoder, against Trainer with peft. Usage: lora.py MODEL STEPS

The step is timed on the same batches, with the sides taking turns. Memory is each side's peak
resident size in a process of its own: for despur a Ray worker, with the weights that it shares.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

import psutil

import peer
from despur.models.pretrained import Lora
from despur.tasks.mnli import Mnli
from driving import despur, write_job
from measuring import milliseconds, print_hardware, ratio
from steps import WARM_UP, interleave
from workload import MODELS, Workload, config_of, data_folder

TASK, BATCH = {"name": "mnli", "hard": False, "train_rows": 400, "eval_rows": 8}, 16


def both_sides(model: str, steps: int) -> tuple[Workload, list[peer.Row]]:
    workload = Workload(model, Mnli(**TASK), Lora(), batch_size=BATCH)
    rows = peer.tokenised(workload.data.splits["train"], workload.tokenizer, 128)
    return workload, [rows[i] for i in peer.same_order(len(rows), workload.config, 0, steps)]


def peer_alone(model: str, steps: int) -> None:
    import transformers

    config = config_of(model, Mnli(**TASK), Lora(), batch_size=BATCH)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[model])
    rows = peer.tokenised(config.task.load(data_folder()).splits["train"], tokenizer, 128)
    order = peer.same_order(len(rows), config, 0, steps)
    peer.trainer(config, tokenizer, [rows[i] for i in order]).train()


def peak_gb(command: list[str], worker: str | None = None) -> float:
    process, peak = psutil.Popen(command, stdout=DEVNULL, stderr=DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error, OSError, StopIteration):
            for one in process.children(recursive=True) if worker else [process]:
                if not worker or "".join(one.cmdline()).startswith(worker):
                    lines = Path(f"/proc/{one.pid}/status").read_text().splitlines()
                    peak = max(peak, next(int(n.split()[1]) for n in lines if "VmHWM" in n))
        time.sleep(0.2)
    assert not process.returncode, command
    return peak * 1024 / 1e9


def main(model: str, steps: int) -> None:
    print_hardware()
    ours, theirs = interleave(*both_sides(model, steps + WARM_UP))
    print(f"{model}: despur {milliseconds(ours)}, peer {milliseconds(theirs)}")
    print(f"  times the peer's speed: {ratio(theirs, ours)}")
    job = {
        "task": TASK,
        "model": {"name": MODELS[model], "max_length": 128, "lora": {}},
        "train": {"steps": steps, "batch_size": BATCH, "threads": 1},
        "arms": {"plain": {}},
        "select": "dev/accuracy",
        "seeds": 1,
        "confirm_seeds": 0,
    }
    with tempfile.TemporaryDirectory() as scratch:
        command = despur("run", write_job(Path(scratch), job), "--out", Path(scratch, "study"))
        own = peak_gb(command, "ray::Worker")
    other = peak_gb([sys.executable, __file__, model, str(steps), "peer"])
    print(f"  peak memory: {own:.2f} GB against {other:.2f} GB: {own / other:.2f}")


if __name__ == "__main__":
    (peer_alone if sys.argv[3:] else main)(sys.argv[1], int(sys.argv[2]))
