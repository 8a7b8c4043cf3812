"""How many empty trials a second `Tuner.fit` ends as a study grows. Usage: tuner.py SECONDS

Loggers and displays are off, and workers reused.
"""

import os
import sys
import tempfile
import time

from despur.cluster.embedded import embedded
from measuring import print_hardware


def main(seconds: float) -> None:
    from ray import tune

    ends = []

    class Empty(tune.Trainable):
        def step(self) -> dict[str, bool]:
            return {"done": True}

        def reset_config(self, new_config: object) -> bool:
            return True

    class Clock(tune.Callback):
        def on_trial_complete(self, *_: object, **__: object) -> None:
            ends.append(time.monotonic())

    with tempfile.TemporaryDirectory() as scratch:
        settings = tune.TuneConfig(num_samples=10_000, reuse_actors=True, time_budget_s=seconds)
        unsaved = tune.CheckpointConfig(checkpoint_at_end=False)
        run = tune.RunConfig(
            storage_path=scratch, verbose=0, callbacks=[Clock()], checkpoint_config=unsaved
        )
        tune.Tuner(Empty, tune_config=settings, run_config=run).fit()
    part = len(ends) // 4
    for start in range(0, 3 * part + 1, part):
        rate = (part - 1) / (ends[start + part - 1] - ends[start])
        print(f"trials {start:,} to {start + part:,}: {rate:.1f} a second")


if __name__ == "__main__":
    print_hardware()
    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", RAY_AIR_NEW_OUTPUT="0")
    with embedded():
        main(float(sys.argv[1]))
