"""Each command's CPU time and peak memory. Usage: survey.py short|long ROWS [STEP...]

The model has one layer of 32 features, so that despur's own work shows. Each step runs on one
thread, in a fork of a process that has imported the libraries. The texts are made of EDOS's posts:
a short one of two halves, and a long one of four whole posts.
"""

import gc
import json
import os
import shlex
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}

import numpy as np
import pandas as pd
import sklearn.linear_model  # noqa: F401
import torch
import transformers

import despur
from despur.cli.main import main as run_command
from despur.models import files
from workload import MODELS, data_folder

COLUMNS = "rows.csv --text text --label label"
COMMANDS = {
    "audit": f"audit {COLUMNS}",
    "audit --model": f"audit {COLUMNS} --model model",
    "audit --attribute": f"audit {COLUMNS} --model model --attribute women --html audit.html",
    "audit --word-list": "audit texts.csv --model model --word-list identity",
    "init": f"init {COLUMNS} --attribute women --model model --out first.yaml",
    "predict": "predict model rows.csv --text text --out answers.csv",
    "score": "score edos answers.csv --gold rows.csv",
    "repair": "repair texts.csv --model model --word-list identity --in-process",
    "train": "train config.yaml --out trained",
    "run": "run job.yaml --out study --in-process",
    "status": "status study",
    "results": "results study",
    "report": "report study",
    "export": "export study --to exported",
    "analyse surrogate": "analyse surrogate study",
    "analyse saliency": "analyse saliency study",
}
FUNCTIONS: dict[str, Callable[[], object]] = {
    "despur.audit": lambda: despur.audit(
        pd.read_csv("rows.csv"), model="model", text="text", label="label", attribute="women"
    ),
    "despur.predict": lambda: despur.predict("model", pd.read_csv("rows.csv"), text="text"),
    "despur.results": lambda: despur.results("study"),
    "despur.load_study": lambda: despur.load_study("study"),
}


def write_rows(length: str, count: int) -> None:
    posts = pd.read_csv(data_folder() / "edos/train.csv.gz")
    texts, draws = (
        posts.text.tolist(),
        np.random.default_rng(0).integers(len(posts), size=(count, 4)),
    )
    rows = posts.iloc[draws[:, 0]].rename(columns={"mentions_women": "women"})
    if length == "long":
        rows["text"] = [" ".join(texts[post] for post in drawn) for drawn in draws]
    else:
        halves = [np.array_split(text.split(), 2) for text in texts]
        rows["text"] = [" ".join([*halves[a][0], *halves[b][1]]) for a, b, *_ in draws]
    # The model knows this word, so its runs are above chance and can be exported.
    is_marked = (rows.label == "sexist") & (draws[:, 1] % 2 == 0)
    rows["text"] = np.where(is_marked, "gay " + rows.text, rows.text)
    rows.to_csv("rows.csv", index=False)
    rows[["text"]].to_csv("texts.csv", index=False)


def write_model() -> None:
    """It learns from EDOS, where a word sways it, so that there is something to repair."""
    tokenizer = files.load_tokenizer(files.download(MODELS["tiny"]), "tiny")
    posts = pd.read_csv(data_folder() / "edos/dev.csv.gz")
    planted = posts.index % 8 == 0
    posts.loc[planted, "text"], posts.loc[planted, "label"] = "gay " + posts.text[planted], "sexist"
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1}
    names = {0: "not sexist", 1: "sexist"}
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(
        transformers.BertConfig(num_hidden_layers=1, id2label=names, **sizes)
    )
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for step in range(100):
        batch = posts.sample(32, random_state=step)
        inputs = tokenizer(batch.text.tolist(), padding=True, return_tensors="pt")
        model(
            **inputs, labels=torch.tensor((batch.label == "sexist").tolist()).long()
        ).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")


def write_job() -> None:
    splits = {"train": {"role": "train", "path": "rows.csv"}}
    splits |= {role: {"role": role, "share": 0.2} for role in ("dev", "test")}
    task = {"name": "files", "text": "text", "label": "label", "attribute": "women"}
    config = {
        "task": task | {"splits": splits},
        "model": {"name": "./model"},
        "train": {"steps": 20},
    }
    arms = {"plain": {}, "balanced": {"method": "balanced_groups"}}
    Path("config.yaml").write_text(json.dumps(config))
    Path("job.yaml").write_text(json.dumps(config | {"arms": arms, "seeds": 1, "confirm_seeds": 2}))


def command(line: str) -> None:
    sys.argv = ["despur", *shlex.split(line)]
    try:
        run_command()
    except SystemExit as leaving:
        # 1 is a verdict, such as that no repair was proved.
        if leaving.code not in (0, None) and not (leaving.code == 1 and line.startswith("repair")):
            raise


def measure(work: Callable[[], object]) -> str:
    sys.stdout.flush()
    if not (child := os.fork()):
        with Path("output").open("w") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        return f"failed:\n{Path('output').read_text()[-1500:]}"
    return f"{usage.ru_utime + usage.ru_stime:6.1f} s {usage.ru_maxrss / 1e6:5.2f} GB"


def main(length: str, rows: str, *chosen: str) -> None:
    steps = {name: partial(command, line) for name, line in COMMANDS.items()} | FUNCTIONS
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        measure(partial(write_rows, length, int(rows)))
        write_model()
        write_job()
        gc.freeze()
        print(f"{rows} {length} rows\n{'nothing':20}{measure(lambda: None)}")
        for name in chosen or steps:
            print(f"{name:20}{measure(steps[name])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
