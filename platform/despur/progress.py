"""Progress bars, on standard error. A log gets a line now and then instead."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]

_LOG_SECONDS = 15


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


@contextmanager
def bar(title: str, rows: int) -> Iterator[Advance]:
    """Gives the function to call as rows are done."""
    if sys.stderr.isatty() or in_notebook():
        from tqdm import tqdm

        with tqdm(desc=title, total=rows, unit=" rows", delay=1, leave=False) as drawn:
            yield drawn.update
        return
    done, due = 0, time.monotonic() + _LOG_SECONDS

    def advance(more: int) -> None:
        nonlocal done, due
        done += more
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_SECONDS
            print(f"{title}: {done:,} of {rows:,} rows", file=sys.stderr)

    yield advance
