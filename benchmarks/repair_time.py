"""A whole `despur repair` of toxic-bert, against one fp32 pass of `pipeline` over the same texts.

Usage: repair_time.py NEW_FOLDER. The texts are Stormfront's training sentences, without labels. The
repair is timed from the command's start to its end. The pass is timed without loading the model,
on texts that are sorted by length beforehand.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from despur.models import files
from driving import despur
from measuring import print_hardware, timed
from workload import data_folder

MODEL = "unitary/toxic-bert"


def repair_seconds(texts: pd.Series, folder: Path) -> float:
    folder.mkdir(parents=True)
    texts.to_csv(folder / "texts.csv", index=False)
    options = ("--model", MODEL, "--positive", "toxic", "--word-list", "identity")
    command = despur("repair", "texts.csv", *options)
    seconds = timed(lambda: subprocess.run(command, cwd=folder))
    print(f"The repair took {seconds:.0f} s.", flush=True)
    if not (folder / "repaired").exists():
        print("It wrote no model.")
    return seconds


def pass_seconds(texts: pd.Series) -> float:
    pipeline = files.quiet_transformers().pipeline
    peer = pipeline("text-classification", str(files.download(MODEL)), dtype="float32")
    ordered = sorted(texts, key=lambda text: len(peer.tokenizer.tokenize(text)))
    return timed(lambda: peer(ordered, batch_size=32, truncation=True))


def main(folder: Path) -> None:
    print_hardware()
    texts = pd.read_csv(data_folder() / "stormfront/train.csv.gz").text
    ours, theirs = repair_seconds(texts, folder), pass_seconds(texts)
    print(f"A pass over {len(texts):,} texts took {theirs:.0f} s: {ours / theirs:.2f} passes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
