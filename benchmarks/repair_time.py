"""A whole `despur repair` of toxic-bert, against one fp32 pass of `pipeline` over the same texts.

Usage: repair_time.py [ROWS]. The texts are Stormfront's training sentences, without labels. The
repair is timed from the command's start to its end. The pass is timed without loading the model,
on texts that are sorted by length beforehand.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from despur.models import files
from driving import despur
from measuring import print_hardware, timed
from workload import data_folder

MODEL = "unitary/toxic-bert"


def repair_seconds(texts: pd.Series) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        texts.to_csv(Path(scratch, "texts.csv"), index=False)
        options = ("--model", MODEL, "--positive", "toxic", "--word-list", "identity")
        command = despur("repair", "texts.csv", *options)
        seconds = timed(lambda: subprocess.run(command, cwd=scratch))
        print(f"The repair took {seconds:.0f} s.", flush=True)
        if not Path(scratch, "repaired").exists():
            print("It wrote no model.")
    return seconds


def pass_seconds(texts: pd.Series) -> float:
    pipeline = files.quiet_transformers().pipeline
    peer = pipeline("text-classification", str(files.download(MODEL)), dtype="float32")
    ordered = sorted(texts, key=lambda text: len(peer.tokenizer.tokenize(text)))
    return timed(lambda: peer(ordered, batch_size=32, truncation=True))


def main(rows: int | None = None) -> None:
    print_hardware()
    texts = pd.read_csv(data_folder() / "stormfront/train.csv.gz").text[:rows]
    ours, theirs = repair_seconds(texts), pass_seconds(texts)
    print(f"A pass over {len(texts):,} texts took {theirs:.0f} s: {ours / theirs:.2f} passes")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
