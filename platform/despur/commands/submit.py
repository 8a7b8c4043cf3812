"""`despur submit`: check a job here, send it with its files, and start its driver on the head."""

import gzip
import os
import tempfile
from pathlib import Path

from despur.cluster.jobs import Jobs
from despur.commands import archive, bundle
from despur.commands.submitted import start_on_head, wait
from despur.config.job import Job
from despur.errors import InputError, Tell, how_many
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from despur.runner.warm_start import with_starts
from despur.storage.bucket import check_uri

PIECE_BYTES = 90 << 20
"""The dashboard takes at most 100 MiB at a time, and BERT-base alone has 420."""


def submit(
    job: Job,
    address: str,
    tell: Tell,
    *,
    data: Path | None = None,
    mirror: str | None = None,
    retry_failed: bool = False,
) -> None:
    if mirror is not None:
        check_uri(mirror)
    jobs = Jobs(address)
    if (earlier := jobs.studies().get(job.name)) and jobs.state(earlier).status is None:
        raise InputError(
            f"the study {job.name!r} is already running on this cluster; follow it, stop it, or "
            "give this one another name with --set name=NAME"
        )
    tell("Checking the job, the data and the model…")
    loader = InputLoader(data, job.source)
    job = check(with_starts(job, None), loader)

    with tempfile.TemporaryDirectory(prefix="despur") as scratch:
        files = bundle.gather(job, loader, Path(scratch))
        megabytes = sum(path.stat().st_size for path in files.values()) / 1e6
        tell(f"Sending {how_many(len(files), 'file')}, {megabytes:,.1f} MB…")
        upload = _send(jobs, files, Path(scratch))
    options = [] if mirror is None else [f"--mirror={mirror}"]
    if retry_failed:
        options.append("--retry-failed")
    start_on_head(jobs, "run", upload, job.name, *options, study=job.name)


def _send(jobs: Jobs, files: dict[Path, Path], scratch: Path) -> str:
    """Each piece is a Ray job's working folder. The study's own would be copied to every node."""
    upload, piece = os.urandom(8).hex(), scratch / "piece" / "piece"
    piece.parent.mkdir()
    with tempfile.TemporaryFile(dir=scratch) as whole:
        with gzip.GzipFile("", "wb", 1, whole) as squeezed:
            archive.pack(files, squeezed)  # type: ignore[arg-type]
        whole.seek(0)
        while content := whole.read(PIECE_BYTES):
            piece.write_bytes(content)
            job = start_on_head(jobs, "receive", upload, piece.name, folder=piece.parent)
            wait(jobs, job)
            jobs.forget(job)
    return upload
