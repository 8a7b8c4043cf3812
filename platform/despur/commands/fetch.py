"""`despur fetch`: copy a study here, without its checkpoints, from the head or from a mirror."""

import hashlib
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from despur.commands import archive
from despur.commands.head_node import OFFER
from despur.errors import InputError, StudyError, how_many
from despur.storage.folder import Folder, default_folder
from despur.storage.mirror import Mirror, copied_files
from despur.storage.store import Store


def fetch(source: str, out: Path | None, address: str) -> Path:
    """Returns the study's folder. An earlier copy there is brought up to date."""
    if out is not None:
        _earlier_copy(Folder(out))
    with tempfile.TemporaryDirectory(prefix="despur") as scratch:
        staged = Path(scratch)
        if "://" in source:
            if not Mirror(source).restore(Folder(staged), checkpoints=False):
                raise InputError(f"mirror {source}: holds no study")
        else:
            _download(source, address, staged)
        fetched = Store.open(staged)
        folder = Folder(out or default_folder(fetched.manifest.name))
        _adopt(fetched, folder)
    return folder.path


def _download(name: str, address: str, folder: Path) -> None:
    from despur.cluster.jobs import Jobs
    from despur.commands.submitted import start_on_head, wait

    def offered(output: str) -> str | None:
        whole_lines = output.split("\n")[:-1]
        return next((x.removeprefix(OFFER) for x in whole_lines if x.startswith(OFFER)), None)

    jobs = Jobs(address)
    job = start_on_head(jobs, "offer", name)
    with tempfile.TemporaryFile() as content:
        try:
            if (line := offered(wait(jobs, job, offered))) is None:
                raise StudyError("the head stopped before it had packed the study")
            offer = json.loads(line)
            jobs.download(offer["node"], offer["file"], content)
        finally:
            with suppress(InputError, StudyError):
                jobs.stop(job)
        content.seek(0)
        if hashlib.file_digest(content, "sha256").hexdigest() != offer["sha256"]:
            raise StudyError("the study arrived damaged; fetch it again")
        content.seek(0)
        archive.unpack(content, folder, f"the study {name!r}")


def _earlier_copy(folder: Folder) -> Store | None:
    if folder.has_driver():
        raise folder.busy()
    return None if folder.is_empty() else Store.open(folder.path)


def _adopt(fetched: Store, folder: Folder) -> None:
    if earlier := _earlier_copy(folder):
        if earlier.manifest.id != fetched.manifest.id:
            raise InputError(f"{folder.path}: holds another study; choose another --out")
        if ahead := set(earlier.recorded()) - set(fetched.recorded()):
            raise InputError(
                f"{folder.path}: holds {how_many(len(ahead), 'run')} that the fetched study lacks; "
                "choose another --out"
            )
    with folder.driving():
        for name in copied_files(fetched.folder.path):
            content, path = (fetched.folder.path / name).read_bytes(), folder.path / name
            if not path.is_file() or path.read_bytes() != content:
                folder.write(name, content)
