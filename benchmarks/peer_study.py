"""The peer's whole study: Trainer under Ray Tune, with reused workers. study.py runs this.

Ray starts as despur starts it, so that it contacts nothing. The rows are tokenised once, in the
driver. Training groups them by length, and scoring sorts them.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from despur.cluster.embedded import embedded


def train(values: dict[str, Any], base: Any, tokenizer: Any, rows: Any) -> None:
    from ray import tune
    from sklearn.metrics import roc_auc_score

    import peer

    config = replace(base, train=replace(base.train, lr=values["lr"]))
    trainer = peer.trainer(config, tokenizer, rows["train"], values["seed"], labels=2, grouped=True)
    trainer.train()
    trainer.args.train_sampling_strategy, scores = "sequential", {}
    for name in ("dev", "test"):
        scored = trainer.predict(sorted(rows[name], key=lambda row: len(row["input_ids"])))
        scores[name] = roc_auc_score(scored.label_ids, scored.predictions @ [-1, 1])
    tune.report(scores)


def main(path: Path) -> None:
    import transformers
    from ray import tune

    import peer
    from despur.config.job_file import read_job
    from despur.models.files import download
    from despur.models.hardware import best_precision
    from workload import CPU

    job = read_job(path)
    config = job.config(job.conditions[0], job.arms[0], {})
    config = replace(
        config,
        model=replace(config.model, name=str(download(config.model.name))),
        train=replace(config.train, precision=best_precision(CPU), threads=1),
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(config.model.name)
    rows = {
        name: peer.tokenised(split, tokenizer, config.model.max_length)
        for name, split in config.task.load(None).splits.items()
    }
    grid = {"lr": job.arms[0].space["train.lr"].values, "seed": range(job.seeds)}
    with tempfile.TemporaryDirectory() as storage:
        results = tune.Tuner(
            tune.with_parameters(train, base=config, tokenizer=tokenizer, rows=rows),
            param_space={name: tune.grid_search(list(values)) for name, values in grid.items()},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        ).fit()
        assert not results.errors, results.errors[0]
        table = results.get_dataframe().groupby("config/lr")[["dev", "test"]].agg(["mean", "std"])
    print(table.sort_values(("dev", "mean"), ascending=False))


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    with embedded():
        main(Path(sys.argv[1]))
