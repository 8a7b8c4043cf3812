"""The peer's whole study: Trainer under Ray Tune, with OptunaSearch, Repeater and reused workers.

study.py runs this. Ray starts as despur starts it, so that it contacts nothing. The rows are
tokenised once, in the driver, and shared through the object store.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from despur.cluster.embedded import embedded


def train(values: dict[str, Any], base: Any, tokenizer: Any, held_out: Any, batches: Any) -> None:
    from dataclasses import replace

    import numpy as np
    import ray
    from ray import tune

    import peer

    seed = values["__trial_index__"]
    config = replace(base, train=replace(base.train, lr=values["lr"]))
    trainer = peer.trainer(config, tokenizer, ray.get(batches[seed]), seed)
    trainer.train()
    scores = {
        name: float(np.mean(peer.predictions(trainer, rows) == [row["label"] for row in rows]))
        for name, rows in held_out.items()
    }
    tune.report(scores)


def main(path: Path) -> None:
    from dataclasses import replace

    import ray
    import transformers
    from ray import tune
    from ray.tune.search import Repeater
    from ray.tune.search.optuna import OptunaSearch

    import peer
    from despur.config.job_file import read_job
    from despur.models.files import download
    from despur.models.hardware import best_precision
    from workload import CPU, data_folder

    job = read_job(path)
    config = job.config(job.conditions[0], job.arms[0], {})
    config = replace(
        config,
        model=replace(config.model, name=str(download(config.model.name))),
        train=replace(config.train, precision=best_precision(CPU, narrow=True), threads=1),
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(config.model.name)
    splits = config.task.load(data_folder()).splits
    held_out = {name: peer.tokenised(split, tokenizer, 128) for name, split in splits.items()}
    rows = held_out.pop("train")
    # A trial is handed only the rows that it trains on.
    orders = (peer.same_order(len(rows), config, s, job.train.steps) for s in range(job.seeds))
    batches = [ray.put([rows[i] for i in order]) for order in orders]
    trainable = tune.with_parameters(
        train, base=config, tokenizer=tokenizer, held_out=held_out, batches=batches
    )
    rates = job.arms[0].space["train.lr"]
    with tempfile.TemporaryDirectory() as storage:
        results = tune.Tuner(
            trainable,
            param_space={"lr": tune.loguniform(rates.low, rates.high)},
            tune_config=tune.TuneConfig(
                search_alg=Repeater(OptunaSearch(metric="dev", mode="max"), repeat=job.seeds),
                num_samples=job.search.configs * job.seeds,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        ).fit()
        assert not results.errors, results.errors[0]
        print(
            results.get_dataframe()
            .groupby("config/lr")[["dev", "test"]]
            .agg(["mean", "std", "count"])
        )


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    # Tune otherwise keeps one trial pending under a custom searcher, and workers wait for it.
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(os.cpu_count())
    with embedded():
        main(Path(sys.argv[1]))
