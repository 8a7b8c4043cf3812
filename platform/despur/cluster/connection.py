"""Starts or joins Ray, which may be imported only once its settings are in place."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from despur.cluster.embedded import embedded
from despur.cluster.remote import joined
from despur.config.job import FOR_THE_CPU, Job
from despur.models import hardware
from despur.runner.executor import Executor


@contextmanager
def on_ray(job: Job, address: str | None, say: Callable[[str], None]) -> Iterator[Executor]:
    """Without an address, Ray runs on this machine alone."""
    if job.resources.gpus == "auto" and not address:
        gpus = int(hardware.training_device(FOR_THE_CPU).type == "cuda")
        job = replace(job, resources=replace(job.resources, gpus=gpus))
    say(f"Joining the cluster at {address}" if address else "Starting Ray")
    earlier = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        stack.enter_context(joined(address) if address else embedded())
        # Only the main thread may set a handler.
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(_stop_like_interrupt(earlier))
        from despur.cluster.executor import RayExecutor

        yield RayExecutor(job, say, alone=not address)


@contextmanager
def _stop_like_interrupt(earlier: Any) -> Iterator[None]:
    """Stopping a submitted job sends SIGTERM, for which Ray has just installed an abrupt exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if earlier is None else earlier)
