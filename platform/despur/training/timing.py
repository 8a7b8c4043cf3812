"""How long a run's steps and predictions would take on this machine, from a few of them."""

import time
from collections.abc import Callable, Sequence

from despur.data.tokens import Tokens
from despur.training.evaluation import predict
from despur.training.loop import Run

SAMPLE_ROWS = 256
# A row may be a whole document.
_SAMPLE_TOKENS = 16_384
_FEWEST_STEPS, _MOST_STEPS, _ENOUGH_SECONDS = 2, 20, 3


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def training_seconds(run: Run) -> float:
    if run.finished:
        return 0
    # The first step pays for warming up. Flushing the logbook waits for the device.
    run.step()
    run.logbook.flush(run.steps_done)
    start, steps = time.perf_counter(), 0
    while not run.finished and steps < _MOST_STEPS:
        run.step()
        steps += 1
        if steps >= _FEWEST_STEPS and time.perf_counter() - start >= _ENOUGH_SECONDS:
            break
    if not steps:
        return 0
    run.logbook.flush(run.steps_done)
    return (time.perf_counter() - start) / steps * run.total_steps


def predicting_seconds(run: Run, splits: Sequence[Tokens]) -> float:
    fitting = int(splits[0].offsets.searchsorted(_SAMPLE_TOKENS, "right")) - 1
    sample = splits[0].first_rows(max(1, min(SAMPLE_ROWS, fitting)))
    with run.model.evaluating(run.settings.scored_in):
        seconds = seconds_of(lambda: predict(run.model, sample, run.device))
    return seconds / len(sample.ids) * sum(len(tokens.ids) for tokens in splits)
