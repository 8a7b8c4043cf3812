"""Despur's jobs on a cluster: starting one on the head, and `despur follow` and `despur stop`."""

import time
from collections.abc import Callable
from pathlib import Path

from despur.cluster.jobs import Jobs, State
from despur.errors import InputError, StudyError, suggest

_POLL_SECONDS = 0.5
_FOLLOW_SECONDS = 2.0


def start_on_head(
    jobs: Jobs, *arguments: str, study: str | None = None, folder: Path | None = None
) -> str:
    return jobs.start(["python", "-m", "despur.cli.head_node", *arguments], study, folder)


def wait(jobs: Jobs, job: str, until: Callable[[str], object] = lambda output: False) -> str:
    """Returns the job's output once that is as wanted, or the job has ended well."""
    while True:
        state, output = jobs.state(job), jobs.output(job)
        if until(output) or state.status == 0:
            return output
        if state.status is not None:
            raise _failure(state, output)
        time.sleep(_POLL_SECONDS)


def follow(name: str, address: str, show: Callable[[str], None]) -> int:
    """Returns the exit status of the study's latest job."""
    jobs = Jobs(address)
    job, shown = _latest(jobs, name), 0
    while True:
        state, output = jobs.state(job), jobs.output(job)
        show(output[shown:])
        shown = max(shown, len(output))
        if state.status in (0, 1, 2, 130) and not state.cause:
            return state.status
        if state.status is not None:
            raise StudyError(
                f"the study's driver ended abruptly ({state.cause or f'status {state.status}'}). "
                "Submit its job again to resume it"
            )
        time.sleep(_FOLLOW_SECONDS)


def stop(name: str, address: str) -> bool:
    """Returns once the study has stopped. False if it had ended before."""
    jobs = Jobs(address)
    job = _latest(jobs, name)
    if jobs.state(job).status is not None:
        return False
    # A job that is still starting may miss the first request.
    while jobs.state(job).status is None:
        jobs.stop(job)
        time.sleep(_POLL_SECONDS)
    return True


def _latest(jobs: Jobs, name: str) -> str:
    known = jobs.studies()
    if name not in known:
        hint = suggest(name, known, if_none="none was since it started")
        raise InputError(f"no study {name!r} was submitted to this cluster; {hint}")
    return known[name]


def _failure(state: State, output: str) -> Exception:
    last = output.strip().rpartition("\n")[2].removeprefix("despur: ")
    if state.status == 2:
        return InputError(last)
    return StudyError(f"despur failed on the head: {state.cause or last}")
