"""Ray's Jobs API, which runs a command on a cluster's head node, even if its client goes."""

import logging
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient, JobType

from despur.cluster import environment, remote
from despur.errors import InputError, StudyError, describe

_STUDY = "despur_study"
# To connect, and then between two signs of life.
_TIMEOUT_SECONDS = (10, 120)
# Ray's own three seconds are too few for a driver to bring its mirror up.
_STOPPING = {"RAY_JOB_STOP_WAIT_TIME_S": "30"}
_RAYS_OWN_LINES = re.compile(
    r"^(Running entrypoint for job .*|.* -- Runtime env is setting up\.)\n", re.MULTILINE
)


@dataclass(frozen=True)
class State:
    status: int | None
    """The command's exit status, 130 if it was stopped, and None until it has ended."""
    cause: str = ""
    """Why Ray could not carry the job through, where the command has no status of its own."""


class _Client(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        # Ray's client waits for ever on a tunnel whose other end is gone.
        return super()._do_request(method, endpoint, timeout=_TIMEOUT_SECONDS, **options)

    def stream(self, endpoint: str, query: dict[str, Any]) -> Any:
        """Ray's own requests read each answer into memory, to look for an error in it."""
        url, headers = self._address + endpoint, self._headers
        return requests.get(url, query, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)


class Jobs:
    def __init__(self, address: str) -> None:
        _check_url(address)
        self._address = address
        for name in ("ray", "ray.dashboard.modules.dashboard_sdk"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            # The client lets RAY_ADDRESS override its argument, but this variable overrides both.
            with environment.variables({"RAY_API_SERVER_ADDRESS": address}):
                self._client = _Client(address)
        except AuthenticationError:
            raise InputError(
                f"--address {address}: the cluster's token and this machine's don't match. Ray "
                "reads it from RAY_AUTH_TOKEN or ~/.ray/auth_token"
            ) from None
        except (OSError, RuntimeError, LookupError, ValueError, TypeError) as error:
            raise InputError(
                f"--address {address}: no Ray dashboard answers there ({describe(error)}). "
                "`ray dashboard ray_cluster.yaml` forwards a cluster's to this machine"
            ) from None

    def start(self, command: Sequence[str], study: str | None, folder: Path | None) -> str:
        """Runs the command with this package, in a copy of `folder`. Returns the job's id."""
        runtime = remote.runtime_environment()
        runtime["env_vars"] |= _STOPPING
        with TemporaryDirectory() as scratch, self._asking():
            runtime["py_modules"] = [_as_package(Path(p), scratch) for p in runtime["py_modules"]]
            return self._client.submit_job(
                entrypoint="exec " + shlex.join(command),
                runtime_env=runtime | ({"working_dir": str(folder)} if folder else {}),
                metadata={} if study is None else {_STUDY: study},
            )

    def studies(self) -> dict[str, str]:
        """The job that drives each study, or else the last that did."""
        with self._asking():
            jobs = [job for job in self._client.list_jobs() if job.type == JobType.SUBMISSION]
        jobs.sort(key=lambda job: (not job.status.is_terminal(), job.start_time or 0))
        return {
            job.metadata[_STUDY]: str(job.submission_id)
            for job in jobs
            if job.metadata and _STUDY in job.metadata
        }

    def state(self, job: str) -> State:
        with self._asking():
            info = self._client.get_job_info(job)
        if not info.status.is_terminal():
            return State(None)
        if info.status != JobStatus.FAILED:
            return State(130 if info.status == JobStatus.STOPPED else 0)
        if info.driver_exit_code:
            return State(info.driver_exit_code)
        return State(1, " ".join(str(info.message).split())[:500])

    def output(self, job: str) -> str:
        """All that the command has printed, without the lines that Ray adds."""
        with self._asking():
            logs = self._client.get_job_logs(job)
        return _RAYS_OWN_LINES.sub("", logs)

    def stop(self, job: str) -> None:
        with self._asking():
            self._client.stop_job(job)

    def forget(self, job: str) -> None:
        with self._asking():
            self._client.delete_job(job)

    def download(self, node: str, name: str, sink: IO[bytes]) -> None:
        """A file in a node's log folder."""
        query = {"node_id": node, "filename": name, "lines": -1, "timeout": 6 * 3600}
        with self._asking(), self._client.stream("/api/v0/logs/file", query) as answer:
            answer.raise_for_status()
            for block in answer.iter_content(1 << 20):
                sink.write(block)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, AuthenticationError) as error:
            raise StudyError(
                f"a request to the cluster at {self._address} failed ({describe(error)}). A study "
                "that was running there goes on"
            ) from None


def _check_url(address: str) -> None:
    """Ray takes an unknown scheme for the name of a module to import."""
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not address.startswith("http"):
        raise InputError(
            f"--address {address}: expected the dashboard's URL, such as http://127.0.0.1:8265"
        )


def _as_package(source: Path, scratch: str) -> str:
    """The Jobs API uploads only folders, so a lone module travels as a package of its name."""
    if source.is_dir():
        return str(source)
    package = Path(scratch, source.stem)
    package.mkdir()
    shutil.copyfile(source, package / "__init__.py")
    return str(package)
