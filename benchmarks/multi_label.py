"""BERT-tiny on GoEmotions' 28 labels, in despur and in the peer. Usage: multi_label.py SEEDS

$DESPUR_DATA/goemotions holds train.csv.gz and test.csv.gz, with `text` and a 0/1 column for each
label. A seed gives both sides the same batches. Their dropout masks and head weights differ.
scikit-learn scores the peer.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

import peer
from despur.stats.intervals import estimate
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile
from workload import Workload, data_folder

STEPS, METRICS = 1500, ("macro_f1", "micro_f1", "macro_auroc")


def goemotions() -> Files:
    paths = {role: data_folder() / f"goemotions/{role}.csv.gz" for role in ("train", "test")}
    labels = tuple(pd.read_csv(paths["train"], nrows=0).columns.drop("text"))
    splits = {role: SplitFile(role=role, path=str(path)) for role, path in paths.items()}
    return Files(name="files", text="text", label=labels, splits=splits)


def scikit_learns(true_nk: np.ndarray, logits_nk: np.ndarray) -> dict[str, float]:
    return {
        "macro_f1": f1_score(true_nk, logits_nk > 0, average="macro", zero_division=0),
        "micro_f1": f1_score(true_nk, logits_nk > 0, average="micro"),
        "macro_auroc": roc_auc_score(true_nk, logits_nk),
    }


def main(seeds: int) -> None:
    workload = Workload("tiny", goemotions(), steps=STEPS, lr=1e-3)
    config, splits = workload.config, workload.data.splits
    train, test = (peer.tokenised(splits[n], workload.tokenizer, 128) for n in ("train", "test"))
    true_nk = splits["test"].gold.columns_nk
    ours, theirs = [], []
    for seed in range(seeds):
        run = workload.run(seed)
        while not run.finished:
            run.advance()
        ours.append(run.metrics("test")["test"])

        rows = [train[i] for i in peer.same_order(len(train), config, seed, STEPS)]
        trainer = peer.trainer(config, workload.tokenizer, rows, seed, labels=true_nk.shape[1])
        trainer.train()
        theirs.append(scikit_learns(true_nk, trainer.predict(test).predictions))
        scores = (f"{m} {ours[-1][m]:.3f} and {theirs[-1][m]:.3f}" for m in METRICS)
        print(f"seed {seed}, despur and peer: {', '.join(scores)}", flush=True)
    print(f"{len(train):,} training rows, {len(test):,} test rows")
    for metric in METRICS:
        one, other = (100 * np.array([run[metric] for run in runs]) for runs in (ours, theirs))
        gap = estimate(list(one - other))
        print(
            f"{metric}: despur {one.mean():.1f} ± {one.std(ddof=1):.1f}, "
            f"peer {other.mean():.1f} ± {other.std(ddof=1):.1f}, "
            f"difference {gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
