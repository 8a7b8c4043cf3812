"""Writes checkpoints in the background, so that the driver goes on serving the other runs."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from despur.data.tensor_files import Buffer
from despur.runner.events import Checkpoint, CheckpointLostError
from despur.storage.folder import Folder
from despur.storage.records import RunKey
from despur.storage.store import checkpoint_path


class CheckpointWriter:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._thread = folder, ThreadPoolExecutor(1, "checkpoints")
        self._jobs: list[tuple[RunKey, Future[None]]] = []

    def write(self, run: RunKey, checkpoint: Checkpoint) -> None:
        if checkpoint.borrowed:
            self._write(run, checkpoint)
        else:
            self._cancel(run)
            self._jobs.append((run, self._thread.submit(self._write, run, checkpoint)))

    def read(self, run: RunKey) -> Buffer | None:
        """The latest, once it is written."""
        for job in (job for key, job in self._jobs if key == run):
            job.result()
        try:
            return np.asarray(np.memmap(self._folder.path / checkpoint_path(run), mode="r"))
        except (FileNotFoundError, ValueError):
            return None

    def discard(self, run: RunKey) -> None:
        """For a run that has ended, whose checkpoint may still be on its way to the disk."""
        self._cancel(run)
        if any(key == run for key, _ in self._jobs):
            self._jobs.append((run, self._thread.submit(self._folder.remove, checkpoint_path(run))))

    def check(self) -> None:
        """Raises what went wrong in the background, such as a full disk."""
        for entry in [entry for entry in self._jobs if entry[1].done()]:
            self._jobs.remove(entry)
            entry[1].result()

    def close(self) -> None:
        self._thread.shutdown()

    def _cancel(self, run: RunKey) -> None:
        self._jobs = [(key, job) for key, job in self._jobs if not (key == run and job.cancel())]

    def _write(self, run: RunKey, checkpoint: Checkpoint) -> None:
        # The earlier checkpoint then stays.
        with suppress(CheckpointLostError):
            self._folder.write(checkpoint_path(run), checkpoint.pieces)
