"""What shared stages save on Stormfront. Usage: sharing.py refits | frozen | headline | audit

Each side is timed from its command's start to its end, and has all the machine's cores. The peer's
whole study is estimated from one run for each core, made side by side. That leaves out its start
and Ray Tune's overhead, which flatters it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import despur as api
from despur.conclusions.history import History
from despur.config.job_file import read_job
from despur.data.tables.writing import write_table
from despur.metrics.classification import groups_of
from despur.models.choosing import BERT_TINY, MINI_LM
from despur.models.files import download
from despur.storage.store import Store
from despur.tasks.stormfront import Stormfront
from driving import despur, finish, write_job
from measuring import print_hardware, ratio, take_turns, timed
from workload import data_folder

CORES = os.cpu_count() or 1


def job(
    model: str, train: dict[str, Any], arms: dict[str, Any], seeds: int, confirm: int
) -> dict[str, Any]:
    return {
        "task": {"name": "stormfront"},
        "model": {"name": model, "max_length": 64},
        "train": {"epochs": 3, "threads": 1} | train,
        "arms": arms,
        "search": {"sampler": "grid"},
        "seeds": seeds,
        "confirm_seeds": confirm,
    }


def study_seconds(folder: Path, keys: dict[str, Any]) -> float:
    out = tempfile.mkdtemp(dir=folder)
    return timed(lambda: finish(despur("run", write_job(folder, keys), "--out", out)))


def itself(*arguments: object) -> list[str]:
    return [sys.executable, __file__, *map(str, arguments)]


def refits(folder: Path) -> None:
    space = {
        "method.dfr.by": ["sampling", "weights"],
        "method.dfr.c": [0.1, 0.2, 0.3, 0.5, 0.7, 1, 2, 3],
    }
    alone, both = (
        study_seconds(folder, job(BERT_TINY, {"lr": 2e-4}, {"baseline": {}} | more, 4, 4))
        for more in ({}, {"dfr": {"method": {"dfr": {}}, "space": space}})
    )
    print(
        f"the baseline {alone:.0f} s; with 16 configs of dfr {both:.0f} s: {both / alone:.2f} times"
    )


def frozen(folder: Path) -> None:
    arms = {"plain": {"space": {"train.lr": [round(2e-4 * 1.4**i, 5) for i in range(12)]}}}
    ours = study_seconds(folder, job(MINI_LM, {"top_layers": 0}, arms, 5, 0))
    print(f"60 runs on a frozen MiniLM: {ours:.0f} s")
    for order in ("as_given", "by_length"):
        theirs = timed(partial(finish, itself("library_pass", order)))
        print(f"  over one pass of the library, rows {order} ({theirs:.0f} s): {ours / theirs:.2f}")


def library_pass(order: str) -> None:
    import torch
    import transformers

    torch.set_num_threads(CORES)
    splits = Stormfront(name="stormfront").load(data_folder()).splits.values()
    texts, folder = [text for split in splits for text in split.texts[0]], download(MINI_LM)
    texts = sorted(texts, key=len) if order == "by_length" else texts
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    options = {"padding": True, "truncation": True, "max_length": 64, "return_tensors": "pt"}
    with torch.inference_mode():
        for start in range(0, len(texts), 32):
            model(**tokenizer(texts[start : start + 32], **options))


def write_rows(folder: Path) -> list[Path]:
    splits = Stormfront(name="stormfront").load(data_folder()).splits
    for name, split in splits.items():
        columns = (
            split.texts[0],
            split.gold.answers(Stormfront.classes),
            groups_of(split.gold).values_n.tolist(),
        )
        write_table(
            folder / f"{name}.csv",
            ["text", "label", "identity"],
            [],
            [list(zip(*columns, strict=True))],
        )
    return [folder / f"{name}.csv" for name in splits]


def headline(folder: Path) -> None:
    (train, dev, test), path, out = write_rows(folder), folder / "job.yaml", folder / "study"
    given = ("--dev", dev, "--test", test, "--attribute", "identity", "--out", path)
    ours = timed(
        lambda: (finish(despur("init", train, *given)), finish(despur("run", path, "--out", out)))
    )
    store = Store.open(out)
    records = [store.record(key) for key in store.recorded()]
    sample = [
        subprocess.Popen(itself("peer_run", path, seed), stdout=subprocess.PIPE)
        for seed in range(CORES)
    ]
    peers = [json.loads(one.communicate()[0].splitlines()[-1]) for one in sample]

    # The peer tries the same configs with every seed, and confirms as many times.
    manifest, keys = store.manifest, list(store.search_keys())
    runs = sum(
        len(store.proposals(k)) * len(manifest.seeds) + len(History(store, k).confirm_seeds())
        for k in keys
    )
    each, trainings = (
        fmean(p["seconds"] for p in peers),
        [r for r in records if not r.shared_seconds],
    )
    own = fmean(r.seconds for r in trainings)
    print(path.read_text(), api.results(out)["answer"], sep="\n")
    print(f"despur {ours:.0f} s; the peer {runs} runs of {each:.0f} s on {CORES} cores")
    print(f"times the peer's speed: {runs * each / CORES / ours:.1f}")
    print(f"  a run, frozen layers included: {each / own:.2f} ({own:.1f} s)")
    print(f"  shared trainings: {len(records) / len(trainings):.2f}, of {len(records)} runs")
    print(f"  racing: {runs / len(records):.2f}")
    print(f"  start, frozen pass, refits and idling: {len(trainings) * own / CORES / ours:.2f}")
    first = store.proposals(keys[0])[0].config_id
    plain = [r.splits["dev"].metrics["auroc"] for r in records if r.key.config_id == first]
    print(f"dev AUROC: {fmean(plain):.3f}; the peer's {fmean(p['auroc'] for p in peers):.3f}")


def peer_run(path: str, seed: str) -> None:
    import transformers

    import peer
    from despur.models.hardware import best_precision
    from workload import CPU

    parsed = read_job(Path(path))
    config = parsed.config(parsed.conditions[0], parsed.arms[0], {})
    model = replace(config.model, name=str(download(config.model.name)))
    config = replace(
        config, model=model, train=replace(config.train, precision=best_precision(CPU))
    )
    tokenizer, splits = (
        transformers.AutoTokenizer.from_pretrained(model.name),
        config.task.load(None).splits,
    )
    rows = {
        name: peer.tokenised(split, tokenizer, model.max_length) for name, split in splits.items()
    }
    start = time.perf_counter()
    trainer = peer.trainer(config, tokenizer, rows["train"], int(seed), labels=2, grouped=True)
    trainer.train()
    trainer.args.train_sampling_strategy, logits = "sequential", {}
    for name in ("dev", "test"):
        order = sorted(range(len(rows[name])), key=lambda i: len(rows[name][i]["input_ids"]))
        found = trainer.predict([rows[name][i] for i in order]).predictions
        logits[name] = found[sorted(range(len(order)), key=order.__getitem__)]
    auroc = splits["dev"].gold.score(logits["dev"])["auroc"]
    print(json.dumps({"seconds": time.perf_counter() - start, "auroc": auroc}))


def audit(folder: Path) -> None:
    *_, test = write_rows(folder)
    keys = job(MINI_LM, {"epochs": 0.2, "top_layers": 1, "lr": 1e-3}, {}, 0, 0)
    config = write_job(folder, {key: keys[key] for key in ("task", "model", "train")})
    finish(despur("train", config, "--out", model := folder / "trained"))
    sides = {
        "predict": despur("predict", model, test, "--out", folder / "answers.csv"),
        "--attribute": despur("audit", test, "--model", model, "--attribute", "identity"),
        "--words": despur("audit", test, "--model", model, "--words", "black", "jews", "white"),
    }
    seconds = take_turns({name: partial(finish, command) for name, command in sides.items()}, 1)
    for name in list(sides)[1:]:
        print(f"audit {name}, over predict: {ratio(seconds[name], seconds['predict'])}")


if __name__ == "__main__":
    helpers: dict[str, Callable[..., None]] = {"library_pass": library_pass, "peer_run": peer_run}
    if sys.argv[1] in helpers:
        helpers[sys.argv[1]](*sys.argv[2:])
    else:
        print_hardware()
        with tempfile.TemporaryDirectory() as scratch:
            {f.__name__: f for f in (refits, frozen, headline, audit)}[sys.argv[1]](Path(scratch))
