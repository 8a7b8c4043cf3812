"""Finds a data set's download in the data folder, and reads its files whether unpacked or not."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from despur.errors import InputError, describe

_MOST_BYTES = 2**30


def find_download(folder: Path | None, task: str, names: Sequence[str], origin: str) -> Path:
    """The first of `names` that lies in `TASK/official/`, `TASK/` or the folder itself."""
    if folder is None:
        raise InputError(
            f"task {task} needs a data folder (--data or DESPUR_DATA) that holds "
            f"{task}/{names[0]}. Get it from {origin}"
        )
    for parent in (folder / task / "official", folder / task, folder):
        for name in names:
            if (parent / name).exists():
                return parent / name
    raise InputError(f"{folder / task / names[0]}: no such file. Get it from {origin}")


def files_in(download: Path, wanted: Callable[[PurePath], bool]) -> dict[str, bytes]:
    """The wanted files of a folder, a .zip or a .tar.gz, each under its own name alone."""
    try:
        if download.is_dir():
            return {p.name: p.read_bytes() for p in download.rglob("*") if wanted(p)}
        if download.suffix == ".zip":
            with zipfile.ZipFile(download) as zipped:
                listed = [one for one in zipped.infolist() if wanted(PurePath(one.filename))]
                _check_size(download, sum(one.file_size for one in listed))
                return {PurePath(one.filename).name: zipped.read(one) for one in listed}
        with tarfile.open(download) as tar:
            members = [one for one in tar if one.isfile() and wanted(PurePath(one.name))]
            _check_size(download, sum(one.size for one in members))
            opened = ((PurePath(one.name).name, tar.extractfile(one)) for one in members)
            return {name: file.read() for name, file in opened if file}
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise InputError(f"{download}: damaged ({describe(error)}); download it again") from None


def _check_size(download: Path, size: int) -> None:
    if size > _MOST_BYTES:
        raise InputError(f"{download}: unpacks to {size:,} bytes, so it is not the makers' file")
