"""Whether decorrelation's weights stay alive over a run as long as MNLI's, on 768 features.

    python benchmarks/mnli_features.py google-bert/bert-base-uncased 2048 features.npy
    python benchmarks/mnli_weights.py features.npy

A row's weight moves only when its batch comes up, which is once an epoch. So a sample of the rows
behaves as all of MNLI would, if each batch is given the number of the step that it stands for.
"""

import sys
from types import SimpleNamespace

import numpy as np
import torch

from despur.config.job_file import find_job, read_job
from despur.terms.decorrelation import Decorrelation, DecorrelationSettings

STEPS_AN_EPOCH, EPOCHS, BATCH = 11_045, 3, 32


def simulate(z_nd: torch.Tensor, settings: DecorrelationSettings) -> list[tuple[float, float]]:
    """By epoch: the effective sample size, and the cross-covariance against uniform weights."""
    torch.manual_seed(0)
    logged: dict[str, torch.Tensor] = {}
    model, found = SimpleNamespace(width=z_nd.shape[1]), []
    context = SimpleNamespace(
        model=model, train_rows=len(z_nd), batch_size=BATCH, log=logged.__setitem__
    )
    term = Decorrelation(settings, context)
    for epoch in range(EPOCHS):
        points, batches = [], torch.randperm(len(z_nd)).split(BATCH)
        for place, rows in enumerate(batches):
            number = round((epoch + place / len(batches)) * STEPS_AN_EPOCH)
            batch = SimpleNamespace(rows_n=rows.numpy(), send=torch.from_numpy)
            output = SimpleNamespace(features_nd=z_nd[rows])
            term.row_weights(
                SimpleNamespace(number=number, batch_number=number, batch=batch, output=output)
            )
            left = logged["covariance_weighted"] / logged["covariance_uniform"]
            points.append([logged["effective_sample_size"] / BATCH, left])
        found.append(tuple(np.mean(points, 0)))
    return found


def main(file: str) -> None:
    z_nd = torch.from_numpy(np.load(file))
    job = read_job(find_job("paper/mnli_replication"))
    tried = {arm.name: arm.method["decorrelation"] for arm in job.arms[1:]}
    tried["lr_decay 1e-3 for each task step"] = DecorrelationSettings(lr_decay=1e-3)
    for name, settings in tried.items():
        epochs = (f"{size:.1%} and {left:.1%}" for size, left in simulate(z_nd, settings))
        print(f"{name}: effective size and cross-covariance, by epoch: {'; '.join(epochs)}")


if __name__ == "__main__":
    main(sys.argv[1])
