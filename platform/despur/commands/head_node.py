"""The head node's side of `submit` and `fetch`. A study's folder there follows from its name."""

import gzip
import hashlib
import json
import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

from despur.cluster import remote
from despur.commands import archive
from despur.errors import InputError, suggest
from despur.storage.folder import Folder, folder_name
from despur.storage.mirror import copied_files, is_checkpoint
from despur.storage.store import MANIFEST

JOB, DATA = Path("job.yaml"), Path("data")
OFFER = "despur offers "
"""Opens the line that tells the client where a study's archive is."""

_ABANDONED_SECONDS = 6 * 3600


def studies() -> Path:
    return Path.home() / "despur-studies"


def receive(upload: str, piece: str) -> None:
    """Adds a file in this Ray job's working folder to the end of an upload."""
    uploads = studies() / ".uploads"
    uploads.mkdir(parents=True, exist_ok=True)
    with Path(piece).open("rb") as source, (uploads / upload).open("ab") as whole:
        shutil.copyfileobj(source, whole)
    for path in uploads.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def unpack(upload: str, name: str) -> list[str]:
    """Makes an upload the study's inputs. Returns the arguments of `despur run` that name them."""
    path, study = studies() / ".uploads" / upload, Folder(studies() / folder_name(name))
    inputs = studies() / ".inputs" / folder_name(name)
    try:
        if study.has_driver():
            raise study.busy()
        shutil.rmtree(inputs, ignore_errors=True)
        with gzip.open(path) as content:
            archive.unpack(content, inputs, "the upload")  # type: ignore[arg-type]
    finally:
        path.unlink(missing_ok=True)
    data = [f"--data={inputs / DATA}"] if (inputs / DATA).is_dir() else []
    return [str(inputs / JOB), f"--out={study.path}", *data]


def offer(name: str) -> None:
    """Keeps the study's archive among Ray's logs until this job is stopped.

    The Jobs API carries files only toward the cluster, but the dashboard serves the log folder.
    """
    study = studies() / folder_name(name)
    if not (study / MANIFEST).is_file():
        known = sorted(path.parent.name for path in studies().glob(f"*/{MANIFEST}"))
        hint = suggest(name, known, if_none="it has none")
        raise InputError(f"the head has no study {name!r}; {hint}")
    node, logs = remote.log_folder()
    path = logs / f"despur-{os.urandom(8).hex()}.tar"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), path.open("w+b") as file:
            files = {n: study / n for n in copied_files(study) if not is_checkpoint(n)}
            archive.pack(files, file, may_vanish=True)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            print(OFFER + json.dumps({"node": node, "file": path.name, "sha256": digest}))
            time.sleep(_ABANDONED_SECONDS)
    finally:
        path.unlink(missing_ok=True)
