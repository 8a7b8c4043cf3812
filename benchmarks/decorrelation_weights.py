"""Which rows decorrelation favours, in each arm of `findings/decorrelation`.

    DESPUR_DATA=DIR python benchmarks/decorrelation_weights.py [KEY=VALUE ...]

It trains one seed of each arm that has the term, at the last leak rate, and looks at the weights of
the last epoch. A row defies the leak if its digit isn't its label. The digit says nothing once
those rows hold two thirds of the weight. The arguments change the job, as `--set` does.
"""

import sys

import numpy as np
import torch

from despur.config.job_file import find_job, read_job
from despur.metrics.classification import Labels
from despur.runner.inputs import InputLoader
from despur.tasks.base import Floats
from despur.terms.base import Step
from despur.training.config import Config
from despur.training.loop import Run
from workload import CPU, data_folder


def defying_rows(config: Config, loader: InputLoader) -> Floats:
    train = loader.data(config.task).splits["train"]
    assert isinstance(train.gold, Labels)
    digits = np.array([int(hypothesis[0]) for hypothesis in train.texts[1]])
    return np.not_equal(digits, train.gold.labels).astype(float)


def last_weights(config: Config, loader: InputLoader) -> Floats:
    inputs = loader.inputs(config)
    run = Run(config, 0, inputs.corpus, inputs.pretrained, CPU)
    term = run.terms["decorrelation"]
    weights, solve = np.ones(term.context.train_rows), term.row_weights

    def recorded(step: Step) -> torch.Tensor | None:
        found = solve(step)
        assert found is not None
        weights[step.batch.rows_n] = found.numpy()
        return found

    term.row_weights = recorded  # type: ignore[method-assign]
    while not run.finished:
        run.advance()
    return weights


def main(changes: list[str]) -> None:
    job = read_job(find_job("findings/decorrelation"), changes)
    loader, condition = InputLoader(data_folder(), job.source), job.conditions[-1]
    for arm in (arm for arm in job.arms if "decorrelation" in arm.method):
        values = {key: dimension.points()[0] for key, dimension in arm.space.items()}
        config = job.config(condition, arm, values)
        defies, weights = defying_rows(config, loader), last_weights(config, loader)
        print(
            f"{arm.name}, {condition.name}: the {defies.mean():.1%} of rows that defy the leak "
            f"hold {np.average(defies, weights=weights):.1%} of the weight; the effective sample "
            f"size is {weights.mean() ** 2 / np.mean(weights**2):.0%}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
